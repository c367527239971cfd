//! Packs manifests into a DesiredConfig and the parts that it loads. `sources::parts` describes the stored format.

#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    io::{self, Write},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Map, Value, json};

use super::{
    document::Document,
    hook::{Hook, may_share_a_name},
    prepare::have_equal_content,
    sources::{
        MAX_BYTES, MAX_OBJECTS, parts,
        revision::{PackedContent, digest, holds_secret},
    },
};
use crate::api::names;

/// The size of a part. Client-side `kubectl apply` copies an object into an annotation, and annotations may take 256
/// KiB together. In base64 a part is 240 KiB.
const PART_BYTES: usize = 180 << 10;
/// The largest config, for the same reason. It leaves room for what a kustomization adds.
const CONFIG_BYTES: usize = 224 << 10;
/// Every object that `pack` prints has this label, so that they can be selected together.
const LABEL: &str = "desiredconfig.dev/pack";
const MAX_LABEL_VALUE: usize = 63;

/// The fields of the spec that `pack` writes.
pub const PACKED_SPEC_FIELDS: [&str; 3] = ["resources", "resourcesFrom", "sourcesRevision"];

/// The config to make.
pub struct PackTarget {
    pub name: String,
    /// Without a namespace, whatever applies the output chooses one.
    pub namespace: Option<String>,
    /// The fields of the spec other than those that `pack` writes.
    pub spec: Map<String, Value>,
}

/// Why manifests cannot be packed.
#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("no manifests are left to pack: the input holds only empty lists or skipped hooks")]
    Empty,
    #[error("{0} objects are more than the limit of {MAX_OBJECTS} for one config; split them over several")]
    TooMany(usize),
    #[error("the manifests take more than the limit of {} MiB for one config; split them over several", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the other fields of the spec take more than the limit of {} KiB", CONFIG_BYTES >> 10)]
    SpecTooLarge,
    #[error("{origin}: a manifest needs {field}, as a string")]
    Unidentified { origin: String, field: &'static str },
    #[error("{object} is listed twice with different content, at {first} and at {second}")]
    Duplicate { object: String, first: String, second: String },
    #[error("cannot compress the manifests: {0}")]
    Compress(#[from] io::Error),
}

/// Returns the objects to apply for these flattened documents. The config comes last, so that it finds its parts in
/// place.
pub fn pack(target: &PackTarget, documents: &[Document]) -> Result<Vec<Value>, PackError> {
    let manifests = distinct_manifests(target, documents)?;
    let (secret, public): (Vec<_>, Vec<_>) = manifests.into_iter().partition(|manifest| holds_secret(manifest));
    let secret_text = json_lines(&secret);
    let public_text = json_lines(&public);
    if secret_text.len() + public_text.len() > MAX_BYTES {
        return Err(PackError::TooLarge);
    }
    let secrets = PackedSecrets { stream: gzip(&secret_text)?, manifests: secret.into_iter().cloned().collect() };

    if public_text.len() <= CONFIG_BYTES {
        let inline = target.build(&public, &[], &secrets);
        if inline.config_fits() {
            return Ok(inline.into_objects());
        }
    }
    let in_parts = target.build(&[], &gzip(&public_text)?, &secrets);
    if in_parts.config_fits() { Ok(in_parts.into_objects()) } else { Err(PackError::SpecTooLarge) }
}

struct PackedSecrets {
    stream: Vec<u8>,
    manifests: Vec<Value>,
}

struct PackedConfig {
    parts: Vec<Value>,
    config: Value,
}

impl PackedConfig {
    fn config_fits(&self) -> bool {
        applied_size(&self.config) <= CONFIG_BYTES
    }

    fn into_objects(self) -> Vec<Value> {
        let mut objects = self.parts;
        objects.push(self.config);
        objects
    }
}

impl PackTarget {
    /// Builds the config with the `inline` manifests in it, ConfigMaps for `public_stream`, and Secrets for `secrets`.
    fn build(&self, inline: &[&Value], public_stream: &[u8], secrets: &PackedSecrets) -> PackedConfig {
        let content =
            PackedContent { public_stream: public_stream.to_vec(), secret_manifests: secrets.manifests.clone() };
        let revision = content.revision(inline);
        let mut parts = self.split_into_parts("ConfigMap", public_stream, &revision);
        parts.extend(self.split_into_parts("Secret", &secrets.stream, &revision));

        let mut spec = self.spec.clone();
        if !inline.is_empty() {
            spec.insert("resources".into(), json!(inline));
        }
        if !parts.is_empty() {
            let sources = parts.iter().map(|part| {
                let field = if part["kind"] == "Secret" { "secret" } else { "configMap" };
                json!({field: {"name": part["metadata"]["name"]}})
            });
            spec.insert("resourcesFrom".into(), sources.collect());
            spec.insert("sourcesRevision".into(), revision.into());
        }
        let metadata = self.metadata(&self.name);
        let config = json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "metadata": metadata, "spec": spec});
        PackedConfig { parts, config }
    }

    /// A part's name depends only on its number, so each revision overwrites the one before.
    fn split_into_parts(&self, kind: &str, stream: &[u8], revision: &str) -> Vec<Value> {
        let count = stream.len().div_ceil(PART_BYTES);
        let secret_digest = (kind == "Secret").then(|| BASE64_STANDARD.encode(digest(stream)));
        let mut objects = Vec::new();
        for (number, chunk) in (1..).zip(stream.chunks(PART_BYTES)) {
            let mut metadata = self.metadata(&format!("{}{}{number}", self.short_name(), parts::NAME_INFIX));
            metadata["annotations"] = json!({
                parts::FORMAT: parts::VERSION, parts::REVISION: revision, parts::PART: format!("{number}/{count}"),
            });
            let content = BASE64_STANDARD.encode(chunk);
            let mut part = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
            match &secret_digest {
                Some(digest) => part["data"] = json!({parts::CONTENT_KEY: content, parts::DIGEST_KEY: digest}),
                None => part["binaryData"] = json!({parts::CONTENT_KEY: content}),
            }
            objects.push(part);
        }
        objects
    }

    fn metadata(&self, name: &str) -> Value {
        let mut metadata = json!({"name": name, "labels": {LABEL: self.short_name()}});
        if let Some(namespace) = &self.namespace {
            metadata["namespace"] = namespace.as_str().into();
        }
        metadata
    }

    /// Returns the config's name, or a shorter stand-in if that does not fit into a label.
    fn short_name(&self) -> String {
        if self.name.len() <= MAX_LABEL_VALUE {
            return self.name.clone();
        }
        let start: String = self.name.chars().take(30).collect();
        format!("{}-{}", start.trim_end_matches('.'), digest(self.name.as_bytes()))
    }
}

/// Returns each object's manifest once. It refuses now what the operator would refuse only after a commit and a sync.
fn distinct_manifests<'a>(target: &PackTarget, documents: &'a [Document]) -> Result<Vec<&'a Value>, PackError> {
    let default_namespace = target.spec.get("targetNamespace").and_then(Value::as_str).or(target.namespace.as_deref());
    let mut seen: HashMap<_, Vec<&Document>> = HashMap::new();
    let mut manifests = Vec::new();
    for document in documents {
        let Document { origin, value, .. } = document;
        let text = |pointer| value.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let required =
            |pointer, field| text(pointer).ok_or_else(|| PackError::Unidentified { origin: origin.clone(), field });
        let group = required("/apiVersion", "apiVersion")?.split_once('/').map(|(group, _)| group);
        let kind = required("/kind", "kind")?;
        let name = required("/metadata/name", "metadata.name")?;
        let key = (group, kind, text("/metadata/namespace").or(default_namespace), name);
        let namesakes = seen.entry(key).or_default();
        if namesakes.iter().any(|earlier| have_equal_content(&earlier.value, value)) {
            continue;
        }
        let clashes = |earlier: &&&Document| {
            !may_share_a_name(Hook::from_manifest(&earlier.value).as_ref(), Hook::from_manifest(value).as_ref())
        };
        if let Some(first) = namesakes.iter().find(clashes) {
            let object = format!("{kind} {name}");
            return Err(PackError::Duplicate { object, first: first.origin.clone(), second: origin.clone() });
        }
        namesakes.push(document);
        manifests.push(value);
    }
    match manifests.len() {
        0 => Err(PackError::Empty),
        count if count > MAX_OBJECTS => Err(PackError::TooMany(count)),
        _ => Ok(manifests),
    }
}

fn json_lines(manifests: &[&Value]) -> String {
    manifests.iter().map(|manifest| manifest.to_string() + "\n").collect()
}

/// Returns no bytes for an empty text. The header has no time or system in it, so the bytes depend on the text alone.
fn gzip(text: &str) -> io::Result<Vec<u8>> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

/// Returns an upper bound on the object's size in kubectl's annotation, where Go writes some characters as six-byte
/// escapes.
fn applied_size(object: &Value) -> usize {
    let text = object.to_string();
    text.len() + 5 * text.matches(['<', '>', '&', '\u{2028}', '\u{2029}']).count()
}
