//! One ConfigMap or Secret that `resourcesFrom` names.

use std::{borrow::Cow, collections::BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::error::SourceError;
use crate::api;

pub struct Source<'a> {
    /// Such as `ConfigMap web`.
    pub label: String,
    pub secret: bool,
    key: Option<&'a str>,
    object: &'a Value,
}

impl<'a> Source<'a> {
    pub fn new(index: usize, source: &'a api::Source, objects: &'a [Value]) -> Result<Self, SourceError> {
        let (kind, reference) = match (&source.config_map, &source.secret) {
            (Some(reference), None) => ("ConfigMap", reference),
            (None, Some(reference)) => ("Secret", reference),
            _ => return Err(SourceError::Malformed(index)),
        };
        Self::of(kind, &reference.name, reference.key.as_deref(), objects.get(index))
    }

    pub fn of(kind: &str, name: &str, key: Option<&'a str>, object: Option<&'a Value>) -> Result<Self, SourceError> {
        let label = format!("{kind} {name}");
        let Some(object) = object.filter(|object| object.is_object()) else {
            return Err(SourceError::Missing(label));
        };
        Ok(Self { label, secret: kind == "Secret", key, object })
    }

    pub fn annotation(&self, name: &str) -> Option<&'a str> {
        self.object.pointer("/metadata/annotations")?.get(name)?.as_str()
    }

    pub fn keys(&self) -> BTreeSet<&'a str> {
        if let Some(key) = self.key {
            return BTreeSet::from([key]);
        }
        let maps = ["data", "binaryData"].into_iter().filter_map(|field| self.object.get(field)?.as_object());
        maps.flat_map(|map| map.keys().map(String::as_str)).collect()
    }

    pub fn bytes(&self, key: &str) -> Result<Cow<'a, [u8]>, SourceError> {
        let entry = |field| self.object.get(field)?.get(key)?.as_str();
        match (entry("data"), entry("binaryData")) {
            (Some(text), _) if !self.secret => Ok(text.as_bytes().into()),
            (Some(encoded), _) | (_, Some(encoded)) => BASE64_STANDARD
                .decode(encoded)
                .map(Cow::Owned)
                .map_err(|_| SourceError::Damaged(self.label.clone(), "it is not valid base64")),
            (None, None) => Err(SourceError::MissingKey(self.label.clone(), key.to_owned())),
        }
    }
}
