//! Reads the manifests in the ConfigMaps and Secrets of `resourcesFrom`. It yields all of them or none, since a missing
//! one would be pruned.

mod error;
mod gzip;
pub(super) mod parts;
pub mod release;
pub(super) mod revision;
pub mod source;
#[cfg(test)]
mod tests;
mod validate;

use flate2::read::MultiGzDecoder;
use serde_json::Value;

pub use self::{
    error::{MAX_BYTES, MAX_OBJECTS, SourceError},
    validate::{is_variable_name, validate_source},
};
use self::{
    release::{ReleaseHistory, ReleaseRecord},
    revision::PackedContent,
    source::StoredSource,
};
use super::{
    document::CompactDocument,
    read::{self, ParseBudget},
};
use crate::api::Spec;

/// The manifests of one entry of `resourcesFrom`. A series of packed parts counts as its first entry.
pub struct SourceDocuments {
    pub index: usize,
    pub documents: Vec<CompactDocument>,
}

/// Returns the manifests of the config's ConfigMaps and Secrets, and then those of its Helm releases. Remote sources
/// are left out.
///
/// `objects[i]` is the live ConfigMap or Secret of `spec.resources_from[i]`, or the list of a Helm release's records.
pub fn unpack(spec: &Spec, objects: &[Value]) -> Result<Vec<SourceDocuments>, SourceError> {
    for (index, source) in spec.resources_from.iter().enumerate() {
        validate_source(index, source)?;
    }
    let mut stored_sources = Vec::new();
    let mut indexes = Vec::new();
    for (index, source) in spec.resources_from.iter().enumerate() {
        if source.helm_release.is_none() && !source.is_remote() {
            stored_sources.push(StoredSource::from_spec(index, source, objects.get(index))?);
            indexes.push(index);
        }
    }
    if let Some(revision) = &spec.sources_revision
        && let Some(stale) = stored_sources.iter().find(|source| source.annotation(parts::REVISION) != Some(revision))
    {
        let cause = format!("{} is not of the revision in spec.sourcesRevision", stale.label);
        return Err(SourceError::HalfUpdated(cause));
    }

    let budget = ParseBudget::for_objects(MAX_OBJECTS);
    let mut reader = SourceReader { bytes_left: MAX_BYTES, budget, documents: Vec::new(), finished: Vec::new() };
    let packed = reader.read_stored_sources(spec, &stored_sources, &indexes)?;
    require_packed_content(spec, &stored_sources, &packed)?;
    for (index, source) in spec.resources_from.iter().enumerate() {
        if let Some(release) = &source.helm_release {
            let records = objects.get(index).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
            reader.read_release(&release.name, records)?;
            reader.finish(index);
        }
    }
    Ok(reader.finished)
}

/// Fails unless the parts hold what `pack` put into them. Only the spec says whether a source is a part, since whoever
/// can edit a part can also remove its annotations.
fn require_packed_content(spec: &Spec, sources: &[StoredSource], packed: &PackedContent) -> Result<(), SourceError> {
    let Some(revision) = spec.sources_revision.as_deref().filter(|text| revision::is_digest(text)) else {
        return Ok(());
    };
    let parts: Vec<_> = sources.iter().filter(|source| source.label.contains(parts::NAME_INFIX)).collect();
    if parts.is_empty() {
        return Ok(());
    }
    if let Some(unmarked) = parts.iter().find(|part| part.annotation(parts::FORMAT).is_none()) {
        return Err(SourceError::Altered(unmarked.label.clone()));
    }
    if !packed.matches(revision, spec) {
        let labels: Vec<_> = parts.iter().map(|part| part.label.as_str()).collect();
        return Err(SourceError::Altered(labels.join(" or ")));
    }
    Ok(())
}

/// Collects documents within the limits of one config.
struct SourceReader {
    bytes_left: usize,
    budget: ParseBudget,
    /// The documents of the source that is being read.
    documents: Vec<CompactDocument>,
    finished: Vec<SourceDocuments>,
}

impl SourceReader {
    fn finish(&mut self, index: usize) {
        self.finished.push(SourceDocuments { index, documents: std::mem::take(&mut self.documents) });
    }

    /// Returns what the parts among them hold. `indexes` are their positions in `resourcesFrom`.
    fn read_stored_sources(
        &mut self,
        spec: &Spec,
        sources: &[StoredSource],
        indexes: &[usize],
    ) -> Result<PackedContent, SourceError> {
        let mut packed = PackedContent::default();
        let mut remaining = sources.iter();
        while let Some(source) = remaining.next() {
            let first = sources.len() - remaining.len() - 1;
            if source.annotation(parts::FORMAT).is_some() {
                let stream = parts::join(source, &mut remaining)?;
                let substitute = |index: usize| &spec.resources_from[index].substitute;
                let mut series = indexes[first..sources.len() - remaining.len()].iter();
                if let Some(&other) = series.find(|index| substitute(**index) != substitute(indexes[first])) {
                    let why = format!("it continues {}, and so must have the same substitute", source.label);
                    return Err(SourceError::Invalid(other, why));
                }
                self.read_file(&stream, &source.label, source)?;
                if source.is_secret {
                    for document in &self.documents {
                        let too_deep = |_| SourceError::Damaged(source.label.clone(), "it is nested too deeply");
                        packed.secret_manifests.push(document.json.parse().map_err(too_deep)?);
                    }
                } else {
                    packed.public_stream.extend(stream);
                }
            } else {
                for key in source.keys() {
                    self.read_file(&source.bytes(key)?, &format!("{}, key {key}", source.label), source)?;
                }
            }
            if self.documents.is_empty() {
                return Err(SourceError::Empty(source.label.clone()));
            }
            self.finish(indexes[first]);
        }
        Ok(packed)
    }

    /// Reads a file of `source`, which is text or gzip. `name` is used in messages.
    fn read_file(&mut self, bytes: &[u8], name: &str, source: &StoredSource) -> Result<(), SourceError> {
        let decompressed;
        let text = if bytes.starts_with(&gzip::MAGIC) {
            decompressed = gzip::decompress(MultiGzDecoder::new(bytes), name, self.bytes_left)?;
            &decompressed
        } else {
            bytes
        };
        self.bytes_left = self.bytes_left.checked_sub(text.len()).ok_or_else(|| SourceError::TooLarge(name.into()))?;
        self.documents.extend(read::compact_documents(text, name, source.is_secret, &mut self.budget)?);
        Ok(())
    }

    fn read_release(&mut self, name: &str, records: &[Value]) -> Result<(), SourceError> {
        let history: ReleaseHistory = records.iter().filter_map(ReleaseRecord::from_object).collect();
        for document in history.deployed(name)?.documents(&mut self.bytes_left, &mut self.budget)? {
            self.documents.push(CompactDocument { from_secret: true, ..document.into() });
        }
        Ok(())
    }
}
