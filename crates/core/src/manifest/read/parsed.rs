//! A document as a parser leaves it.

use serde_json::Value;

use crate::api::Json;

pub(super) struct Parsed {
    pub line: usize,
    pub value: Value,
    /// The members of its `items`, taken out as each was complete: one list may hold all of a source.
    pub items: Vec<Json>,
}

impl Parsed {
    pub fn new(line: usize, value: Value, mut items: Vec<Json>) -> Self {
        // A later key or a merge may have replaced that list.
        if !value["items"].as_array().is_some_and(Vec::is_empty) {
            items.clear();
        }
        Self { line, value, items }
    }

    /// With its items back in place.
    pub fn whole(mut self) -> Value {
        if let Some(Value::Array(list)) = self.value.get_mut("items") {
            list.extend(self.items.iter().map(|item| item.parse().unwrap_or_default()));
        }
        self.value
    }
}
