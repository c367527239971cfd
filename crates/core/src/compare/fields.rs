//! Sets of fields, as `managedFields` records them in the `FieldsV1` format.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    path::{Segment, text},
    schema::{Layout, Schema},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields {
    /// The node itself is in the set, not only something below it.
    pub member: bool,
    pub children: BTreeMap<Segment, Fields>,
}

impl Fields {
    /// Skips whatever it does not understand, as the server does.
    pub fn read(fields_v1: &Value) -> Self {
        let Some(entries) = fields_v1.as_object() else { return Self::default() };
        let children = entries.iter().filter_map(|(key, child)| Some((segment(key)?, Self::read(child))));
        Self { member: entries.is_empty() || entries.contains_key("."), children: children.collect() }
    }

    /// The fields that applying `value` would own.
    pub fn declared_by(value: &Value, schema: &Schema) -> Self {
        let children: BTreeMap<_, _> = match (schema.layout(value), value) {
            (Layout::Struct | Layout::Map, Value::Object(fields)) => fields
                .iter()
                .map(|(name, child)| (Segment::field(name), Self::declared_by(child, schema.field(name))))
                .collect(),
            (Layout::Keyed | Layout::Set, Value::Array(items)) => items
                .iter()
                .map(|item| (schema.identify(item), Self { member: true, ..Self::declared_by(item, schema.item()) }))
                .collect(),
            _ => BTreeMap::new(),
        };
        Self { member: children.is_empty(), children }
    }

    /// Takes this set out of a `FieldsV1` value, and says whether anything is left of that.
    pub fn subtract_from(&self, fields_v1: &mut Value) -> bool {
        let Some(entries) = fields_v1.as_object_mut() else { return true };
        if entries.is_empty() {
            return !self.member;
        }
        entries.retain(|key, child| match segment(key).and_then(|segment| self.children.get(&segment)) {
            Some(ours) => ours.subtract_from(child),
            None => key != "." || !self.member,
        });
        !entries.is_empty()
    }
}

/// Adds one `FieldsV1` value to another.
pub fn unite(into: &mut Value, other: &Value) {
    let (Some(into), Some(other)) = (into.as_object_mut(), other.as_object()) else { return };
    if into.is_empty() != other.is_empty() {
        into.insert(".".to_owned(), Value::Object(Default::default()));
    }
    for (key, child) in other {
        into.entry(key).and_modify(|known| unite(known, child)).or_insert_with(|| child.clone());
    }
}

fn segment(key: &str) -> Option<Segment> {
    let json = |rest| serde_json::from_str::<Value>(rest).ok();
    Some(match key.split_once(':')? {
        ("f", name) => Segment::field(name),
        ("v", member) => Segment::ResolvedObject(text(&json(member)?).into_owned()),
        ("i", index) => Segment::Index(index.parse().ok()?),
        ("k", keys) => {
            let keys = json(keys)?;
            let keys = keys.as_object().filter(|keys| !keys.is_empty())?;
            Segment::Key(keys.iter().map(|(name, value)| (name.clone(), text(value).into_owned())).collect())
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
        assert_eq!(fields.children.keys().collect::<Vec<_>>(), [&port, &Segment::ResolvedObject("west".into())]);
        assert!(!fields.member && fields.children[&port].member);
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
