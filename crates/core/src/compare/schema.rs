//! What comparing needs to know of a kind: the reduced form of its OpenAPI schema.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use serde_json::Value;

use super::path::{Segment, text};

#[derive(Clone, Debug, Default)]
pub struct KindSchema {
    pub(super) root: Schema,
    /// A custom resource is stored as it was sent. A built-in one passes through Go structs, which drop empty values.
    pub(super) verbatim: bool,
}

impl KindSchema {
    pub fn is_custom(&self) -> bool {
        self.verbatim
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub(super) shape: Arc<Shape>,
    pub(super) default: Option<Arc<Value>>,
    pub(super) nullable: bool,
    /// Owned and replaced as one value.
    pub(super) atomic: bool,
}

#[derive(Debug, Default)]
pub(super) enum Shape {
    #[default]
    Any,
    Scalar(Scalar),
    Object {
        fields: BTreeMap<Box<str>, Schema>,
        /// The schema of keys that `fields` does not name, if there may be any.
        rest: Option<Schema>,
    },
    List {
        item: Schema,
        identity: Identity,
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

#[derive(Debug)]
pub(super) enum Identity {
    Position,
    Value,
    /// Sorted by name.
    Keys(Vec<String>),
}

/// How server-side apply divides a value among its owners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// A scalar, an atomic value, or a value of the wrong type.
    Leaf,
    Struct,
    Map,
    Keyed,
    Set,
}

static ANY: LazyLock<Schema> = LazyLock::new(Schema::default);

impl Schema {
    pub(super) fn of(shape: Shape) -> Self {
        Self { shape: Arc::new(shape), ..Self::default() }
    }

    pub fn layout(&self, value: &Value) -> Layout {
        match (&*self.shape, value) {
            _ if self.atomic => Layout::Leaf,
            (Shape::Object { fields, .. }, Value::Object(_)) if fields.is_empty() => Layout::Map,
            (Shape::Object { .. } | Shape::Any, Value::Object(_)) => Layout::Struct,
            (Shape::List { identity: Identity::Value, .. }, Value::Array(_)) => Layout::Set,
            (Shape::List { identity: Identity::Keys(_), .. }, Value::Array(items))
                if items.iter().all(Value::is_object) =>
            {
                Layout::Keyed
            }
            _ => Layout::Leaf,
        }
    }

    pub fn named_field(&self, name: &str) -> Option<&Self> {
        match &*self.shape {
            Shape::Object { fields, .. } => fields.get(name),
            _ => None,
        }
    }

    pub fn field(&self, name: &str) -> &Self {
        match &*self.shape {
            Shape::Object { fields, rest } => fields.get(name).or(rest.as_ref()).unwrap_or(&ANY),
            _ => &ANY,
        }
    }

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

    /// The segment for an item of this keyed list or set. A key that is left out has its default.
    pub fn identify(&self, item: &Value) -> Segment {
        let Shape::List { item: schema, identity: Identity::Keys(names) } = &*self.shape else {
            return Segment::ResolvedObject(text(item).into_owned());
        };
        let keys = names.iter().filter_map(|name| {
            Some((name.clone(), text(item.get(name).or(schema.field(name).default.as_deref())?).into_owned()))
        });
        let keys: Vec<_> = keys.collect();
        if keys.is_empty() { Segment::ResolvedObject(text(item).into_owned()) } else { Segment::Key(keys) }
    }

    /// The server stores `protocol: ""` as its default, but an apply would take it for the key of another item.
    pub(super) fn drop_empty_keys(&self, item: &mut Value) {
        if let (Shape::List { item: schema, identity: Identity::Keys(names) }, Some(item)) =
            (&*self.shape, item.as_object_mut())
        {
            let has_default = |name: &str| schema.field(name).default.as_deref().is_some_and(|default| default != "");
            item.retain(|name, value| !(value == "" && names.contains(name) && has_default(name)));
        }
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

    pub(super) fn is_set(&self) -> bool {
        matches!(*self.shape, Shape::List { identity: Identity::Value, .. })
    }
}
