//! From manifests to a DesiredConfig and the parts that it loads. `sources::parts` describes the stored format.

#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    io::{self, Write},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    document::Document,
    prepare::have_equal_content,
    sources::{MAX_BYTES, MAX_OBJECTS, parts},
};
use crate::api::names;

/// Client-side `kubectl apply` copies an object into an annotation, and those may take 256 KiB together. In base64
/// this is 240 KiB.
const PART_BYTES: usize = 180 << 10;
/// The same bound, with room for what a kustomization adds to the config.
const CONFIG_BYTES: usize = 224 << 10;
/// On all that `pack` prints, to select it by.
const LABEL: &str = "desiredconfig.dev/pack";
const MAX_LABEL_VALUE: usize = 63;

/// The fields of the spec that `pack` writes.
pub const OWN_FIELDS: [&str; 3] = ["resources", "resourcesFrom", "sourcesRevision"];

/// The config to make.
pub struct Target {
    pub name: String,
    /// Without it, whatever applies the output chooses.
    pub namespace: Option<String>,
    /// Its other fields.
    pub spec: Map<String, Value>,
}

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

/// The objects to apply, for flattened documents. The config comes last, so that it finds its parts in place.
pub fn pack(target: &Target, documents: &[Document]) -> Result<Vec<Value>, PackError> {
    let (secret, public): (Vec<_>, Vec<_>) = distinct(target, documents)?.into_iter().partition(|v| holds_secret(v));
    let (secret_text, public_text) = (lines(&secret), lines(&public));
    if secret_text.len() + public_text.len() > MAX_BYTES {
        return Err(PackError::TooLarge);
    }
    let secrets = Secrets { stream: gzip(&secret_text)?, outline: secret.iter().map(|value| outline(value)).collect() };

    let fits = |objects: &Vec<Value>| objects.last().is_some_and(|config| applied_size(config) <= CONFIG_BYTES);
    let inline = (public_text.len() <= CONFIG_BYTES).then(|| target.objects(&public, &[], &secrets));
    match inline.filter(fits) {
        Some(objects) => Ok(objects),
        None => Some(target.objects(&[], &gzip(&public_text)?, &secrets)).filter(fits).ok_or(PackError::SpecTooLarge),
    }
}

struct Secrets {
    stream: Vec<u8>,
    /// What may go into the revision: no values.
    outline: Vec<Value>,
}

impl Target {
    fn objects(&self, inline: &[&Value], stream: &[u8], secrets: &Secrets) -> Vec<Value> {
        let revision = digest(&[json!([inline, secrets.outline]).to_string().as_bytes(), stream].concat());
        let mut objects = self.series("ConfigMap", stream, &revision);
        objects.extend(self.series("Secret", &secrets.stream, &revision));

        let mut spec = self.spec.clone();
        if !inline.is_empty() {
            spec.insert("resources".into(), json!(inline));
        }
        if !objects.is_empty() {
            let sources = objects.iter().map(|part| {
                let field = if part["kind"] == "Secret" { "secret" } else { "configMap" };
                json!({field: {"name": part["metadata"]["name"]}})
            });
            spec.insert("resourcesFrom".into(), sources.collect());
            spec.insert("sourcesRevision".into(), revision.into());
        }
        let metadata = self.metadata(&self.name);
        objects
            .push(json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "metadata": metadata, "spec": spec}));
        objects
    }

    /// A part's name depends only on its place, so each revision overwrites the one before.
    fn series(&self, kind: &str, stream: &[u8], revision: &str) -> Vec<Value> {
        let count = stream.len().div_ceil(PART_BYTES);
        let secret_digest = (kind == "Secret").then(|| BASE64_STANDARD.encode(digest(stream)));
        let part = |(chunk, number): (&[u8], usize)| {
            let mut metadata = self.metadata(&format!("{}-part-{number}", self.short_name()));
            metadata["annotations"] = json!({
                parts::FORMAT: parts::VERSION, parts::REVISION: revision, parts::PART: format!("{number}/{count}"),
            });
            let content = BASE64_STANDARD.encode(chunk);
            let (field, data) = match &secret_digest {
                Some(digest) => ("data", json!({parts::CONTENT_KEY: content, parts::DIGEST_KEY: digest})),
                None => ("binaryData", json!({parts::CONTENT_KEY: content})),
            };
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: data})
        };
        stream.chunks(PART_BYTES).zip(1..).map(part).collect()
    }

    fn metadata(&self, name: &str) -> Value {
        let mut metadata = json!({"name": name, "labels": {LABEL: self.short_name()}});
        if let Some(namespace) = &self.namespace {
            metadata["namespace"] = namespace.as_str().into();
        }
        metadata
    }

    /// The name, or a stand-in that fits a label.
    fn short_name(&self) -> String {
        if self.name.len() <= MAX_LABEL_VALUE {
            return self.name.clone();
        }
        let start: String = self.name.chars().take(30).collect();
        format!("{}-{}", start.trim_end_matches('.'), digest(self.name.as_bytes()))
    }
}

/// Each object's manifest, once. Refuses here what the operator would refuse after a commit and a sync.
fn distinct<'a>(target: &Target, documents: &'a [Document]) -> Result<Vec<&'a Value>, PackError> {
    let default_namespace = target.spec.get("targetNamespace").and_then(Value::as_str).or(target.namespace.as_deref());
    let (mut seen, mut manifests) = (HashMap::new(), Vec::new());
    for Document { origin, value, .. } in documents {
        let text = |pointer| value.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let need =
            |pointer, field| text(pointer).ok_or_else(|| PackError::Unidentified { origin: origin.clone(), field });
        let group = need("/apiVersion", "apiVersion")?.split_once('/').map(|(group, _)| group);
        let (kind, name) = (need("/kind", "kind")?, need("/metadata/name", "metadata.name")?);
        let key = (group, kind, text("/metadata/namespace").or(default_namespace), name);
        match seen.get(&key) {
            None => {
                seen.insert(key, (origin, value));
                manifests.push(value);
            }
            Some((_, first)) if have_equal_content(first, value) => {}
            Some((first, _)) => {
                let object = format!("{kind} {name}");
                return Err(PackError::Duplicate { object, first: first.to_string(), second: origin.clone() });
            }
        }
    }
    match manifests.len() {
        0 => Err(PackError::Empty),
        count if count > MAX_OBJECTS => Err(PackError::TooMany(count)),
        _ => Ok(manifests),
    }
}

/// A Secret, or an object with one inside, such as another DesiredConfig. A mere reference to a Secret has no data.
fn holds_secret(manifest: &Value) -> bool {
    fn is_secret(value: &Value) -> bool {
        value["kind"] == "Secret" && value["apiVersion"] == "v1"
    }
    fn has_values(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_values),
            Value::Object(map) => {
                let has_data = map.contains_key("data") || map.contains_key("stringData");
                (has_data && is_secret(value)) || value["kind"] == "SecretList" || map.values().any(has_values)
            }
            _ => false,
        }
    }
    is_secret(manifest) || has_values(manifest)
}

/// Enough to tell that a Secret or one of its keys has come or gone.
fn outline(manifest: &Value) -> Value {
    let keys = |field| manifest.get(field).and_then(Value::as_object).map(|map| map.keys().collect::<Vec<_>>());
    let metadata = &manifest["metadata"];
    json!([manifest["kind"], metadata["namespace"], metadata["name"], keys("data"), keys("stringData")])
}

fn lines(manifests: &[&Value]) -> String {
    manifests.iter().map(|manifest| manifest.to_string() + "\n").collect()
}

/// Nothing for no text. The header has no time or system in it, so the bytes depend on the text alone.
fn gzip(text: &str) -> io::Result<Vec<u8>> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// At least its size in kubectl's annotation: Go writes these characters as six-byte escapes.
fn applied_size(object: &Value) -> usize {
    let text = object.to_string();
    text.len() + 5 * text.matches(['<', '>', '&', '\u{2028}', '\u{2029}']).count()
}
