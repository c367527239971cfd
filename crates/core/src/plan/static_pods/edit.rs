//! Applies a config's entries to a pod, which is either a file's pod or its mirror pod.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{entries, normalize::normalize, validity};
use crate::{
    api::{Patch, StaticPod},
    compare::{
        CompareOptions, IgnoreRules, KindSchema, ObjectRelation, compare, first_violation,
        path::{Path, value_text},
    },
    plan::patch::{PatchOptions, Patched, Undo, apply_patches},
};

/// One config's changes to one file. The agent stores this.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct AppliedEdit {
    pub undo: Undo,
    /// The pod as the agent wrote it. It shows which changes are still in place and which were overwritten.
    #[serde(rename = "written")]
    pub written_pod: Value,
    /// The file's text before the changes. An undo restores its comments and its layout from this.
    #[serde(rename = "original")]
    pub original_text: String,
}

/// Applies the entries to `base`. Fails if the result would not be a valid Pod.
pub(super) fn apply_entries(
    entries: &[StaticPod],
    base: &Value,
    schema: &KindSchema,
    ignore: &IgnoreRules,
) -> Result<Patched, String> {
    let invalid = |reason| format!("the result would be no valid Pod: {reason}");
    let mut patches: Vec<_> = entries.iter().map(entries::to_patch).collect();
    for patch in &mut patches {
        // Fields that do not parse are refused by `apply_patches`, below.
        if let Some(Ok(fields)) = patch.fields.as_ref().map(|fields| fields.parse())
            && let Some(violation) = first_violation(&fields, schema)
        {
            return Err(invalid(violation));
        }
        drop_flags_set_as_two_words(patch, base);
    }
    let options = PatchOptions { schema, ignore, hand_edit_managers: &[], refused_fields: &[] };
    let patched = apply_patches(&patches, base, &options)?;
    if !patched.changes.is_empty() {
        validity::check(&normalize(&patched.target)).map_err(invalid)?;
    }
    Ok(patched)
}

/// Removes from the patch each flag that the pod already has in the form `--v 4`. That means the same as `--v=4`, and
/// respelling it would restart the pod.
fn drop_flags_set_as_two_words(patch: &mut Patch, pod: &Value) {
    let Some(options) = &mut patch.options else { return };
    let mut containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let Some(container) = containers.find(|container| container["name"] == options.container) else { return };
    let lists = ["command", "args"].into_iter().filter_map(|list| container[list].as_array());
    let words: Vec<_> = lists.flatten().filter_map(Value::as_str).collect();
    options.set.retain(|name, value| {
        let flag = format!("--{}", name.trim_start_matches("--"));
        let value = value_text(value);
        let is_used_once = words.iter().filter(|word| word.split('=').next() == Some(&flag)).count() == 1;
        // A boolean flag does not take the next word as its value, and null removes the flag.
        let takes_next_word = !matches!(&*value, "true" | "false" | "null");
        let is_set = is_used_once && takes_next_word && words.windows(2).any(|pair| pair == [&*flag, &*value]);
        !is_set
    });
}

/// What [`edit_file`] works from.
pub(super) struct EditInput<'a> {
    pub entries: &'a [StaticPod],
    pub ignored_paths: Vec<Path>,
    /// The pod in the file now.
    pub file_pod: &'a Value,
    /// The mirror pod of the file as it is now.
    pub mirror: Option<&'a Value>,
    pub earlier_edit: Option<&'a AppliedEdit>,
    pub schema: &'a KindSchema,
}

/// A file's pod with a config's entries applied, and the record that takes them off again.
pub(super) struct EditedPod {
    pub pod: Value,
    pub undo: Undo,
}

/// Replaces the config's earlier changes to a file with its present entries.
pub(super) fn edit_file(input: EditInput) -> Result<EditedPod, String> {
    let EditInput { entries, ignored_paths, file_pod, mirror, earlier_edit, schema } = input;
    let still_applied = match earlier_edit {
        Some(edit) => edit.undo.still_applied(&edit.written_pod, file_pod),
        None => Undo::default(),
    };
    let mut base = file_pod.clone();
    still_applied.revert(&mut base);

    // Spelling out a default gives the same pod, so the kubelet would show no new mirror pod to wait for.
    let mut ignore = IgnoreRules { paths: ignored_paths, managers: Vec::new() };
    let with_defaults = apply_entries(entries, &base, schema, &ignore)?;
    let comparison =
        compare(&with_defaults.manifest, &base, schema, &CompareOptions::new(ObjectRelation::Patching, "", &ignore));
    let is_default = |path: &&Path| {
        let mirrored = mirror.and_then(|mirror| path.find(mirror));
        path.find(file_pod).is_none() && mirrored == path.find(&with_defaults.target)
    };
    let defaults: Vec<_> = comparison.suspect_paths().filter(is_default).cloned().collect();
    let Patched { target, changes, .. } = if defaults.is_empty() {
        with_defaults
    } else {
        ignore.paths.extend(defaults);
        apply_entries(entries, &base, schema, &ignore)?
    };

    // A flag that is taken off and put on again would move behind the flags that were added later.
    if changes.has_same_paths(&still_applied) && apply_entries(entries, file_pod, schema, &ignore)?.changes.is_empty() {
        return Ok(EditedPod { pod: file_pod.clone(), undo: still_applied });
    }
    if entries.is_empty() && !still_applied.is_empty() {
        validity::check(&normalize(&target)).map_err(|reason| format!("undone, it would be no valid Pod: {reason}"))?;
    }
    Ok(EditedPod { pod: target, undo: changes })
}
