//! The value that `pack` puts into `spec.sourcesRevision`, and the check that the parts still have that content.
//!
//! The value is a digest of the inline manifests, of the outlines of the secret ones, and of the stream in the ConfigMaps.
//! The inline manifests may change on their way into the cluster, where kubectl drops their nulls for example. So if there
//! are secret manifests, a second digest follows that covers the parts alone. Neither depends on a secret value.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    api::Spec,
    compare::{embedded, quirks},
};

const DIGEST_DIGITS: usize = 32;
const SEPARATOR: char = '-';

/// What the parts of one config hold.
#[derive(Default)]
pub struct PackedContent {
    /// The gzip stream in the ConfigMaps.
    pub public_stream: Vec<u8>,
    /// The manifests in the Secrets.
    pub secret_manifests: Vec<Value>,
}

impl PackedContent {
    pub fn revision(&self, inline: &[&Value]) -> String {
        let of_all = self.digest_with_inline(inline);
        if self.secret_manifests.is_empty() { of_all } else { format!("{of_all}{SEPARATOR}{}", self.digest_of_parts()) }
    }

    /// Whether this is the content that `pack` made this revision of.
    pub(super) fn matches(&self, revision: &str, spec: &Spec) -> bool {
        if let Some((_, of_parts)) = revision.split_once(SEPARATOR) {
            return of_parts == self.digest_of_parts();
        }
        // One digest that has inline manifests in it can't tell their change from a part's. It is still known that `pack`
        // then made only Secrets, and put nothing public into them.
        let may_cover_inline = !spec.resources.is_empty()
            && spec.resources_from.iter().all(|source| source.config_map.is_none())
            && self.secret_manifests.iter().all(|manifest| holds_secret(manifest) && manifest.get("items").is_none());
        may_cover_inline || revision == self.digest_with_inline(&[])
    }

    fn digest_with_inline(&self, inline: &[&Value]) -> String {
        let outlines: Vec<_> = self.secret_manifests.iter().map(outline).collect();
        digest(&[json!([inline, outlines]).to_string().as_bytes(), &self.public_stream].concat())
    }

    fn digest_of_parts(&self) -> String {
        let manifests: Value = self.secret_manifests.iter().map(without_secret_values).collect();
        digest(&[manifests.to_string().as_bytes(), &self.public_stream].concat())
    }
}

/// Whether the revision has the form that `pack` gives it. People may set any value for sources of their own.
pub(super) fn is_digest(revision: &str) -> bool {
    let mut digests = revision.splitn(2, SEPARATOR);
    digests.all(|digest| digest.len() == DIGEST_DIGITS && digest.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Whether the manifest goes into the parts that are Secrets. A mere reference to a Secret has no data, and does not count.
pub fn holds_secret(manifest: &Value) -> bool {
    quirks::is_secret(manifest) || embedded::holds_secret(manifest)
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..DIGEST_DIGITS / 2])
}

/// Returns enough of a secret manifest to tell that it, or one of its keys, has come or gone.
fn outline(manifest: &Value) -> Value {
    let keys = |field| manifest.get(field).and_then(Value::as_object).map(|map| map.keys().collect::<Vec<_>>());
    let metadata = &manifest["metadata"];
    json!([manifest["kind"], metadata["namespace"], metadata["name"], keys("data"), keys("stringData")])
}

/// Puts an outline in the place of each Secret, whose annotations may repeat its values.
fn without_secret_values(value: &Value) -> Value {
    match value {
        Value::Object(_) if value["kind"] == "Secret" && value["apiVersion"] == "v1" => {
            json!([outline(value), value["type"]])
        }
        Value::Object(_) if value["kind"] == "SecretList" => {
            value["items"].as_array().into_iter().flatten().map(outline).collect()
        }
        Value::Object(_) if embedded::is_patch_of_secret(value) => value["target"].clone(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), without_secret_values(value))).collect(),
        Value::Array(items) => items.iter().map(without_secret_values).collect(),
        _ => value.clone(),
    }
}
