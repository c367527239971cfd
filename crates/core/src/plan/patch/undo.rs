//! How to take a patch off again. The record is an annotation on the patched object, so it is written in the same
//! request as the patch, and no crash can leave one without the other. The earlier values of a Secret are never in the
//! annotation; see [`undo_secret`](super::undo_secret).

use std::{borrow::Cow, collections::BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flags::{self, FlagUndo};
use crate::{
    api::{Drift, names::UNDO_PREFIX},
    compare::{
        Redaction, Secrecy, SecretFields, ShownField,
        path::{Path, Segment},
        quirks,
    },
    model::{
        ConfigId, Error, Owner, Stall,
        live::{annotate, annotation},
    },
};

/// The fields and flags that one config has changed in one object, with their earlier values. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Undo {
    /// The config, as `namespace/name`.
    config: String,
    /// The cluster that holds the config, if that is another one.
    #[serde(skip_serializing_if = "Option::is_none")]
    home: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) fields: Vec<FieldUndo>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) flags: Vec<FlagUndo>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct FieldUndo {
    pub path: String,
    /// It is absent if the patch added the field.
    #[serde(rename = "was", skip_serializing_if = "Option::is_none")]
    pub earlier_value: Option<Value>,
    /// The earlier value was a secret, so the annotation does not hold it. Unless it is saved elsewhere, the patch's value
    /// stays after an undo.
    #[serde(rename = "stays", skip_serializing_if = "std::ops::Not::not")]
    pub was_secret: bool,
    /// The key under which the undo Secret holds the earlier value.
    #[serde(rename = "saved", skip_serializing_if = "Option::is_none")]
    pub saved_as: Option<String>,
}

impl FieldUndo {
    /// Returns `None` only for a record that was edited by hand. Such a path names no field.
    pub fn parsed_path(&self) -> Option<Path> {
        self.path.parse().ok()
    }

    /// Returns whether the other field is this one, or is nested in it.
    pub fn contains(&self, other: &Self) -> bool {
        let (Some(outer), Some(inner)) = (self.parsed_path(), other.parsed_path()) else { return false };
        inner.0.starts_with(&outer.0)
    }
}

impl Undo {
    /// Reads the config's record from the object. The result is empty if there is none. A record that does not decode is an
    /// error, since going on without it would lose the earlier values.
    pub fn read(live: &Value, config: &Owner) -> Result<Self, Error> {
        let name = annotation_name(config);
        if let Some(text) = annotation(live, &name) {
            // The parser's message is left out, because it may quote an earlier value.
            return serde_json::from_str(text).map_err(|_| {
                let message = format!(
                    "its undo record, the annotation {name}, does not decode. Repair the annotation, or remove it to give \
                     up the values that the patch replaced"
                );
                Error::new(Stall::Conflict, message)
            });
        }
        // A config that is restored from a backup has a new UID, and its record is still under the old one.
        Ok(Self::read_all(live).find(|(owner, _)| owner.has_name_of(config)).map(|(_, undo)| undo).unwrap_or_default())
    }

    /// Reads the records of all configs that have patched the object, and skips those that do not decode.
    pub fn read_all(live: &Value) -> impl Iterator<Item = (Owner, Self)> {
        live["metadata"]["annotations"].as_object().into_iter().flatten().filter_map(|(name, text)| {
            let uid = name.strip_prefix(UNDO_PREFIX)?;
            let undo: Self = serde_json::from_str(text.as_str()?).ok()?;
            let (namespace, name) = undo.config.split_once('/')?;
            Some((
                Owner {
                    id: ConfigId::new(namespace, name),
                    uid: uid.into(),
                    home: undo.home.as_deref().map(Into::into),
                },
                undo,
            ))
        })
    }

    /// Returns whether there is nothing to undo.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.flags.is_empty()
    }

    /// Puts the record on the object, in place of any that the config has there under any UID. An empty record only
    /// removes those.
    pub fn store(&self, object: &mut Value, config: &Owner) {
        let owners = Self::read_all(object).map(|(owner, _)| owner);
        let same_config: Vec<_> = owners.filter(|owner| owner.has_name_of(config)).collect();
        for owner in &same_config {
            annotate(object, &annotation_name(owner), None);
        }
        let mut record =
            Self { config: config.id.to_string(), home: config.home.as_deref().map(str::to_owned), ..self.clone() };
        for field in record.fields.iter_mut().filter(|field| field.was_secret) {
            field.earlier_value = None;
        }
        // The record has only maps with string keys, so it always serializes.
        let text = if self.is_empty() { None } else { serde_json::to_string(&record).ok() };
        annotate(object, &annotation_name(config), text);
    }

    /// Returns whether both records are about the same fields and flags, whatever their values.
    pub fn has_same_paths(&self, other: &Self) -> bool {
        fn fields(undo: &Undo) -> BTreeSet<&String> {
            undo.fields.iter().map(|field| &field.path).collect()
        }
        fn flags(undo: &Undo) -> BTreeSet<(&String, &String)> {
            undo.flags.iter().map(|flag| (&flag.container, &flag.flag)).collect()
        }
        fields(self) == fields(other) && flags(self) == flags(other)
    }

    /// Returns the name of a field or flag that both records are about, if there is one.
    pub fn overlap(&self, other: &Self) -> Option<String> {
        let other_paths: Vec<_> = other.field_paths().collect();
        for path in self.field_paths() {
            if other_paths.iter().any(|other| other.0.starts_with(&path.0) || path.0.starts_with(&other.0)) {
                return Some(path.to_string());
            }
        }
        let shared = self.flags.iter().find(|flag| other.flags.iter().any(|other| other.is_same_flag(flag)))?;
        Some(shared.flag.clone())
    }

    /// Returns where the two objects differ, among the fields and flags that this record is about.
    pub fn differences(&self, live: &Value, target: &Value, secrecy: Secrecy) -> Vec<Drift> {
        let mut paths: BTreeSet<Path> = self.field_paths().collect();
        for flag in &self.flags {
            // A container that is gone has no flags to differ in.
            if let Ok(mut path) = flags::find_container(live, &flag.container) {
                path.0.push(Segment::field(&flag.list));
                paths.insert(path);
            }
        }
        let live_fields = Cow::Owned(SecretFields::of_live(live));
        let redaction = Redaction { manifest: target, live, live_fields, ..secrecy.into() };
        let mut redactor = redaction.redactor();
        let to_drift = |path: &Path| {
            let ShownField { path, desired, live } = redactor.show(path, path.find(target), path.find(live));
            Drift { path, desired, live, manager: None }
        };
        paths.iter().filter(|path| path.find(live) != path.find(target)).map(to_drift).collect()
    }

    /// Puts the earlier values back into the object, the last change first.
    pub fn revert(&self, object: &mut Value) {
        for flag in self.flags.iter().rev() {
            if let Ok(path) = flags::find_container(object, &flag.container)
                && let Some(container) = path.find_mut(object)
            {
                flags::restore(container, flag);
            }
        }
        for field in self.fields.iter().rev().filter(|field| !field.was_secret || field.earlier_value.is_some()) {
            if let Some(path) = field.parsed_path() {
                set_at_path(object, &path.0, field.earlier_value.as_ref());
            }
        }
    }

    fn field_paths(&self) -> impl Iterator<Item = Path> {
        self.fields.iter().filter_map(FieldUndo::parsed_path)
    }
}

fn annotation_name(config: &Owner) -> String {
    format!("{UNDO_PREFIX}{}", config.uid)
}

/// Sets or removes the value at a path whose parent exists. If that leaves the parent empty, the parent is removed too.
fn set_at_path(object: &mut Value, path: &[Segment], value: Option<&Value>) {
    let Some((segment, rest)) = path.split_first() else { return };
    if rest.is_empty() {
        set_child(object, segment, value.cloned());
        return;
    }
    let Some(child) = segment.find_mut(object) else { return };
    let was_empty = is_empty_collection(child);
    set_at_path(child, rest, value);
    let is_parent_of_value = rest.len() == 1;
    if is_parent_of_value && !was_empty && is_empty_collection(child) {
        set_child(object, segment, None);
    }
}

fn set_child(parent: &mut Value, segment: &Segment, value: Option<Value>) {
    match (segment, parent) {
        (Segment::Field(name), Value::Object(fields)) => {
            if name == quirks::SERVICE_ACCOUNT_NAME {
                fields.remove(quirks::SERVICE_ACCOUNT_ALIAS);
            }
            fields.remove(name);
            if let Some(value) = value {
                fields.insert(name.clone(), value);
            }
        }
        (_, Value::Array(items)) => {
            let replaced = match segment.position(items) {
                Some(index) => index..index + 1,
                None => items.len()..items.len(),
            };
            items.splice(replaced, value);
        }
        _ => {}
    }
}

fn is_empty_collection(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|map| map.is_empty())
}
