//! The manifests in the ConfigMaps and Secrets of `resourcesFrom`: all of them or none, since a missing one would be
//! pruned.

pub(super) mod parts;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, collections::BTreeSet, io::Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::{
    Document,
    read::{self, Budget, ReadError},
};
use crate::api::{self, Spec};

/// The most objects that a config may have, after flattening.
pub const MAX_OBJECTS: usize = 3000;
/// The most text that a config's sources may unpack to, together.
pub const MAX_BYTES: usize = 64 << 20;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Each names its source, and none quotes from it.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("resourcesFrom[{0}] must have exactly one of configMap and secret")]
    Malformed(usize),
    #[error("{0} was not found")]
    Missing(String),
    #[error("{0} has no key {1:?}")]
    MissingKey(String, String),
    #[error("{0} holds no manifests")]
    Empty(String),
    #[error("{0} is damaged: {1}")]
    Damaged(String, &'static str),
    #[error("{0} takes the sources past the limit of {limit} MiB unpacked", limit = MAX_BYTES >> 20)]
    TooLarge(String),
    #[error("{0} was packed in a format that this version does not know; upgrade the operator")]
    Format(String),
    #[error("the sources are half updated: {0}; apply the whole output of `desiredconfig pack`")]
    HalfUpdated(String),
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl SourceError {
    /// This is normal for a moment, while a new revision is being applied object by object.
    pub fn is_half_updated(&self) -> bool {
        matches!(self, Self::HalfUpdated(_))
    }
}

/// `objects[i]` is the live ConfigMap or Secret of `spec.resources_from[i]`. The documents are not flattened yet.
pub fn unpack(spec: &Spec, objects: &[Value]) -> Result<Vec<Document>, SourceError> {
    let sources = spec.resources_from.iter().enumerate().map(|(index, source)| Source::new(index, source, objects));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    if let Some(revision) = &spec.sources_revision
        && let Some(stale) = sources.iter().find(|source| source.annotation(parts::REVISION) != Some(revision))
    {
        return Err(SourceError::HalfUpdated(format!(
            "{} is not of the revision in spec.sourcesRevision",
            stale.label
        )));
    }

    let mut reader = Reader { bytes_left: MAX_BYTES, budget: Budget::for_objects(MAX_OBJECTS), documents: Vec::new() };
    let mut rest = sources.iter();
    while let Some(source) = rest.next() {
        let before = reader.documents.len();
        if source.annotation(parts::FORMAT).is_some() {
            reader.read(&parts::join(source, &mut rest)?, &source.label, source.secret)?;
        } else {
            for key in source.keys() {
                reader.read(&source.bytes(key)?, &format!("{}, key {key}", source.label), source.secret)?;
            }
        }
        if reader.documents.len() == before {
            return Err(SourceError::Empty(source.label.clone()));
        }
    }
    Ok(reader.documents)
}

struct Source<'a> {
    /// Such as `ConfigMap web`.
    label: String,
    secret: bool,
    key: Option<&'a str>,
    object: &'a Value,
}

impl<'a> Source<'a> {
    fn new(index: usize, source: &'a api::Source, objects: &'a [Value]) -> Result<Self, SourceError> {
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

    fn annotation(&self, name: &str) -> Option<&'a str> {
        self.object.pointer("/metadata/annotations")?.get(name)?.as_str()
    }

    fn keys(&self) -> BTreeSet<&'a str> {
        if let Some(key) = self.key {
            return BTreeSet::from([key]);
        }
        let maps = ["data", "binaryData"].into_iter().filter_map(|field| self.object.get(field)?.as_object());
        maps.flat_map(|map| map.keys().map(String::as_str)).collect()
    }

    fn bytes(&self, key: &str) -> Result<Cow<'a, [u8]>, SourceError> {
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

/// Collects documents within the limits of one config.
struct Reader {
    bytes_left: usize,
    budget: Budget,
    documents: Vec<Document>,
}

impl Reader {
    fn read(&mut self, bytes: &[u8], name: &str, from_secret: bool) -> Result<(), SourceError> {
        let mut text = Cow::Borrowed(bytes);
        if bytes.starts_with(&GZIP_MAGIC) {
            let mut unpacked = Vec::new();
            MultiGzDecoder::new(bytes)
                .take(self.bytes_left as u64 + 1)
                .read_to_end(&mut unpacked)
                .map_err(|_| SourceError::Damaged(name.to_owned(), "its gzip data is cut short or corrupt"))?;
            text = unpacked.into();
        }
        self.bytes_left = self.bytes_left.checked_sub(text.len()).ok_or_else(|| SourceError::TooLarge(name.into()))?;
        let documents = read::documents_within(&text, name, &mut self.budget)?;
        self.documents.extend(documents.into_iter().map(|document| Document { from_secret, ..document }));
        Ok(())
    }
}
