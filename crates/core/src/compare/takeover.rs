//! Rewrites `managedFields` when a config takes an object over.

use serde_json::Value;

use super::{
    fields::Fields,
    managed_fields::{ManagedFieldsEntry, add_entry},
    managers::{ADOPTED_PREFIX, is_config, is_deploy_tool, is_person},
    options::{CompareOptions, ObjectRelation},
    schema::KindSchema,
};

/// The server's limit on the name of a field manager.
const MAX_MANAGER_BYTES: usize = 128;

/// Returns whether Helm, Flux or Argo CD manages the object, and so would delete it once it was dropped. Their marks count
/// as well as their field managers, because a program that embeds Helm has a name of its own.
pub fn is_managed_by_deploy_tool(live: &Value) -> bool {
    let has = |map: &str, name: &str| live["metadata"][map][name].is_string();
    let has_mark = has("annotations", "meta.helm.sh/release-name")
        || has("annotations", "argocd.argoproj.io/tracking-id")
        || has("labels", "kustomize.toolkit.fluxcd.io/name");
    let has_manager = ManagedFieldsEntry::all_in(live).any(|entry| is_deploy_tool(entry.manager));
    // A hook is no part of its release, so Helm never prunes one.
    (has_mark || has_manager) && !has("annotations", "helm.sh/hook")
}

/// Returns the live object's `managedFields` as they should be before the config's first apply of `body`.
///
/// Earlier managers give up the declared fields, or they would keep them in the object after the manifest drops them.
/// At an adoption, the entries of people are renamed, so that what they have set so far is not a hand edit later. At a
/// handover from another config, that config's entry is removed.
pub fn managed_fields(live: &Value, body: &Value, kind: &KindSchema, options: &CompareOptions) -> Vec<Value> {
    let declared = Fields::declared_by(body, &kind.root);
    let mut rewritten: Vec<Value> = Vec::new();
    for entry in ManagedFieldsEntry::all_in(live) {
        let mut json = entry.json.clone();
        if entry.subresource.is_empty() && entry.manager != options.manager {
            let Some(fields) = json.get_mut("fieldsV1") else { continue };
            let has_fields_left = declared.subtract_from(fields);
            let is_other_config = is_config(entry.manager);
            if !has_fields_left || (is_other_config && options.relation == ObjectRelation::Owned) {
                continue;
            }
            if options.relation == ObjectRelation::Adopting
                && (is_other_config || is_person(entry.manager, options.hand_edit_managers))
            {
                let mut name = format!("{ADOPTED_PREFIX}{}", entry.manager);
                name.truncate(name.floor_char_boundary(MAX_MANAGER_BYTES));
                json["manager"] = name.into();
            }
        }
        // An earlier adoption may have left an entry of the same name.
        add_entry(&mut rewritten, json);
    }
    rewritten
}
