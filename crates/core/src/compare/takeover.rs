//! Rewrites `managedFields` when a config takes an object over.

use serde_json::Value;

use super::{
    fields::{Fields, unite},
    options::{Options, Stance},
    owners::Entry,
    people::{ADOPTED_PREFIX, is_person},
    schema::KindSchema,
};
use crate::api::names::CONFIG_MANAGER_PREFIX;

/// The server's limit on the name of a field manager.
const MAX_MANAGER_BYTES: usize = 128;

/// The live object's `managedFields`, as they should be before the config's first apply of `body`.
///
/// Earlier managers give up the declared fields, or they would pin them after the manifest drops them. At an adoption,
/// what people set so far is renamed and so is no hand edit later. At a handover the former config's entry goes.
pub fn managed_fields(live: &Value, body: &Value, kind: &KindSchema, options: &Options) -> Vec<Value> {
    let Options { manager, stance, people, .. } = *options;
    let declared = Fields::declared_by(body, &kind.root);
    let mut rewritten: Vec<Value> = Vec::new();
    for entry in Entry::all(live) {
        let mut json = entry.json.clone();
        if entry.subresource.is_empty() && entry.name != manager {
            let other_config = entry.name.starts_with(CONFIG_MANAGER_PREFIX);
            let has_fields_left = json.get_mut("fieldsV1").is_some_and(|fields| declared.subtract_from(fields));
            if !has_fields_left || (other_config && stance == Stance::Owned) {
                continue;
            }
            if stance == Stance::Adopting && (other_config || is_person(entry.name, people)) {
                let mut name = format!("{ADOPTED_PREFIX}{}", entry.name);
                name.truncate(name.floor_char_boundary(MAX_MANAGER_BYTES));
                json["manager"] = name.into();
            }
        }
        // An earlier adoption may have left an entry of the same name.
        add_entry(&mut rewritten, json);
    }
    rewritten
}

/// Of two entries that it can't tell apart, the server would keep only one.
pub(super) fn add_entry(entries: &mut Vec<Value>, entry: Value) {
    let is_twin =
        |known: &&mut Value| ["manager", "operation", "apiVersion", "subresource"].iter().all(|f| known[f] == entry[f]);
    match entries.iter_mut().find(is_twin).and_then(|twin| twin.get_mut("fieldsV1")) {
        Some(fields) => unite(fields, &entry["fieldsV1"]),
        None => entries.push(entry),
    }
}
