//! One ConfigMap or Secret of `resourcesFrom`.

use std::{borrow::Cow, collections::BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::error::SourceError;
use crate::api;

pub(super) struct Source<'a> {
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
        let label = format!("{kind} {}", reference.name);
        let Some(object) = objects.get(index).filter(|object| object.is_object()) else {
            return Err(SourceError::Missing(label));
        };
        Ok(Self { label, secret: source.secret.is_some(), key: reference.key.as_deref(), object })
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
