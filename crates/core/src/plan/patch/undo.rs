//! How to take a patch off again. The record is an annotation on the patched object, so it is written in the same
//! request as the patch and no crash can part the two.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flags;
use crate::{
    api::{Drift, names::UNDO_PREFIX},
    compare::{
        Secrecy,
        path::{Path, Segment},
        quirks,
    },
    model::{
        ConfigId, Owner,
        live::{annotate, annotation},
    },
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Undo {
    /// `namespace/name`.
    config: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) fields: Vec<Field>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) flags: Vec<flags::Former>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Field {
    pub path: String,
    /// Absent if the patch added the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Value>,
    /// The earlier value was a secret. It is not kept, so the patch's value stays.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stays: bool,
}

impl Undo {
    /// A config that comes back from a backup has a new UID, and the record of its former self.
    pub fn read(live: &Value, by: &Owner) -> Self {
        let text = annotation(live, &format!("{UNDO_PREFIX}{}", by.uid));
        let former = || Self::all(live).find(|(other, _)| other.id == by.id).map(|(_, undo)| undo);
        text.and_then(|text| serde_json::from_str(text).ok()).or_else(former).unwrap_or_default()
    }

    /// The records of all configs that patched the object.
    pub fn all(live: &Value) -> impl Iterator<Item = (Owner, Self)> {
        live["metadata"]["annotations"].as_object().into_iter().flatten().filter_map(|(name, text)| {
            let uid = name.strip_prefix(UNDO_PREFIX)?;
            let undo: Self = serde_json::from_str(text.as_str()?).ok()?;
            let (namespace, name) = undo.config.split_once('/')?;
            Some((Owner { id: ConfigId::new(namespace, name), uid: uid.into() }, undo))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.flags.is_empty()
    }

    /// An empty record removes the annotation.
    pub fn store(&self, object: &mut Value, by: &Owner) {
        let record = Self { config: by.id.to_string(), ..self.clone() };
        let text = serde_json::to_string(&record).ok().filter(|_| !self.is_empty());
        for (former, _) in Self::all(object).filter(|(other, _)| other.id == by.id).collect::<Vec<_>>() {
            annotate(object, &format!("{UNDO_PREFIX}{}", former.uid), None);
        }
        annotate(object, &format!("{UNDO_PREFIX}{}", by.uid), text);
    }

    pub fn has_same_places(&self, other: &Self) -> bool {
        let places = |undo: &Self| -> BTreeSet<_> {
            let fields = undo.fields.iter().map(|field| (String::new(), field.path.clone()));
            fields.chain(undo.flags.iter().map(|flag| (flag.container.clone(), flag.flag.clone()))).collect()
        };
        places(self) == places(other)
    }

    /// A field or flag that both records are about.
    pub fn overlap(&self, other: &Self) -> Option<String> {
        let paths = |undo: &Self| undo.fields.iter().filter_map(|field| field.path.parse().ok()).collect::<Vec<Path>>();
        let theirs = paths(other);
        let nested =
            |path: &Path| theirs.iter().any(|their| their.0.starts_with(&path.0) || path.0.starts_with(&their.0));
        let shared = |flag: &&flags::Former| {
            other.flags.iter().any(|f| (&f.container, &f.flag) == (&flag.container, &flag.flag))
        };
        let field = paths(self).into_iter().find(nested).map(|path| path.to_string());
        field.or_else(|| self.flags.iter().find(shared).map(|flag| flag.flag.clone()))
    }

    /// Where the two objects differ, among the places that this record is about.
    pub fn differences(&self, live: &Value, target: &Value, secrecy: Secrecy) -> Vec<Drift> {
        let list = |flag: &flags::Former| {
            let container = flags::find_container(live, &flag.container).ok()?;
            Some(Path([container.0, vec![Segment::field(&flag.list)]].concat()))
        };
        let fields = self.fields.iter().filter_map(|field| field.path.parse().ok());
        let places: BTreeSet<Path> = fields.chain(self.flags.iter().filter_map(list)).collect();
        let show = |path: &Path| Drift {
            path: secrecy.path(path),
            desired: path.find(target).map(|value| secrecy.value(value)),
            live: path.find(live).map(|value| secrecy.value(value)),
            manager: None,
        };
        places.iter().filter(|path| path.find(live) != path.find(target)).map(show).collect()
    }

    pub fn revert(&self, object: &mut Value) {
        for former in self.flags.iter().rev() {
            if let Some(container) =
                flags::find_container(object, &former.container).ok().and_then(|path| path.find_mut(object))
            {
                flags::restore(container, former);
            }
        }
        for field in self.fields.iter().rev().filter(|field| !field.stays) {
            if let Ok(path) = field.path.parse::<Path>() {
                put(object, &path.0, field.was.as_ref());
            }
        }
    }
}

/// Sets or removes the value at a path whose parent exists. A map or list that this leaves empty goes too.
fn put(parent: &mut Value, path: &[Segment], value: Option<&Value>) {
    let Some((segment, rest)) = path.split_first() else { return };
    if !rest.is_empty() {
        let Some(child) = segment.find_mut(parent) else { return };
        let is_empty = |value: &Value| {
            value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|map| map.is_empty())
        };
        let was_empty = is_empty(child);
        put(child, rest, value);
        if was_empty || !is_empty(child) || rest.len() > 1 {
            return;
        }
    }
    let value = value.filter(|_| rest.is_empty()).cloned();
    match (segment, parent) {
        (Segment::Field(name), Value::Object(fields)) => {
            if name == quirks::ACCOUNT {
                fields.remove(quirks::ACCOUNT_ALIAS);
            }
            fields.remove(name);
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        (_, Value::Array(items)) => {
            let place = segment.position(items).map_or(items.len()..items.len(), |index| index..index + 1);
            items.splice(place, value);
        }
        _ => {}
    }
}
