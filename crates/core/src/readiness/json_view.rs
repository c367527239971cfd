//! Reads fields by JSON pointer from a status whose shape is not known.

use serde_json::Value;

/// A part of an object. A field that is absent, null or of another type reads as zero, false or empty.
#[derive(Clone, Copy)]
pub(super) struct JsonView<'a> {
    pub value: &'a Value,
}

impl<'a> JsonView<'a> {
    pub fn new(value: &'a Value) -> Self {
        Self { value }
    }

    pub fn get(self, pointer: &str) -> Option<&'a Value> {
        self.value.pointer(pointer).filter(|value| !value.is_null())
    }

    pub fn has(self, pointer: &str) -> bool {
        self.get(pointer).is_some()
    }

    pub fn child(self, pointer: &str) -> Option<Self> {
        self.get(pointer).map(Self::new)
    }

    pub fn text(self, pointer: &str) -> &'a str {
        self.get(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn number(self, pointer: &str) -> Option<u64> {
        self.get(pointer).and_then(Value::as_u64)
    }

    /// Reads a counter. The API server leaves most counters out when they are zero.
    pub fn count(self, pointer: &str) -> u64 {
        self.number(pointer).unwrap_or(0)
    }

    pub fn flag(self, pointer: &str) -> bool {
        self.get(pointer).and_then(Value::as_bool).unwrap_or(false)
    }

    /// Returns the items of the list at `pointer`.
    pub fn items(self, pointer: &str) -> impl Iterator<Item = JsonView<'a>> + use<'a> {
        self.get(pointer).and_then(Value::as_array).into_iter().flatten().map(Self::new)
    }

    /// Returns the names and values of this map.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, JsonView<'a>)> + use<'a> {
        self.value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), Self::new(value)))
    }

    /// Returns the items if this is a list, and the values if it is a map.
    pub fn elements(self) -> impl Iterator<Item = JsonView<'a>> + use<'a> {
        self.items("").chain(self.fields().map(|(_, value)| value))
    }
}
