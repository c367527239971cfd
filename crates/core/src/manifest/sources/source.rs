//! One ConfigMap or Secret that `resourcesFrom` names.

use std::{borrow::Cow, collections::BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::error::SourceError;
use crate::{api, model::inputs::InputRef};

/// A live ConfigMap or Secret, or one key of it.
pub struct StoredSource<'a> {
    /// Its name in messages, such as `ConfigMap web`.
    pub label: String,
    pub is_secret: bool,
    /// The only key to read. Without it, all keys are read.
    key: Option<&'a str>,
    object: &'a Value,
}

impl<'a> StoredSource<'a> {
    /// Pairs entry `index` of `resourcesFrom` with its live object.
    pub(super) fn from_spec(
        index: usize,
        source: &'a api::Source,
        object: Option<&'a Value>,
    ) -> Result<Self, SourceError> {
        let reference = source.config_map.as_ref().or(source.secret.as_ref());
        let (input, reference) = InputRef::of_manifests(source).zip(reference).ok_or(SourceError::Malformed(index))?;
        Self::of_input(&input, reference.key.as_deref(), object)
    }

    /// Fails if the object does not exist.
    pub fn of_input(input: &InputRef, key: Option<&'a str>, object: Option<&'a Value>) -> Result<Self, SourceError> {
        Self::new(input.kind.name(), &input.qualified_name(), key, object)
    }

    /// Fails if the object does not exist.
    pub fn new(kind: &str, name: &str, key: Option<&'a str>, object: Option<&'a Value>) -> Result<Self, SourceError> {
        let label = format!("{kind} {name}");
        let Some(object) = object.filter(|object| object.is_object()) else {
            return Err(SourceError::Missing(label));
        };
        Ok(Self { label, is_secret: kind == "Secret", key, object })
    }

    pub fn annotation(&self, name: &str) -> Option<&'a str> {
        self.object.pointer("/metadata/annotations")?.get(name)?.as_str()
    }

    /// Returns the keys to read, in order.
    pub fn keys(&self) -> BTreeSet<&'a str> {
        if let Some(key) = self.key {
            return BTreeSet::from([key]);
        }
        let maps = ["data", "binaryData"].into_iter().filter_map(|field| self.object.get(field)?.as_object());
        maps.flat_map(|map| map.keys().map(String::as_str)).collect()
    }

    /// Returns the decoded value of a key that must exist.
    pub fn bytes(&self, key: &str) -> Result<Cow<'a, [u8]>, SourceError> {
        self.optional_bytes(key)?.ok_or_else(|| SourceError::MissingKey(self.label.clone(), key.to_owned()))
    }

    /// Returns the decoded value of a key, or `None` if there is no such key.
    pub(super) fn optional_bytes(&self, key: &str) -> Result<Option<Cow<'a, [u8]>>, SourceError> {
        let value_in = |field| self.object.get(field)?.get(key)?.as_str();
        let encoded = match (value_in("data"), value_in("binaryData")) {
            (Some(text), _) if !self.is_secret => return Ok(Some(text.as_bytes().into())),
            (Some(encoded), _) | (_, Some(encoded)) => encoded,
            (None, None) => return Ok(None),
        };
        match BASE64_STANDARD.decode(encoded) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(_) => Err(SourceError::Damaged(self.label.clone(), "it is not valid base64")),
        }
    }
}
