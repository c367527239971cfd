//! A document as a parser leaves it.

use serde_json::Value;

use crate::api::Json;

pub(super) struct ParsedDocument {
    /// The line on which its content begins.
    pub line: usize,
    pub value: Value,
    /// The items of its top-level `items` list, which is left empty in `value`. Each becomes text as soon as it is
    /// complete, because one list may hold all of a source.
    pub items: Vec<Json>,
}

impl ParsedDocument {
    pub fn new(line: usize, value: Value, mut items: Vec<Json>) -> Self {
        // A later key or a merge may have replaced that list.
        if !value["items"].as_array().is_some_and(Vec::is_empty) {
            items.clear();
        }
        Self { line, value, items }
    }

    /// Returns the document with its items back in place.
    pub fn into_value(mut self) -> Value {
        if let Some(Value::Array(list)) = self.value.get_mut("items") {
            list.extend(self.items.iter().map(parse_item));
        }
        self.value
    }
}

/// The text was printed from a value within the limit on depth, so it parses. If it did not, the null that stands in
/// for it would be refused as a manifest, and not skipped.
pub(super) fn parse_item(item: &Json) -> Value {
    item.parse().unwrap_or_default()
}
