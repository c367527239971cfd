//! The manifests in the ConfigMaps and Secrets of `resourcesFrom`: all of them or none, since a missing one would be
//! pruned.

mod error;
pub(super) mod parts;
pub mod release;
mod source;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, io::Read};

use flate2::read::MultiGzDecoder;
use serde_json::Value;

pub use self::error::{MAX_BYTES, MAX_OBJECTS, SourceError};
use self::{
    release::{History, Record},
    source::Source,
};
use super::{
    document::Document,
    read::{self, Budget},
};
use crate::api::Spec;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// `objects[i]` is the live ConfigMap or Secret of `spec.resources_from[i]`, or the list of a Helm release's records.
/// The documents are not flattened yet.
pub fn unpack(spec: &Spec, objects: &[Value]) -> Result<Vec<Document>, SourceError> {
    let stored = spec.resources_from.iter().enumerate().filter(|(_, source)| source.helm_release.is_none());
    let sources = stored.map(|(index, source)| Source::new(index, source, objects));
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
    for (index, source) in spec.resources_from.iter().enumerate() {
        let Some(release) = &source.helm_release else { continue };
        if source.config_map.is_some() || source.secret.is_some() {
            return Err(SourceError::Malformed(index));
        }
        let records = objects.get(index).and_then(Value::as_array).into_iter().flatten();
        let history: History = records.filter_map(Record::of).collect();
        let documents = history.deployed(&release.name)?.documents(&mut reader.bytes_left, &mut reader.budget)?;
        reader.documents.extend(documents.into_iter().map(|document| Document { from_secret: true, ..document }));
    }
    Ok(reader.documents)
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
