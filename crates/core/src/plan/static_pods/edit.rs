//! What a config's entries make of a pod, be that a file or its mirror.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{entries, meaning::meaning, validity};
use crate::{
    api::{Patch, StaticPod},
    compare::{
        Ignore, KindSchema, Options, Stance, compare, first_violation,
        path::{Path, text},
    },
    plan::patch::{Patched, Undo, overlay},
};

/// One config's changes to one file. The agent stores this.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Holding {
    pub undo: Undo,
    /// The pod as it was written, which tells the changes that still stand from those that were overwritten.
    pub written: Value,
    /// The file's text before them, for its comments and its layout.
    pub original: String,
}

/// The entries on top of `base`, if they make a valid Pod of it.
pub(super) fn lay(entries: &[StaticPod], base: &Value, kind: &KindSchema, ignore: &Ignore) -> Result<Patched, String> {
    let invalid = |fault| format!("the result would be no valid Pod: {fault}");
    let mut patches: Vec<_> = entries.iter().map(entries::patch).collect();
    for patch in &mut patches {
        let fields = patch.fields.as_ref().and_then(|fields| fields.parse().ok()).unwrap_or_default();
        first_violation(&fields, kind).map_or(Ok(()), Err).map_err(invalid)?;
        spare_split_flags(patch, base);
    }
    let patched = overlay(&patches, base, kind, ignore, &[], &[])?;
    if !patched.changes.is_empty() {
        validity::check(&meaning(&patched.target)).map_err(invalid)?;
    }
    Ok(patched)
}

/// `--v 4` means `--v=4`, and respelling it would restart the pod. Only a switch does not take the next word.
fn spare_split_flags(patch: &mut Patch, base: &Value) {
    let Some(options) = &mut patch.options else { return };
    let mut containers = base["spec"]["containers"].as_array().into_iter().flatten();
    let Some(container) = containers.find(|container| container["name"] == options.container) else { return };
    let lists = ["command", "args"].into_iter().filter_map(|list| container[list].as_array());
    let words: Vec<_> = lists.flatten().filter_map(Value::as_str).collect();
    options.set.retain(|name, value| {
        let (flag, value) = (format!("--{}", name.trim_start_matches("--")), text(value));
        let uses = words.iter().filter(|word| word.split('=').next() == Some(&flag)).count();
        uses != 1 || matches!(&*value, "true" | "false" | "null") || !words.windows(2).any(|it| it == [&*flag, &*value])
    });
}

/// The file's pod with these entries in place of those that it `held`, and how to take them off again.
///
/// `mirror` is that of the file as it is.
pub(super) fn edit(
    (entries, ignore): (&[StaticPod], Vec<Path>),
    (file, mirror): (&Value, &Value),
    held: Option<&Holding>,
    kind: &KindSchema,
) -> Result<(Value, Undo), String> {
    let standing = held.map(|held| held.undo.standing(&held.written, file)).unwrap_or_default();
    let mut base = file.clone();
    standing.revert(&mut base);
    let mut ignore = Ignore { paths: ignore, managers: Vec::new() };
    // To spell out a default gives the same pod, so the kubelet would show no new one to wait for.
    let first = lay(entries, &base, kind, &ignore)?;
    let comparison = compare(&first.manifest, &base, kind, &Options::new(Stance::Partial, "", &ignore));
    let is_default = |path: &&Path| path.find(file).is_none() && path.find(mirror) == path.find(&first.target);
    let defaults: Vec<_> = comparison.changed_places().filter(is_default).cloned().collect();
    ignore.paths.extend(defaults);
    let Patched { target, changes, .. } = lay(entries, &base, kind, &ignore)?;
    // Taken off and put on again, a flag would move behind those that were added later.
    if changes.has_same_places(&standing) && lay(entries, file, kind, &ignore)?.changes.is_empty() {
        return Ok((file.clone(), standing));
    }
    if entries.is_empty() && !standing.is_empty() {
        validity::check(&meaning(&target)).map_err(|fault| format!("undone, it would be no valid Pod: {fault}"))?;
    }
    Ok((target, changes))
}
