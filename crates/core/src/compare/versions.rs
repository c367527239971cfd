//! Moves the entries of `managedFields` to the API version that an object is written in.
//!
//! For an apply, the server converts the object to the version of each entry. Without a conversion webhook that only
//! changes `apiVersion`, so a field that the older version lacks, such as a new default, fails every apply.

use serde_json::Value;

use super::{
    fields::Fields,
    finder::PathFinder,
    managed_fields::{ManagedFieldsEntry, add_entry},
};

/// Whether some entry is of another version than the object.
pub fn are_mixed(object: &Value) -> bool {
    ManagedFieldsEntry::all_in(object).any(|entry| entry.json["apiVersion"] != object["apiVersion"])
}

/// Which entries [`align`] moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AlignScope {
    /// Only the entries whose fields all have the same paths in the live object.
    MatchingEntries,
    AllEntries,
}

/// Moves entries of `target` to the version of `live`.
pub fn align(target: &mut Value, live: &Value, scope: AlignScope) {
    let Some(Value::Array(entries)) = target.pointer_mut("/metadata/managedFields") else { return };
    for mut entry in std::mem::take(entries) {
        let should_move = scope == AlignScope::AllEntries
            || entry.get("fieldsV1").is_some_and(|fields| all_exist(&Fields::read(fields), live));
        if should_move && let Some(entry) = entry.as_object_mut() {
            entry.insert("apiVersion".to_owned(), live["apiVersion"].clone());
        }
        add_entry(entries, entry);
    }
}

fn all_exist(fields: &Fields, live: &Value) -> bool {
    let mut finder = PathFinder::default();
    fields.children.iter().all(|(segment, child_fields)| {
        finder.find_child(segment, live).is_some_and(|child| all_exist(child_fields, child))
    })
}
