//! The `ignore` rules that hold for one object, and how path patterns are followed down a value.

use serde_json::{Map, Value};

use super::path::{Path, Segment};

/// The paths and field managers that a config ignores in one object.
#[derive(Clone, Debug, Default, Hash)]
pub struct IgnoreRules {
    pub paths: Vec<Path>,
    pub managers: Vec<String>,
}

/// The path patterns that lead to or through one place in an object, each cut down to the segments that remain.
#[derive(Clone, Default)]
pub(super) struct Patterns<'a>(Vec<&'a [Segment]>);

impl<'a> Patterns<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self(paths.into_iter().map(|path| path.0.as_slice()).collect())
    }

    /// Returns a pattern that matches here and everywhere below.
    pub fn everything() -> Self {
        Self(vec![&[]])
    }

    /// Whether a pattern matches this place or one above it.
    pub fn matches(&self) -> bool {
        self.0.iter().any(|remaining| remaining.is_empty())
    }

    /// Whether no pattern matches here or anywhere below.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the patterns one step down, at this field.
    pub fn field(&self, name: &str) -> Self {
        self.advance(|next| *next == Segment::Any || next.field_name() == Some(name))
    }

    /// Returns the patterns one step down, at this list item.
    pub fn item(&self, index: usize, item: &Value) -> Self {
        self.advance(|next| next.selects(index, item))
    }

    fn advance(&self, is_followed: impl Fn(&Segment) -> bool) -> Self {
        let advanced = self.0.iter().filter_map(|remaining| match remaining.split_first() {
            // A pattern that has matched goes on matching below.
            None => Some(*remaining),
            Some((next, rest)) if is_followed(next) => Some(rest),
            Some(_) => None,
        });
        Self(advanced.collect())
    }

    /// Returns `desired` with the live value at every place that a pattern matches. This serves the inside of an atomic
    /// value, which the walk does not enter.
    pub fn with_live_values(&self, desired: Option<&Value>, live: Option<&Value>) -> Option<Value> {
        if self.matches() {
            return live.cloned();
        }
        if self.is_empty() {
            return desired.cloned();
        }
        match (desired, live) {
            (None | Some(Value::Object(_)), Some(Value::Object(live))) => {
                let declared = desired.and_then(Value::as_object);
                let mut fields = Map::new();
                for (name, _) in declared.into_iter().flatten().chain(live) {
                    let declared_value = declared.and_then(|declared| declared.get(name));
                    if let Some(value) = self.field(name).with_live_values(declared_value, live.get(name)) {
                        fields.insert(name.clone(), value);
                    }
                }
                if declared.is_none() && fields.is_empty() { None } else { Some(fields.into()) }
            }
            (Some(Value::Array(desired)), Some(Value::Array(live))) => {
                let mut items = Vec::new();
                for index in 0..desired.len().max(live.len()) {
                    let declared_item = desired.get(index);
                    let live_item = live.get(index);
                    let Some(item) = live_item.or(declared_item) else { continue };
                    let patterns = self.item(index, item);
                    // An undeclared item stays only if all of it is ignored.
                    if declared_item.is_some() || patterns.matches() {
                        items.extend(patterns.with_live_values(declared_item, live_item));
                    }
                }
                Some(items.into())
            }
            _ => desired.cloned(),
        }
    }
}
