//! What a comparison needs to know of a kind: the reduced form of its OpenAPI schema.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use serde_json::Value;

use super::path::{Segment, value_text};

/// The schema of one kind in one API version.
#[derive(Clone, Debug, Default)]
pub struct KindSchema {
    pub(super) root: Schema,
    pub(super) is_custom: bool,
}

impl KindSchema {
    /// Whether the kind is a custom resource, which the server stores as it was sent. A built-in kind passes through Go
    /// structs, which drop empty values.
    pub fn is_custom(&self) -> bool {
        self.is_custom
    }

    /// Whether the server would store a value under these nested fields.
    pub fn admits(&self, path: &[&str]) -> bool {
        let mut schema = &self.root;
        for name in path {
            let is_closed = schema.has_no_fields || matches!(*schema.shape, Shape::Object { additional: None, .. });
            if is_closed && schema.named_field(name).is_none() {
                return false;
            }
            schema = schema.field(name);
        }
        true
    }
}

/// The schema of one value. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub(super) shape: Arc<Shape>,
    pub(super) default: Option<Arc<Value>>,
    pub(super) nullable: bool,
    /// Whether the value is owned and replaced as a whole.
    pub(super) atomic: bool,
    /// Whether the value is an object that names no fields and preserves none, so that the server stores it empty.
    pub(super) has_no_fields: bool,
}

#[derive(Debug, Default)]
pub(super) enum Shape {
    /// The value is free-form.
    #[default]
    Any,
    Scalar(Scalar),
    Object {
        fields: BTreeMap<Box<str>, Schema>,
        /// The schema of keys that `fields` does not name, if there may be any.
        additional: Option<Schema>,
    },
    List {
        item: Schema,
        list_type: ListType,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    String,
    Bytes,
    Integer,
    Number,
    Boolean,
    IntOrString,
    Quantity,
}

/// How the items of a list are told apart, as in `x-kubernetes-list-type`.
#[derive(Debug)]
pub(super) enum ListType {
    /// Items have only their position.
    Atomic,
    /// Items are identified by their value.
    Set,
    /// Items are identified by these fields, whose names are sorted.
    Keyed(Vec<String>),
}

/// What holds a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Container {
    Struct,
    Map,
    List,
}

/// How server-side apply divides a value among its owners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// A scalar, an atomic value, or a value of the wrong type.
    Leaf,
    /// An object with named fields, or a free-form one.
    Struct,
    /// An object with arbitrary keys, such as `labels`.
    Map,
    KeyedList,
    Set,
}

static ANY: LazyLock<Schema> = LazyLock::new(Schema::default);

impl Schema {
    pub(super) fn new(shape: Shape) -> Self {
        Self { shape: Arc::new(shape), ..Self::default() }
    }

    /// Returns how server-side apply divides this value among its owners.
    pub fn layout(&self, value: &Value) -> Layout {
        if self.atomic {
            return Layout::Leaf;
        }
        match (&*self.shape, value) {
            (Shape::Object { fields, .. }, Value::Object(_)) if fields.is_empty() => Layout::Map,
            (Shape::Object { .. } | Shape::Any, Value::Object(_)) => Layout::Struct,
            (Shape::List { list_type: ListType::Set, .. }, Value::Array(_)) => Layout::Set,
            (Shape::List { list_type: ListType::Keyed(_), .. }, Value::Array(items))
                if items.iter().all(Value::is_object) =>
            {
                Layout::KeyedList
            }
            _ => Layout::Leaf,
        }
    }

    /// Returns the schema of a field that this schema lists by name.
    pub fn named_field(&self, name: &str) -> Option<&Self> {
        match &*self.shape {
            Shape::Object { fields, .. } => fields.get(name),
            _ => None,
        }
    }

    /// Returns the schema of any field or map key. It is free-form if nothing is known of it.
    pub fn field(&self, name: &str) -> &Self {
        match &*self.shape {
            Shape::Object { fields, additional } => fields.get(name).or(additional.as_ref()).unwrap_or(&ANY),
            _ => &ANY,
        }
    }

    /// Returns the schema of this list's items.
    pub fn item(&self) -> &Self {
        match &*self.shape {
            Shape::List { item, .. } => item,
            _ => &ANY,
        }
    }

    pub fn child(&self, segment: &Segment) -> &Self {
        match segment {
            Segment::Field(name) => self.field(name),
            _ => self.item(),
        }
    }

    /// Returns the segment for an item of this keyed list or set. A key that the item leaves out has its default.
    pub fn item_segment(&self, item: &Value) -> Segment {
        let mut keys = Vec::new();
        if let Shape::List { item: item_schema, list_type: ListType::Keyed(key_names) } = &*self.shape {
            for name in key_names {
                if let Some(value) = item.get(name).or(item_schema.field(name).default.as_deref()) {
                    keys.push((name.clone(), value_text(value).into_owned()));
                }
            }
        }
        if keys.is_empty() { Segment::SetMember(value_text(item).into_owned()) } else { Segment::Key(keys) }
    }

    /// Removes the empty keys that have a default from an item of this list. The server stores `protocol: ""` as its
    /// default, but an apply would take it for the key of another item.
    pub(super) fn drop_empty_keys(&self, item: &mut Value) {
        let Shape::List { item: item_schema, list_type: ListType::Keyed(key_names) } = &*self.shape else { return };
        let Some(fields) = item.as_object_mut() else { return };
        let has_default = |name: &str| item_schema.field(name).default.as_deref().is_some_and(|default| default != "");
        fields.retain(|name, value| !(value == "" && key_names.contains(name) && has_default(name)));
    }

    pub(super) fn scalar(&self) -> Option<Scalar> {
        match *self.shape {
            Shape::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub(super) fn is_free_form(&self) -> bool {
        matches!(*self.shape, Shape::Any)
    }

    /// Whether this is the schema of a map, atomic or not.
    pub(super) fn is_map(&self) -> bool {
        matches!(&*self.shape, Shape::Object { fields, .. } if fields.is_empty())
    }

    pub(super) fn is_set(&self) -> bool {
        matches!(*self.shape, Shape::List { list_type: ListType::Set, .. })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::compare::openapi::read_custom;

    #[test]
    fn a_custom_resource_admits_only_the_fields_that_its_schema_names_or_preserves() {
        let string = json!({"type": "string"});
        for (template, expected) in [
            (json!({"type": "object", "properties": {"annotations": {"additionalProperties": string}}}), true),
            (json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}), true),
            (json!({"type": "object", "properties": {"name": string}}), false),
            (json!({"type": "object"}), false),
        ] {
            let root = json!({"type": "object", "properties": {"template": template}}).to_string();
            let schema = read_custom(&serde_json::from_str(&root).unwrap());
            assert_eq!(schema.admits(&["template", "annotations"]), expected, "{template}");
        }
    }
}
