//! Paths into an object, and how they are followed. `path_syntax.rs` prints and parses them.

use std::borrow::Cow;

use serde_json::Value;

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A field of a struct, or a key of a map.
    Field(String),
    /// The list item with these key fields, as names and values, sorted by name. Values are compared as [`value_text`].
    Key(Vec<(String, String)>),
    /// The item of a set that has this [`value_text`].
    SetMember(String),
    /// The list item at this position.
    Index(usize),
    /// Any field or item. It stands in patterns, and in place of a key that may not be shown.
    Any,
}

/// The steps from the root of an object to one place in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Segment>);

/// Returns a string as it is, and anything else as JSON.
pub fn value_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(string) => string.into(),
        other => other.to_string().into(),
    }
}

impl Segment {
    pub fn field(name: &str) -> Self {
        Self::Field(name.to_owned())
    }

    pub(super) fn field_name(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            _ => None,
        }
    }

    /// Whether this segment selects the list item at `index`.
    pub fn selects(&self, index: usize, item: &Value) -> bool {
        match self {
            Self::Field(_) => false,
            Self::Key(keys) => {
                keys.iter().all(|(name, wanted)| item.get(name).map(value_text).unwrap_or_default() == **wanted)
            }
            Self::SetMember(member) => value_text(item) == **member,
            Self::Index(wanted) => index == *wanted,
            Self::Any => true,
        }
    }

    /// Returns the index of the item that this segment selects. Of items with the same key, the last one counts.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        items.iter().enumerate().rposition(|(index, item)| self.selects(index, item))
    }

    /// Returns the field or item of `parent` that this segment selects.
    pub fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match (self, parent) {
            (Self::Field(name), _) => parent.get(name),
            (_, Value::Array(items)) => items.get(self.position(items)?),
            _ => None,
        }
    }

    pub fn find_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match (self, parent) {
            (Self::Field(name), parent) => parent.get_mut(name),
            (_, Value::Array(items)) => {
                let index = self.position(items)?;
                items.get_mut(index)
            }
            _ => None,
        }
    }
}

impl Path {
    /// Returns the path through these nested fields.
    pub fn from_fields(names: &[&str]) -> Self {
        Self(names.iter().copied().map(Segment::field).collect())
    }

    /// Returns the value at this path.
    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, segment| segment.find(value))
    }

    pub fn find_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, segment| segment.find_mut(value))
    }

    /// Returns the smallest object that has `value` at this path, which must be of fields and string keys.
    pub fn wrap(&self, value: Value) -> Value {
        self.0.iter().rev().fold(value, |mut inner, segment| match segment {
            Segment::Field(name) => Value::Object([(name.clone(), inner)].into_iter().collect()),
            _ => {
                if let (Segment::Key(keys), Some(item)) = (segment, inner.as_object_mut()) {
                    item.extend(keys.iter().map(|(name, key)| (name.clone(), key.as_str().into())));
                }
                Value::Array(vec![inner])
            }
        })
    }

    /// Returns the path with `[*]` for every set member and for every list key but `name`, since those are values too.
    pub(super) fn without_values(&self) -> Self {
        let mask = |segment: &Segment| match segment {
            Segment::Key(keys) if keys.iter().all(|(key, _)| key == "name") => segment.clone(),
            Segment::Key(_) | Segment::SetMember(_) => Segment::Any,
            _ => segment.clone(),
        };
        Self(self.0.iter().map(mask).collect())
    }

    /// Returns the field names alone, such as `spec.ports.name`.
    pub fn dotted_fields(&self) -> String {
        self.0.iter().filter_map(Segment::field_name).collect::<Vec<_>>().join(".")
    }
}
