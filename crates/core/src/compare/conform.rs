//! Fits a manifest to its schema, so that server-side apply accepts what `kubectl apply` would have accepted.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{
    quirks,
    schema::{KindSchema, Layout, Scalar, Schema, Shape},
};

/// Drops nulls that mean "unset", placeholders, line breaks in base64, and list items that a later one overrides.
pub fn conform(manifest: &mut Value, kind: &KindSchema) {
    conform_value(manifest, "", &kind.root, kind);
}

/// `name` is the name of the field that holds the value. It is empty at the root and for a list item.
fn conform_value(value: &mut Value, name: &str, schema: &Schema, kind: &KindSchema) {
    if schema.is_free_form() {
        return;
    }
    let layout = schema.layout(value);
    match value {
        Value::String(text) if schema.scalar() == Some(Scalar::Bytes) => text.retain(|c| c != '\n' && c != '\r'),
        Value::Object(fields) => {
            fields.retain(|child_name, child| {
                let child_schema = schema.field(child_name);
                conform_value(child, child_name, child_schema, kind);
                let null_is_stored =
                    child_schema.nullable || (kind.is_custom && is_preserved_unknown(schema, child_name));
                let is_unset = child.is_null() && !null_is_stored;
                let is_placeholder = layout == Layout::Struct && quirks::is_placeholder(name, child_name, child);
                !is_unset && !is_placeholder
            });
            if !kind.is_custom && quirks::has_account_alias(schema) {
                replace_account_alias(fields);
            }
        }
        Value::Array(items) => {
            for item in items.iter_mut() {
                conform_value(item, "", schema.item(), kind);
            }
            if layout == Layout::Leaf {
                return;
            }
            if !kind.is_custom {
                for item in items.iter_mut() {
                    schema.drop_empty_keys(item);
                }
            }
            drop_overridden_items(items, name, schema);
        }
        _ => {}
    }
}

/// Whether the schema does not name this field, and keeps it all the same.
fn is_preserved_unknown(schema: &Schema, name: &str) -> bool {
    schema.named_field(name).is_none()
        && matches!(&*schema.shape, Shape::Object { additional: Some(additional), .. } if additional.is_free_form())
}

/// Removes `serviceAccount`. Its value becomes the `serviceAccountName`, unless the manifest gives one.
fn replace_account_alias(pod_spec: &mut Map<String, Value>) {
    let Some(alias) = pod_spec.remove(quirks::SERVICE_ACCOUNT_ALIAS) else { return };
    if pod_spec.get(quirks::SERVICE_ACCOUNT_NAME).is_none_or(|account| account == "") {
        pod_spec.insert(quirks::SERVICE_ACCOUNT_NAME.to_owned(), alias);
    }
}

/// Drops each item that a later one with the same key repeats or overrides. Other duplicates stay, for the server to
/// refuse.
fn drop_overridden_items(items: &mut Vec<Value>, list_name: &str, schema: &Schema) {
    let last_wins = quirks::last_duplicate_wins(list_name);
    // The items are taken from the back. For each key, this has the index in `kept` of the last item with that key.
    let mut last_by_key = HashMap::new();
    let mut kept: Vec<Value> = Vec::with_capacity(items.len());
    for item in items.drain(..).rev() {
        let last_index = *last_by_key.entry(schema.item_segment(&item)).or_insert(kept.len());
        let is_overridden = kept.get(last_index).is_some_and(|last| last_wins || *last == item);
        if !is_overridden {
            kept.push(item);
        }
    }
    items.extend(kept.into_iter().rev());
}
