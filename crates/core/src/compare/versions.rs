//! Moves the entries of `managedFields` to the version that an object is written in.
//!
//! For an apply, the server converts the object to the version of each entry. Without a conversion webhook that only
//! changes `apiVersion`, so a field that the older version lacks, such as a new default, fails every apply.

use serde_json::Value;

use super::{fields::Fields, finder::Finder, takeover::add_entry};

/// Whether some entry is of another version than the object.
pub fn are_mixed(object: &Value) -> bool {
    let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.any(|entry| entry["apiVersion"] != object["apiVersion"])
}

/// Moves the entries whose fields all have the same paths in `live`; with `all`, the others too.
pub fn align(target: &mut Value, live: &Value, all: bool) {
    let Some(Value::Array(entries)) = target.pointer_mut("/metadata/managedFields") else { return };
    for mut entry in std::mem::take(entries) {
        if let Some(fields) = entry.as_object_mut()
            && (all || fields.get("fieldsV1").is_some_and(|fields| exist(&Fields::read(fields), live)))
        {
            fields.insert("apiVersion".to_owned(), live["apiVersion"].clone());
        }
        add_entry(entries, entry);
    }
}

fn exist(fields: &Fields, live: &Value) -> bool {
    let mut finder = Finder::default();
    fields.children.iter().all(|(segment, below)| finder.step(segment, live).is_some_and(|live| exist(below, live)))
}
