//! The manifest in an object's last-applied annotation.

use desiredconfig_core::{
    manifest::{Document, prepare::ManifestIdentity},
    model::{GroupKind, ObjectKey},
};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Resource;

/// The part of a listed object that tells whether the audit needs it.
#[derive(Deserialize)]
pub(super) struct PartialObject {
    metadata: PartialMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialMetadata {
    namespace: String,
    name: String,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
}

/// An annotation that is valid JSON and describes the object that carries it. It is kept as text, which is smaller.
pub(super) struct LastApplied(String);

impl PartialObject {
    pub fn key(&self, resource: &Resource) -> ObjectKey {
        resource.key(&self.metadata.namespace, &self.metadata.name)
    }

    /// Returns the annotation, unless it is about another object: controllers copy a parent's annotations to its children.
    pub fn into_last_applied(self, key: &ObjectKey) -> Result<Option<LastApplied>, String> {
        let Some(Annotations { last_applied: Some(text) }) = self.metadata.annotations else { return Ok(None) };
        if text.trim().is_empty() {
            return Ok(None);
        }
        if describes(&parse(key, &text)?, key) { Ok(Some(LastApplied(text))) } else { Ok(None) }
    }
}

impl LastApplied {
    pub fn document(&self, key: &ObjectKey) -> Result<Document, String> {
        let value = parse(key, &self.0)?;
        let origin = format!("the last-applied annotation of {key}");
        Ok(Document { origin, value, from_secret: false, secret_fields: None })
    }
}

fn parse(key: &ObjectKey, annotation: &str) -> Result<Value, String> {
    annotation.parse().map_err(|_| format!("{key}: its last-applied annotation is not valid JSON"))
}

/// Returns whether the manifest is that of this object. A manifest that names no object is not.
fn describes(manifest: &Value, key: &ObjectKey) -> bool {
    let Ok(ManifestIdentity { api_version, kind, namespace, name }) = ManifestIdentity::from_manifest(manifest) else {
        return false;
    };
    let group_kind = GroupKind::new(&api_version, &kind);
    // The kinds of `extensions` have moved to other groups, and their objects with them.
    let is_same_kind = group_kind == key.of || group_kind.is("extensions", &key.of.kind);
    let is_same_namespace = key.namespace.is_empty() || namespace.is_none_or(|namespace| namespace == *key.namespace);
    is_same_kind && is_same_namespace && name == *key.name
}
