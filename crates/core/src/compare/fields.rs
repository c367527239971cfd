//! Sets of fields, as `managedFields` records them in the `FieldsV1` format.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    path::{Path, Segment, value_text},
    schema::{Layout, Schema},
};

/// A set of paths, stored as a tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields {
    /// Whether this node itself is in the set, and not only something below it.
    pub is_member: bool,
    pub children: BTreeMap<Segment, Fields>,
}

impl Fields {
    /// Parses a `FieldsV1` value. It skips whatever it does not understand, as the server does.
    pub fn read(fields_v1: &Value) -> Self {
        let Some(entries) = fields_v1.as_object() else { return Self::default() };
        let children = entries.iter().filter_map(|(key, child)| Some((parse_key(key)?, Self::read(child))));
        Self { is_member: entries.is_empty() || entries.contains_key("."), children: children.collect() }
    }

    /// Returns the fields that an apply of `value` would own.
    pub fn declared_by(value: &Value, schema: &Schema) -> Self {
        let children: BTreeMap<_, _> = match (schema.layout(value), value) {
            (Layout::Struct | Layout::Map, Value::Object(fields)) => fields
                .iter()
                .map(|(name, child)| (Segment::field(name), Self::declared_by(child, schema.field(name))))
                .collect(),
            (Layout::KeyedList | Layout::Set, Value::Array(items)) => items
                .iter()
                .map(|item| {
                    (schema.item_segment(item), Self { is_member: true, ..Self::declared_by(item, schema.item()) })
                })
                .collect(),
            _ => BTreeMap::new(),
        };
        Self { is_member: children.is_empty(), children }
    }

    pub fn is_empty(&self) -> bool {
        !self.is_member && self.children.is_empty()
    }

    /// Returns the part of the set that is at or below `path`.
    pub fn at(&self, path: &Path) -> Option<&Self> {
        path.0.iter().try_fold(self, |fields, segment| fields.children.get(segment))
    }

    /// Removes this set from a `FieldsV1` value, and returns whether anything is left of that value.
    pub fn subtract_from(&self, fields_v1: &mut Value) -> bool {
        let Some(entries) = fields_v1.as_object_mut() else { return true };
        if entries.is_empty() {
            return !self.is_member;
        }
        entries.retain(|key, child| match parse_key(key).and_then(|segment| self.children.get(&segment)) {
            Some(subtracted) => subtracted.subtract_from(child),
            None => key != "." || !self.is_member,
        });
        !entries.is_empty()
    }
}

/// Adds one `FieldsV1` value to another.
pub fn unite(into: &mut Value, other: &Value) {
    let (Some(into), Some(other)) = (into.as_object_mut(), other.as_object()) else { return };
    // `{}` makes a node a member. Once the node has children, it takes the key "." to say so.
    if into.is_empty() != other.is_empty() {
        into.insert(".".to_owned(), Value::Object(Default::default()));
    }
    for (key, child) in other {
        into.entry(key).and_modify(|existing| unite(existing, child)).or_insert_with(|| child.clone());
    }
}

fn parse_key(key: &str) -> Option<Segment> {
    let json = |rest| serde_json::from_str::<Value>(rest).ok();
    Some(match key.split_once(':')? {
        ("f", name) => Segment::field(name),
        ("v", member) => Segment::SetMember(value_text(&json(member)?).into_owned()),
        ("i", index) => Segment::Index(index.parse().ok()?),
        ("k", keys) => {
            let keys = json(keys)?;
            let keys = keys.as_object().filter(|keys| !keys.is_empty())?;
            Segment::Key(keys.iter().map(|(name, value)| (name.clone(), value_text(value).into_owned())).collect())
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_fields_keys_and_members_and_skips_the_rest() {
        let fields = Fields::read(&json!({
            r#"k:{"port":53,"protocol":"UDP"}"#: {".": {}, "f:name": {}}, r#"v:"west""#: {}, "x:new": {}, "k:{": {},
        }));
        let port = Segment::Key(vec![("port".into(), "53".into()), ("protocol".into(), "UDP".into())]);
        assert_eq!(fields.children.keys().collect::<Vec<_>>(), [&port, &Segment::SetMember("west".into())]);
        assert!(!fields.is_member && fields.children[&port].is_member);
    }

    #[test]
    fn subtracting_leaves_what_only_the_other_had() {
        let ours = Fields::read(&json!({"f:data": {"f:a": {}}, "f:gone": {"f:x": {}}}));
        let mut theirs = json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}, "f:gone": {"f:x": {}}});
        assert!(ours.subtract_from(&mut theirs));
        assert_eq!(theirs, json!({"f:data": {".": {}, "f:b": {}}}));
        assert!(!ours.subtract_from(&mut json!({"f:data": {"f:a": {}}})));
    }

    #[test]
    fn uniting_keeps_a_leaf_a_member() {
        let mut into = json!({"f:data": {}});
        unite(&mut into, &json!({"f:data": {"f:a": {}}, "f:type": {}}));
        assert_eq!(into, json!({"f:data": {".": {}, "f:a": {}}, "f:type": {}}));
    }
}
