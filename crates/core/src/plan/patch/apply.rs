//! Works out what `patches` make of an object that something else owns.

use serde_json::{Value, json};

use super::{
    flags,
    undo::{FieldUndo, Undo},
};
use crate::{
    api::Patch,
    compare::{
        CompareOptions, IgnoreRules, KindSchema, ObjectRelation, compare, conform, is_person,
        owners::manager_at,
        path::{Path, Segment},
        quirks,
    },
    manifest::prepare::strip_server_fields,
    model::live::annotation,
};

/// What [`apply_patches`] needs besides the patches and the object.
pub struct PatchOptions<'a> {
    pub schema: &'a KindSchema,
    pub ignore: &'a IgnoreRules,
    /// The patterns of further field managers that count as people.
    pub hand_edit_managers: &'a [String],
    /// The fields that the server rejected in an earlier attempt. Undeclared siblings that clash with them are removed.
    pub refused_fields: &'a [String],
}

/// The result of [`apply_patches`].
pub struct Patched {
    /// The patches as one partial manifest, with the flags as whole argument lists.
    pub manifest: Value,
    /// The object as it should become, without its undo record.
    pub target: Value,
    /// What the patches change, with the values that they replace.
    pub changes: Undo,
    /// The changed paths and flags that a person set last. An undo does not go back to a person's value.
    hand_edited: Vec<String>,
}

/// Applies the patches to a copy of `base`.
pub fn apply_patches(patches: &[Patch], base: &Value, options: &PatchOptions) -> Result<Patched, String> {
    let PatchOptions { schema, ignore, hand_edit_managers, refused_fields } = *options;
    if base["kind"] == "Pod" && annotation(base, "kubernetes.io/config.mirror").is_some() {
        let advice = "list it in staticPods, by the name in that file";
        return Err(format!("it is a static pod, which is a file on its node that the API can't change; {advice}"));
    }
    let is_hand_edited =
        |path: &Path| manager_at(base, schema, path).is_some_and(|manager| is_person(&manager, hand_edit_managers));

    let manifest = merge_fields(patches, base, schema)?;
    let compare_options = CompareOptions {
        hand_edit_managers,
        refused_fields,
        ..CompareOptions::new(ObjectRelation::Patching, "", ignore)
    };
    let comparison = compare(&manifest, base, schema, &compare_options);
    let mut patched =
        Patched { manifest, target: comparison.target.clone(), changes: Undo::default(), hand_edited: Vec::new() };
    let is_secret = quirks::is_secret(base);
    for path in comparison.suspect_paths() {
        let earlier_value = path.find(base);
        let was_secret = is_secret && earlier_value.is_some() && path.0.first() != Some(&Segment::field("metadata"));
        let earlier_value = earlier_value.cloned();
        patched.changes.fields.push(FieldUndo { path: path.to_string(), earlier_value, was_secret, saved_as: None });
        if is_hand_edited(path) {
            patched.hand_edited.push(path.to_string());
        }
    }

    for flag_patch in patches.iter().filter_map(|patch| patch.options.as_ref()) {
        let container_path = flags::find_container(&patched.target, &flag_patch.container)?;
        for (name, value) in &flag_patch.set {
            let Some(container) = container_path.find_mut(&mut patched.target) else { continue };
            let Some(flag_undo) = flags::set(container, name, value)? else { continue };
            let words = container.get(&flag_undo.list).cloned().unwrap_or_else(|| json!([]));
            let list_path = Path([&container_path.0[..], &[Segment::field(&flag_undo.list)]].concat());
            patched.manifest = merge(&list_path.wrap(words), &patched.manifest, schema);
            if is_hand_edited(&list_path) {
                patched.hand_edited.push(flag_undo.flag.clone());
            }
            patched.changes.flags.push(flag_undo);
        }
    }
    Ok(patched)
}

/// Merges the `fields` of all patches into one partial manifest of the object's kind.
fn merge_fields(patches: &[Patch], object: &Value, schema: &KindSchema) -> Result<Value, String> {
    let mut manifest = json!({"apiVersion": object["apiVersion"], "kind": object["kind"]});
    for fields in patches.iter().filter_map(|patch| patch.fields.as_ref()) {
        let mut fields = fields.parse().map_err(|_| "fields is nested too deeply")?;
        strip_server_fields(&mut fields);
        if let Some(fields) = fields.as_object_mut() {
            fields.extend(["apiVersion", "kind"].map(|name| (name.to_owned(), object[name].clone())));
        }
        quirks::normalize(&mut fields)?;
        conform(&mut fields, schema);
        manifest = merge(&fields, &manifest, schema);
    }
    Ok(manifest)
}

fn merge(partial: &Value, onto: &Value, schema: &KindSchema) -> Value {
    compare(partial, onto, schema, &CompareOptions::new(ObjectRelation::Patching, "", &IgnoreRules::default())).target
}

impl Patched {
    /// Returns the undo record after this change, given the record before it.
    ///
    /// If the object's owner has overwritten a patched value, as in an upgrade, its new value is the one to go back to.
    pub fn updated_undo(&self, mut undo: Undo) -> Undo {
        for field in &self.changes.fields {
            let Some(known) = undo.fields.iter_mut().find(|known| known.contains(field)) else {
                undo.fields.push(field.clone());
                continue;
            };
            let is_set_by_owner = field.earlier_value.is_some() && !self.hand_edited.contains(&field.path);
            if known.path == field.path && is_set_by_owner {
                *known = field.clone();
            }
        }
        for flag in &self.changes.flags {
            let Some(known) = undo.flags.iter_mut().find(|known| known.is_same_flag(flag)) else {
                undo.flags.push(flag.clone());
                continue;
            };
            if !self.hand_edited.contains(&flag.flag) {
                *known = flag.clone();
            }
        }
        undo
    }
}
