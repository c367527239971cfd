//! The entries of an object's `managedFields`.

use serde_json::Value;

use super::fields::unite;
use crate::api::names::LAST_APPLIED;

/// One entry of `managedFields`.
pub(super) struct ManagedFieldsEntry<'a> {
    pub manager: &'a str,
    /// Whether the operation is `Apply`, and not `Update`.
    pub is_apply: bool,
    /// It is empty for the object itself.
    pub subresource: &'a str,
    pub json: &'a Value,
}

impl<'a> ManagedFieldsEntry<'a> {
    pub fn all_in(object: &'a Value) -> impl Iterator<Item = Self> {
        object["metadata"]["managedFields"].as_array().into_iter().flatten().map(Self::read)
    }

    fn read(json: &'a Value) -> Self {
        let text = |field| json.get(field).and_then(Value::as_str).unwrap_or_default();
        Self {
            manager: text("manager"),
            is_apply: text("operation") == "Apply",
            subresource: text("subresource"),
            json,
        }
    }

    /// Whether this is an update that wrote the annotation of a client-side apply.
    pub fn wrote_last_applied(&self) -> bool {
        let annotations = &self.json["fieldsV1"]["f:metadata"]["f:annotations"];
        !self.is_apply && annotations.get(format!("f:{}", LAST_APPLIED)).is_some()
    }

    /// Whether this is the manager's apply to the object itself.
    pub fn is_apply_by(&self, manager: &str) -> bool {
        self.is_apply && self.manager == manager && self.subresource.is_empty()
    }
}

/// Adds an entry, or merges it into one with the same identity. Of two such entries the server would keep only one.
pub(super) fn add_entry(entries: &mut Vec<Value>, entry: Value) {
    const IDENTITY: [&str; 4] = ["manager", "operation", "apiVersion", "subresource"];
    let existing = entries.iter_mut().find(|existing| IDENTITY.iter().all(|field| existing[field] == entry[field]));
    match existing.and_then(|existing| existing.get_mut("fieldsV1")) {
        Some(fields) => unite(fields, &entry["fieldsV1"]),
        None => entries.push(entry),
    }
}
