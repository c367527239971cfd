//! What a manager had set before it came to count as a person.
//!
//! An adoption renames such a manager's entry in `managedFields`. An upgrade may write to no object, so the inventory
//! lists those fields instead, and the entry is read as two: what is listed, and what came later.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{
    fields::Fields,
    finder::Finder,
    path::Path,
    people::{is_kubectl, is_person},
    schema::{KindSchema, Layout, Schema},
    tokens,
};

/// The fields that such managers have now. With `known`, only those of them that it lists.
///
/// A field is listed with its value, so that another value is a new edit. A secret value is left out.
pub fn spared(live: &Value, kind: &KindSchema, patterns: &[String], is_secret: bool, known: Option<&str>) -> String {
    let known: Option<HashSet<_>> = known.map(|known| tokens::split(known).collect());
    let mut found = BTreeSet::new();
    for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        let name = entry["manager"].as_str().unwrap_or_default();
        if is_person(name, patterns) && !is_kubectl(name) && entry["subresource"].is_null() {
            let mut note = |[place, value]: [String; 2]| {
                match &known {
                    Some(known) => found.extend([place, value].into_iter().filter(|token| known.contains(&**token))),
                    None => found.extend([if is_secret { place } else { value }]),
                }
                false
            };
            take(&mut Fields::read(&entry["fieldsV1"]), Some(live), &kind.root, &mut Path::default(), &mut note);
        }
    }
    found.into_iter().collect()
}

/// Takes the listed fields out of one manager's, and gives them.
pub(super) fn split_off(fields: &mut Fields, live: &Value, kind: &KindSchema, list: &str) -> Fields {
    let list: HashSet<_> = tokens::split(list).collect();
    let mut is_listed = |tokens: [String; 2]| tokens.iter().any(|token| list.contains(&**token));
    take(fields, Some(live), &kind.root, &mut Path::default(), &mut is_listed)
}

/// `picks` gets a field's token without its value, and with it.
fn take(
    fields: &mut Fields,
    live: Option<&Value>,
    schema: &Schema,
    path: &mut Path,
    picks: &mut impl FnMut([String; 2]) -> bool,
) -> Fields {
    let mut taken = Fields::default();
    let value = live.filter(|live| schema.layout(live) == Layout::Leaf).unwrap_or(&Value::Null);
    if fields.member && picks([tokens::of_place(path), tokens::of_value(path, value)]) {
        (fields.member, taken.member) = (false, true);
    }
    let mut finder = Finder::default();
    fields.children.retain(|segment, child| {
        path.0.push(segment.clone());
        let part = take(child, live.and_then(|live| finder.step(segment, live)), schema.child(segment), path, picks);
        path.0.pop();
        taken.children.extend((part != Fields::default()).then(|| (segment.clone(), part)));
        *child != Fields::default()
    });
    taken
}
