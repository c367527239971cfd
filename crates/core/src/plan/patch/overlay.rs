//! Works out what `patches` make of an object that something else owns.

use serde_json::{Value, json};

use super::{
    flags,
    undo::{Field, Undo},
};
use crate::{
    api::Patch,
    compare::{
        Comparison, Ignore, KindSchema, Options, Stance, compare, conform, is_person,
        owners::manager_at,
        path::{Path, Segment},
        quirks,
    },
    manifest::prepare::strip_server_fields,
    model::live::annotation,
};

pub struct Patched {
    /// The patches as one partial manifest, with the flags as whole argument lists.
    pub manifest: Value,
    /// The object as it should become, without its undo record.
    pub target: Value,
    /// What this changes, with the values that it replaces.
    pub changes: Undo,
    /// The paths and flags among those that a person set last. Their values are not worth going back to.
    by_hand: Vec<String>,
}

fn merge(partial: &Value, onto: &Value, kind: &KindSchema) -> Comparison {
    compare(partial, onto, kind, &Options::new(Stance::Partial, "", &Ignore::default()))
}

pub fn overlay(
    patches: &[Patch],
    base: &Value,
    kind: &KindSchema,
    ignore: &Ignore,
    people: &[String],
    refused: &[String],
) -> Result<Patched, String> {
    if base["kind"] == "Pod" && annotation(base, "kubernetes.io/config.mirror").is_some() {
        let advice = "list it in staticPods, by the name in that file";
        return Err(format!("it is a static pod, which is a file on its node that the API can't change; {advice}"));
    }
    let mut manifest = json!({"apiVersion": base["apiVersion"], "kind": base["kind"]});
    for fields in patches.iter().filter_map(|patch| patch.fields.as_ref()) {
        let mut fields = fields.parse().map_err(|_| "fields is nested too deeply")?;
        strip_server_fields(&mut fields);
        if let Some(fields) = fields.as_object_mut() {
            fields.extend(["apiVersion", "kind"].map(|name| (name.to_owned(), base[name].clone())));
        }
        quirks::normalize(&mut fields)?;
        conform(&mut fields, kind);
        manifest = merge(&fields, &manifest, kind).target;
    }

    let comparison =
        compare(&manifest, base, kind, &Options { people, refused, ..Options::new(Stance::Partial, "", ignore) });
    let is_secret = quirks::is_secret(base);
    let mut patched =
        Patched { manifest, target: comparison.target.clone(), changes: Undo::default(), by_hand: Vec::new() };
    for path in comparison.changed_places() {
        let was = path.find(base);
        let stays = is_secret && was.is_some() && path.0.first() != Some(&Segment::field("metadata"));
        patched.changes.fields.push(Field { path: path.to_string(), was: was.filter(|_| !stays).cloned(), stays });
        patched.note_author(base, kind, people, path, path.to_string());
    }

    for options in patches.iter().filter_map(|patch| patch.options.as_ref()) {
        let path = flags::find_container(&patched.target, &options.container)?;
        for (name, value) in &options.set {
            let Some(container) = path.find_mut(&mut patched.target) else { continue };
            let Some(former) = flags::set(container, name, value)? else { continue };
            let words = container.get(&former.list).cloned().unwrap_or_else(|| json!([]));
            let list = Path([&path.0[..], &[Segment::field(&former.list)]].concat());
            patched.manifest = merge(&list.wrap(words), &patched.manifest, kind).target;
            patched.note_author(base, kind, people, &list, former.flag.clone());
            patched.changes.flags.push(former);
        }
    }
    Ok(patched)
}

impl Patched {
    fn note_author(&mut self, base: &Value, kind: &KindSchema, people: &[String], path: &Path, name: String) {
        if manager_at(base, kind, path).is_some_and(|manager| is_person(&manager, people)) {
            self.by_hand.push(name);
        }
    }

    /// The undo record after this change, given the one before it.
    ///
    /// When the object's owner has overwritten a patched value, as in an upgrade, that is now the value to go back to.
    pub fn record(&self, mut undo: Undo) -> Undo {
        for field in &self.changes.fields {
            let covers = |known: &&mut Field| {
                let (known, new) = (known.path.parse::<Path>(), field.path.parse::<Path>());
                known.is_ok_and(|known| new.is_ok_and(|new| new.0.starts_with(&known.0)))
            };
            match undo.fields.iter_mut().find(covers) {
                None => undo.fields.push(field.clone()),
                Some(known)
                    if known.path == field.path && field.was.is_some() && !self.by_hand.contains(&field.path) =>
                {
                    *known = field.clone()
                }
                Some(_) => {}
            }
        }
        for flag in &self.changes.flags {
            match undo.flags.iter_mut().find(|known| (&known.container, &known.flag) == (&flag.container, &flag.flag)) {
                None => undo.flags.push(flag.clone()),
                Some(known) if !self.by_hand.contains(&flag.flag) => *known = flag.clone(),
                Some(_) => {}
            }
        }
        undo
    }
}
