//! One render of one remote source, as documents.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use serde_json::Value;

use crate::{
    api::ObservedSource,
    compare::quirks,
    manifest::{
        CompactDocument, Document,
        generated::{self, GeneratedField},
        prepare::resembles_a_manifest,
        read::{self, ParseBudget},
        secret_fields,
        sources::{MAX_BYTES, MAX_OBJECTS, SourceError},
    },
    model::{Error, LastConfirmed},
};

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

pub struct RenderedSource {
    /// Tells this render from every other in the process.
    pub id: u64,
    /// The remote, and the revision of it that was rendered.
    pub observed: ObservedSource,
    pub documents: Vec<CompactDocument>,
    /// The fields that differ between two renders of a chart, by the index of their document.
    pub generated: BTreeMap<usize, GeneratedFields>,
}

pub struct GeneratedFields {
    pub fields: Vec<GeneratedField>,
    /// How the object's name begins, if the name is one of the fields.
    pub name_stem: Option<String>,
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
    /// `second_render` is another render of the same inputs, if that differs from the first. `masked_files` are the
    /// secret files as they come out with the secret inputs masked.
    pub fn parse(
        observed: ObservedSource,
        files: Vec<RenderedFile>,
        second_render: Option<Vec<RenderedFile>>,
        masked_files: Option<Vec<RenderedFile>>,
    ) -> Result<Self, SourceError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut documents = parse_files(files)?;
        if let Some(files) = masked_files {
            secret_fields::narrow(&mut documents, &parse_masked_files(files));
        }
        let generated = match second_render {
            Some(files) => find_generated(&mut documents, parse_files(files)?),
            None => BTreeMap::new(),
        };
        Ok(Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), observed, documents, generated })
    }
}

fn parse_files(files: Vec<RenderedFile>) -> Result<Vec<CompactDocument>, SourceError> {
    let mut documents = Vec::new();
    let mut budget = ParseBudget::for_objects(MAX_OBJECTS);
    let mut bytes_left = MAX_BYTES;
    for file in files {
        bytes_left = bytes_left.checked_sub(file.text.len()).ok_or_else(|| SourceError::TooLarge(file.name.clone()))?;
        let found = read::compact_documents(file.text.as_bytes(), &file.name, file.is_secret, &mut budget)?;
        // One that can't be parsed may be a manifest, and must not be left out.
        let may_be_manifest =
            |document: &CompactDocument| document.json.parse().map_or(true, |json| resembles_a_manifest(&json));
        if !file.is_optional || found.iter().any(may_be_manifest) {
            documents.extend(found);
        }
    }
    documents.shrink_to_fit();
    if documents.is_empty() { Err(SourceError::Empty("what it renders to".to_owned())) } else { Ok(documents) }
}

/// Masking may have broken a file. Its objects then have no counterparts, and stay secret as a whole.
fn parse_masked_files(files: Vec<RenderedFile>) -> Vec<CompactDocument> {
    let mut budget = ParseBudget::for_objects(MAX_OBJECTS);
    let parse = |file: RenderedFile| read::compact_documents(file.text.as_bytes(), &file.name, true, &mut budget).ok();
    files.into_iter().filter_map(parse).flatten().collect()
}

#[derive(PartialEq, Eq, Hash)]
struct DocumentName {
    kind: String,
    namespace: String,
    name: String,
}

fn normalized(compact: &CompactDocument) -> Document {
    let mut document = Document::from(compact.clone());
    // The plan reports what is wrong with a manifest that can't be normalized.
    let _ = quirks::normalize(&mut document.value);
    document
}

fn name_of(compact: &CompactDocument) -> DocumentName {
    let value = normalized(compact).value;
    let [kind, namespace, name] =
        [&value["kind"], &value["metadata"]["namespace"], &value["metadata"]["name"]].map(Value::to_string);
    DocumentName { kind, namespace, name }
}

/// Compares each document with its counterpart in the second render: the one that names the same object or, failing that,
/// comes in the same order within its kind.
fn find_generated(
    documents: &mut [CompactDocument],
    second_render: Vec<CompactDocument>,
) -> BTreeMap<usize, GeneratedFields> {
    let names: Vec<_> = documents.iter().map(name_of).collect();
    let known_names: HashSet<_> = names.iter().collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    let mut renamed_by_kind = HashMap::<_, Vec<_>>::new();
    for other in second_render.into_iter().rev() {
        let name = name_of(&other);
        if known_names.contains(&name) {
            by_name.entry(name).or_default().push(other);
        } else {
            renamed_by_kind.entry(name.kind).or_default().push(other);
        }
    }

    let mut found = BTreeMap::new();
    for (index, (document, name)) in documents.iter_mut().zip(&names).enumerate() {
        let counterpart = by_name.get_mut(name).or(renamed_by_kind.get_mut(&name.kind)).and_then(Vec::pop);
        let Some(counterpart) = counterpart.filter(|other| other.json != document.json) else { continue };
        let first = normalized(document);
        let second = normalized(&counterpart);
        let fields = generated::find_fields(&first.value, &second.value);
        let [first_name, second_name] =
            [&first, &second].map(|document| document.value["metadata"]["name"].as_str().unwrap_or_default());
        let has_generated_name = fields.iter().any(GeneratedField::is_name);
        let name_stem = has_generated_name.then(|| generated::common_name_prefix(first_name, second_name).to_owned());
        if !fields.is_empty() {
            found.insert(index, GeneratedFields { fields, name_stem });
        }
        *document = first.into();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(text: &str, again: &str) -> Result<RenderedSource, SourceError> {
        let files = |text: &str| {
            vec![RenderedFile { name: "f".into(), text: text.into(), is_secret: false, is_optional: true }]
        };
        RenderedSource::parse(ObservedSource::stored("Chart", "c", ""), files(text), Some(files(again)), None)
    }

    #[test]
    fn a_random_value_and_a_random_name_are_found_and_nothing_else() {
        let render = |random: &str| {
            format!(
                "kind: Job\nmetadata: {{name: fixed}}\n---\nkind: Job\nmetadata: {{name: run-{random}}}\n---\n\
                 apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {{user: u, password: {random}}}"
            )
        };
        let found = output(&render("xa"), &render("xb")).unwrap().generated;
        let reported: Vec<_> =
            found.iter().map(|(at, it)| (*at, it.fields[0].to_string(), it.name_stem.as_deref())).collect();
        assert_eq!(reported, [(1, ".metadata.name".into(), Some("run-")), (2, ".data.password".into(), None)]);
    }

    #[test]
    fn a_render_with_only_comments_or_other_files_is_empty() {
        for text in ["# nothing\n---\n", "replicas: 3"] {
            assert!(matches!(output(text, text), Err(SourceError::Empty(_))), "{text}");
        }
    }
}
