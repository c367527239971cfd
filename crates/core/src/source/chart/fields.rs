//! Compares two runs of a chart field by field, to find the fields that depend on what differed between the runs.

use serde_json::Value;

use crate::{
    manifest::CompactDocument,
    model::{
        chart::{FieldPath, FieldStep, ObjectName},
        split_api_version,
    },
};

/// A field that has one value in one run, and another in the other.
pub(super) struct VaryingField {
    /// The position of the manifest in the first run.
    pub manifest: usize,
    pub object: ObjectName,
    pub path: FieldPath,
    pub first: Value,
    pub second: Value,
}

pub(super) struct Comparison {
    /// The name of each manifest of the first run.
    pub names: Vec<ObjectName>,
    pub fields: Vec<VaryingField>,
}

pub(super) fn name_of(manifest: &Value, release_namespace: &str) -> ObjectName {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let namespace = manifest["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
    ObjectName {
        group: split_api_version(manifest["apiVersion"].as_str().unwrap_or_default()).0.to_owned(),
        kind: text(&manifest["kind"]),
        namespace: namespace.unwrap_or(release_namespace).to_owned(),
        name: text(&manifest["metadata"]["name"]),
    }
}

/// Compares each manifest with the one in the same position. Returns `None` if the runs have different kinds of objects.
pub(super) fn compare(first: &[CompactDocument], second: &[CompactDocument], namespace: &str) -> Option<Comparison> {
    if first.len() != second.len() {
        return None;
    }
    let mut comparison = Comparison { names: Vec::new(), fields: Vec::new() };
    for (manifest, (first, second)) in first.iter().zip(second).enumerate() {
        let first_value = first.normalized();
        let mut object = name_of(&first_value, namespace);
        if first.json != second.json {
            let second_value = second.normalized();
            let other = name_of(&second_value, namespace);
            if other.kind != object.kind {
                return None;
            }
            if other.name != object.name {
                object.name = format!("{}*", common_stem(&object.name, &other.name));
            }
            collect_differences(&first_value, &second_value, &mut Vec::new(), &mut |path, first, second| {
                let (object, path) = (object.clone(), FieldPath(path.to_vec()));
                comparison.fields.push(VaryingField {
                    manifest,
                    object,
                    path,
                    first: first.clone(),
                    second: second.clone(),
                });
            });
        }
        comparison.names.push(object);
    }
    Some(comparison)
}

fn collect_differences(
    first: &Value,
    second: &Value,
    path: &mut Vec<FieldStep>,
    found: &mut dyn FnMut(&[FieldStep], &Value, &Value),
) {
    if first == second {
        return;
    }
    let mut descend = |step, first, second| {
        path.push(step);
        collect_differences(first, second, path, found);
        path.pop();
    };
    match (first, second) {
        (Value::Object(first), Value::Object(second)) if first.keys().eq(second.keys()) => {
            for ((key, first), second) in first.iter().zip(second.values()) {
                descend(FieldStep::Key(key.clone()), first, second);
            }
        }
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() && !is_reordered(first, second) => {
            for (index, (item, other)) in first.iter().zip(second).enumerate() {
                let is_unique = |name: &str| first.iter().filter(|item| item["name"] == name).count() == 1;
                let step = match item["name"].as_str() {
                    Some(name) if item != other && other["name"] == name && is_unique(name) => {
                        FieldStep::Named(name.to_owned())
                    }
                    _ => FieldStep::Index(index),
                };
                descend(step, item, other);
            }
        }
        _ => found(path, first, second),
    }
}

fn is_reordered(first: &[Value], second: &[Value]) -> bool {
    let sorted = |list: &[Value]| {
        let mut items: Vec<_> = list.iter().map(Value::to_string).collect();
        items.sort_unstable();
        items
    };
    sorted(first) == sorted(second)
}

/// Returns what two random names have in common, up to the last separator. For `migrate-x7f` and `migrate-xq2` that is
/// `migrate-`.
fn common_stem<'a>(first: &'a str, second: &str) -> &'a str {
    let common = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
    let separator = first.as_bytes()[..common].iter().rposition(|byte| b"-.".contains(byte));
    separator.map_or("", |position| &first[..=position])
}
