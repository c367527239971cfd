//! The manifests in the ConfigMaps and Secrets of `resourcesFrom`: all of them or none, since a missing one would be
//! pruned.

mod error;
pub(super) mod parts;
pub mod release;
pub mod source;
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
    document::Compact,
    read::{self, Budget},
};
use crate::api::{self, Spec};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// `objects[i]` is the live ConfigMap or Secret of `spec.resources_from[i]`, or the list of a Helm release's records.
/// Remote sources are left out.
pub fn unpack(spec: &Spec, objects: &[Value]) -> Result<Vec<Compact>, SourceError> {
    spec.resources_from.iter().enumerate().try_for_each(|(index, source)| check(index, source))?;
    let stored = spec.resources_from.iter().enumerate();
    let stored = stored.filter(|(_, source)| source.helm_release.is_none() && !source.is_remote());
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
        let records = objects.get(index).and_then(Value::as_array).into_iter().flatten();
        let history: History = records.filter_map(Record::of).collect();
        let documents = history.deployed(&release.name)?.documents(&mut reader.bytes_left, &mut reader.budget)?;
        reader.documents.extend(documents.into_iter().map(|document| Compact { from_secret: true, ..document.into() }));
    }
    Ok(reader.documents)
}

/// The CRD checks part of this, but a config may be older than its CRD or come from a file.
pub fn check(index: usize, source: &api::Source) -> Result<(), SourceError> {
    let stored = [source.config_map.is_some(), source.secret.is_some(), source.helm_release.is_some()];
    let remote = [source.git.is_some(), source.oci.is_some(), source.url.is_some(), source.chart.is_some()];
    let has_options =
        source.path.is_some() || source.interval.is_some() || source.helm.is_some() || source.inputs().next().is_some();
    match stored.into_iter().chain(remote).filter(|is_set| *is_set).count() {
        1 if has_options && !source.is_remote() => Err(SourceError::NotRemote(index)),
        1 => Ok(()),
        _ => Err(SourceError::Malformed(index)),
    }
}

/// Collects documents within the limits of one config.
struct Reader {
    bytes_left: usize,
    budget: Budget,
    documents: Vec<Compact>,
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
        self.documents.extend(read::compact(&text, name, from_secret, &mut self.budget)?);
        Ok(())
    }
}
