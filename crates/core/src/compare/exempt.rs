//! The fields that a manager had set before it came to count as a person. They are exempt from being hand edits.
//!
//! An adoption renames such a manager's entry in `managedFields`. An upgrade of the operator must not write to any
//! object, so the inventory lists those fields instead, and the entry is read as two: the listed fields, and the fields
//! that came later.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{
    fields::Fields,
    finder::PathFinder,
    managed_fields::ManagedFieldsEntry,
    managers::{is_kubectl, is_person},
    path::Path,
    schema::{KindSchema, Layout, Schema},
    secrecy::Secrecy,
    tokens,
};

/// The two tokens by which a list can name one field.
struct FieldTokens {
    path_only: String,
    with_value: String,
}

/// Lists the fields that people other than kubectl own now. With a `previous` list, it keeps only the fields in that.
///
/// A field is listed with its value, so that another value is a new edit. A secret value is left out.
pub fn exempt_fields(
    live: &Value,
    kind: &KindSchema,
    hand_edit_managers: &[String],
    secrecy: Secrecy,
    previous: Option<&str>,
) -> String {
    let previous: Option<HashSet<_>> = previous.map(|list| tokens::split(list).collect());
    let mut exempt = BTreeSet::new();
    for entry in ManagedFieldsEntry::all_in(live) {
        let is_person_but_not_kubectl = is_person(entry.manager, hand_edit_managers) && !is_kubectl(entry.manager);
        if !is_person_but_not_kubectl || !entry.json["subresource"].is_null() {
            continue;
        }
        for FieldTokens { path_only, with_value } in tokens_of_all(Fields::read(&entry.json["fieldsV1"]), live, kind) {
            match &previous {
                Some(previous) => {
                    exempt
                        .extend([path_only, with_value].into_iter().filter(|token| previous.contains(token.as_str())));
                }
                None => {
                    exempt.insert(if secrecy == Secrecy::Secret { path_only } else { with_value });
                }
            }
        }
    }
    exempt.into_iter().collect()
}

/// Removes the fields that `list` names from one manager's fields, and returns them.
pub(super) fn split_off_listed(fields: &mut Fields, live: &Value, kind: &KindSchema, list: &str) -> Fields {
    let listed: HashSet<_> = tokens::split(list).collect();
    let mut is_listed =
        |field: FieldTokens| listed.contains(field.path_only.as_str()) || listed.contains(field.with_value.as_str());
    split_off(fields, Some(live), &kind.root, &mut Path::default(), &mut is_listed)
}

fn tokens_of_all(mut fields: Fields, live: &Value, kind: &KindSchema) -> Vec<FieldTokens> {
    let mut all = Vec::new();
    split_off(&mut fields, Some(live), &kind.root, &mut Path::default(), &mut |field| {
        all.push(field);
        false
    });
    all
}

/// Calls `select` for every field in the set, moves those that it selects into a new set, and returns that.
fn split_off(
    fields: &mut Fields,
    live: Option<&Value>,
    schema: &Schema,
    path: &mut Path,
    select: &mut impl FnMut(FieldTokens) -> bool,
) -> Fields {
    let mut selected = Fields::default();
    // The token of a struct or a list item leaves out its content, whose fields have tokens of their own.
    let value = match live {
        Some(live) if schema.layout(live) == Layout::Leaf => live,
        _ => &Value::Null,
    };
    if fields.is_member
        && select(FieldTokens { path_only: tokens::of_path(path), with_value: tokens::of_value(path, value) })
    {
        fields.is_member = false;
        selected.is_member = true;
    }
    let mut finder = PathFinder::default();
    fields.children.retain(|segment, child| {
        let live_child = live.and_then(|live| finder.find_child(segment, live));
        path.0.push(segment.clone());
        let selected_below = split_off(child, live_child, schema.child(segment), path, select);
        path.0.pop();
        if !selected_below.is_empty() {
            selected.children.insert(segment.clone(), selected_below);
        }
        !child.is_empty()
    });
    selected
}
