//! Finds the fields of a render that depend on its secret inputs.
//!
//! The source is rendered a second time with those inputs [masked](mask). A field that comes out the same does not depend
//! on them. Whatever cannot be matched between the two renders stays secret.

mod mask;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

pub use self::mask::{mask, mask_bytes, mask_secret, mask_text};
use super::document::CompactDocument;
pub use crate::compare::SecretFields;
use crate::compare::{SecretList, SecretMap, quirks};

/// Below this depth a value is secret as a whole. A description is nested three times as deeply as its manifest, and
/// must stay within what the JSON parser reads back.
const MAX_DEPTH: usize = 32;

/// How many masked objects of one kind are searched for the counterpart of an object whose name differs.
const MAX_RENAMED_CANDIDATES: usize = 256;

/// Sets `secret_fields` of each document that is `from_secret` and has a counterpart among the `masked` ones.
pub fn narrow(documents: &mut [CompactDocument], masked: &[CompactDocument]) {
    let mut counterparts = BTreeMap::<_, Vec<_>>::new();
    for document in masked.iter().rev() {
        counterparts.entry(ObjectName::of(&document.normalized())).or_default().push(document);
    }
    let mut unmatched = Vec::new();
    for document in documents {
        let manifest = document.normalized();
        let name = ObjectName::of(&manifest);
        match counterparts.get_mut(&name).and_then(Vec::pop) {
            _ if !document.from_secret => {}
            Some(counterpart) => document.secret_fields = Some(differences(&manifest, &counterpart.normalized())),
            None => unmatched.push((name, document)),
        }
    }

    let mut left_by_kind = HashMap::<_, Vec<_>>::new();
    for (name, left) in &counterparts {
        left_by_kind.entry(&name.kind).or_default().extend(left.iter().map(|document| (name, *document)));
    }
    for (name, document) in unmatched {
        let mut candidates = left_by_kind.get(&name.kind).into_iter().flatten().take(MAX_RENAMED_CANDIDATES);
        let counterpart = candidates.find(|(other, _)| name.becomes(other));
        document.secret_fields =
            counterpart.map(|(_, counterpart)| differences(&document.normalized(), &counterpart.normalized()));
    }
}

/// Whether the object's name or namespace spells out a secret input. A digest of one, such as the suffix that kustomize
/// gives a generated Secret, does not count: [`narrow`] finds no counterpart for such an object.
pub fn has_secret_name(fields: &SecretFields) -> bool {
    let SecretFields::Map(metadata) = fields.field("metadata") else { return false };
    let is_secret = |field: &&str| metadata.fields.get(*field).is_some_and(|secret| !secret.is_nothing());
    ["name", "generateName", "namespace"].iter().any(is_secret)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectName {
    kind: String,
    namespace: String,
    name: String,
}

impl ObjectName {
    fn of(manifest: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let metadata = &manifest["metadata"];
        Self {
            kind: format!("{} {}", manifest["apiVersion"], manifest["kind"]),
            namespace: text(&metadata["namespace"]),
            name: text(metadata.get("name").unwrap_or(&metadata["generateName"])),
        }
    }

    /// Whether masking a part of this name gives the other.
    fn becomes(&self, masked: &Self) -> bool {
        mask::is_partly_masked(&self.namespace, &masked.namespace) && mask::is_partly_masked(&self.name, &masked.name)
    }
}

/// Returns the fields of a normalized manifest that come out otherwise with its secret inputs masked.
pub fn differences(real: &Value, masked: &Value) -> SecretFields {
    differences_at(real, masked, 0)
}

fn differences_at(real: &Value, masked: &Value, depth: usize) -> SecretFields {
    match (real, masked) {
        _ if real == masked => SecretFields::Nothing,
        _ if depth == MAX_DEPTH => SecretFields::Everything,
        (Value::Object(real), Value::Object(masked)) => map_differences(real, masked, depth),
        (Value::Array(real), Value::Array(masked)) if real.len() == masked.len() => {
            list_differences(real, masked, depth)
        }
        (Value::Object(_) | Value::Array(_), _) => SecretFields::Everything,
        _ => SecretFields::Values,
    }
}

fn map_differences(real: &Map<String, Value>, masked: &Map<String, Value>, depth: usize) -> SecretFields {
    let has_secret_keys = real.keys().any(|name| !masked.contains_key(name));
    let mut fields = BTreeMap::new();
    for (name, value) in real {
        let Some(masked_value) = masked.get(name) else { continue };
        let secret = differences_at(value, masked_value, depth + 1);
        if has_secret_keys || !secret.is_nothing() {
            fields.insert(name.clone(), secret);
        }
    }
    // A manifest is compared with the alias's value under the field's proper name.
    if let Some(secret) = fields.get(quirks::SERVICE_ACCOUNT_ALIAS).cloned() {
        fields.entry(quirks::SERVICE_ACCOUNT_NAME.to_owned()).or_default().add(secret);
    }
    if fields.is_empty() && !has_secret_keys {
        return SecretFields::Nothing;
    }
    SecretFields::Map(Box::new(SecretMap { fields, has_secret_keys }))
}

fn list_differences(real: &[Value], masked: &[Value], depth: usize) -> SecretFields {
    let mut list = SecretList::default();
    for (item, masked_item) in real.iter().zip(masked) {
        let secret = differences_at(item, masked_item, depth + 1);
        match item["name"].as_str() {
            _ if secret.is_nothing() => {}
            Some(name) if masked_item["name"] == name => list.named.entry(name.to_owned()).or_default().add(secret),
            _ => list.every.add(secret),
        }
    }
    if list == SecretList::default() { SecretFields::Nothing } else { SecretFields::List(Box::new(list)) }
}

#[cfg(test)]
mod tests;
