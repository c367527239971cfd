//! One render of one remote source, as documents.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::chart::RenderedChart;
use crate::{
    api::ObservedSource,
    manifest::{
        CompactDocument, Document, KnownTexts,
        prepare::{ManifestIdentity, resembles_a_manifest},
        read::{self, ParseBudget},
        secret_fields,
        sources::{MAX_BYTES, MAX_OBJECTS, SourceError},
    },
    model::{Error, LastConfirmed, ObjectKey, Stall, chart::ChartState, provenance::RequiredRead},
};

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// How far all the remote sources of one config are rendered.
pub enum Renders {
    UnderWay,
    Failed(Error),
    /// There is one for each remote source, in the order of the spec.
    Done(Vec<Render>),
}

#[derive(Clone)]
pub struct Render {
    pub source: Arc<RenderedSource>,
    pub last_confirmed: LastConfirmed,
}

#[derive(Clone)]
pub struct RenderedSource {
    /// Tells this render from every other in the process.
    pub id: u64,
    /// The remote, and the revision of it that was rendered.
    pub observed: ObservedSource,
    /// The other remotes that the render has read, such as a repository of values or a remote base.
    pub further: Vec<ObservedSource>,
    pub documents: Vec<CompactDocument>,
    /// The names of the generated fields of each document that has any, by its position.
    pub generated_fields: BTreeMap<usize, String>,
    pub chart: Option<Arc<ChartState>>,
    /// What the chart has read of the cluster.
    pub reads: Vec<RequiredRead>,
}

/// Manifests as text, as the renderer gives them.
pub struct RenderedFile {
    pub name: String,
    pub text: String,
    pub is_secret: bool,
    /// It was only found in a folder, so it is left out unless it resembles a manifest.
    pub is_optional: bool,
}

impl RenderedSource {
    /// `documents` are those that no template has made.
    pub fn new(
        observed: ObservedSource,
        documents: Vec<CompactDocument>,
        chart: Option<RenderedChart>,
    ) -> Result<Self, Error> {
        let source = Self::possibly_empty(observed, documents, chart);
        if source.documents.is_empty() {
            let cause = SourceError::Empty("what it renders to".to_owned());
            return Err(Error::new(Stall::InvalidSource, cause.to_string()));
        }
        Ok(source)
    }

    pub fn possibly_empty(
        observed: ObservedSource,
        mut documents: Vec<CompactDocument>,
        chart: Option<RenderedChart>,
    ) -> Self {
        let mut generated_fields = BTreeMap::new();
        let mut state = None;
        if let Some(chart) = chart {
            let in_documents = |(position, names): &(usize, String)| (documents.len() + position, names.clone());
            generated_fields = chart.state.generated_fields.iter().map(in_documents).collect();
            documents.extend(chart.manifests);
            state = Some(chart.state);
        }
        documents.shrink_to_fit();
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            observed,
            further: Vec::new(),
            documents,
            generated_fields,
            chart: state,
            reads: Vec::new(),
        }
    }

    /// Returns the same documents as the render of other revisions.
    pub fn at_revisions(&self, observed: ObservedSource, further: Vec<ObservedSource>) -> Self {
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), observed, further, ..self.clone() }
    }

    /// Returns the names of the generated fields of each object that has any. `namespace` is for those that name none.
    pub fn generated_fields_by_key(&self, namespace: &str) -> impl Iterator<Item = (ObjectKey, String)> {
        self.generated_fields.iter().filter_map(move |(position, fields)| {
            // A document that is no manifest makes the loader refuse the content.
            let manifest = Document::from(self.documents.get(*position)?.clone()).value;
            let ManifestIdentity { api_version, kind, namespace: own, name } =
                ManifestIdentity::from_manifest(&manifest).ok()?;
            Some((ObjectKey::new(&api_version, &kind, own.as_deref().unwrap_or(namespace), &name), fields.clone()))
        })
    }
}

/// Returns the manifests in the files. `masked_files` are the secret files as they come out with the secret inputs masked.
pub fn parse_files(
    files: Vec<RenderedFile>,
    masked_files: Option<Vec<RenderedFile>>,
    known: &KnownTexts,
) -> Result<Vec<CompactDocument>, SourceError> {
    let mut documents = Vec::new();
    let mut budget = ParseBudget::for_objects(MAX_OBJECTS);
    let mut bytes_left = MAX_BYTES;
    for file in files {
        bytes_left = bytes_left.checked_sub(file.text.len()).ok_or_else(|| SourceError::TooLarge(file.name.clone()))?;
        let mut found = read::compact_documents(file.text.as_bytes(), &file.name, file.is_secret, &mut budget)?;
        found.iter_mut().for_each(|document| known.share(&mut document.json));
        // One that can't be parsed may be a manifest, and must not be left out.
        let may_be_manifest =
            |document: &CompactDocument| document.json.parse().map_or(true, |json| resembles_a_manifest(&json));
        if !file.is_optional || found.iter().any(may_be_manifest) {
            documents.extend(found);
        }
    }
    if let Some(files) = masked_files {
        secret_fields::narrow(&mut documents, &parse_masked_files(files));
    }
    Ok(documents)
}

/// Masking may have broken a file. Its objects then have no counterparts, and stay secret as a whole.
fn parse_masked_files(files: Vec<RenderedFile>) -> Vec<CompactDocument> {
    let mut budget = ParseBudget::for_objects(MAX_OBJECTS);
    let parse = |file: RenderedFile| read::compact_documents(file.text.as_bytes(), &file.name, true, &mut budget).ok();
    files.into_iter().filter_map(parse).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_render_with_only_comments_or_other_files_is_empty() {
        for text in ["# nothing\n---\n", "replicas: 3"] {
            let file = RenderedFile { name: "f".into(), text: text.into(), is_secret: false, is_optional: true };
            let documents = parse_files(vec![file], None, &KnownTexts::default()).unwrap();
            let source = RenderedSource::new(ObservedSource::stored("Git", "c", ""), documents, None);
            assert!(source.is_err_and(|error| error.is(Stall::InvalidSource)), "{text}");
        }
    }
}
