//! The manifest in an object's last-applied annotation.

use desiredconfig_core::{
    compare::quirks::is_secret,
    manifest::{Document, prepare::Identity},
    model::{GroupKind, ObjectKey},
};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Resource;

/// As much of a listed object as tells whether to keep it.
#[derive(Deserialize)]
pub(super) struct Glance {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
}

impl Glance {
    pub fn key(&self, resource: &Resource) -> ObjectKey {
        resource.key(&self.metadata.namespace, &self.metadata.name)
    }

    /// The annotation, unless it is about another object: controllers copy a parent's annotations to its children.
    pub fn own_annotation(self, key: &ObjectKey) -> Result<Option<String>, String> {
        let text = self.metadata.annotations.and_then(|all| all.last_applied).filter(|text| !text.trim().is_empty());
        let Some(text) = text else { return Ok(None) };
        let manifest: Value =
            text.parse().map_err(|_| format!("{key}: its last-applied annotation is not valid JSON"))?;
        let is_own = Identity::of(&manifest).is_ok_and(|Identity { api_version, kind, namespace, name }| {
            let of = GroupKind::new(&api_version, &kind);
            // The kinds of `extensions` have moved to other groups, and their objects with them.
            (of == key.of || of.is("extensions", &key.of.kind))
                && name == *key.name
                && (key.namespace.is_empty() || namespace.is_none_or(|namespace| namespace == *key.namespace))
        });
        Ok(is_own.then_some(text))
    }
}

/// `annotation` is what [`Glance::own_annotation`] gave.
pub(super) fn document(key: &ObjectKey, annotation: &str) -> Document {
    let value: Value = annotation.parse().unwrap_or_default();
    Document { origin: format!("the last-applied annotation of {key}"), from_secret: holds_a_secret(&value), value }
}

/// A DesiredConfig, a Template and their like may have a whole Secret inside.
fn holds_a_secret(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            (is_secret(value) && ["data", "stringData"].iter().any(|field| fields.contains_key(*field)))
                || fields.values().any(holds_a_secret)
        }
        Value::Array(items) => items.iter().any(holds_a_secret),
        _ => false,
    }
}
