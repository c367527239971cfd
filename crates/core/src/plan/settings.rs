//! Which workloads use which settings. "Settings" are ConfigMaps and Secrets.

use serde_json::{Value, json};

use super::pods;
use crate::model::{GroupKind, ObjectKey, hash::digest};

/// An object's role in `restartOnChange`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum RestartRole {
    #[default]
    None,
    /// A ConfigMap or Secret that a workload of the config uses, with a digest of its data alone.
    Settings(String),
    /// A workload, with the ConfigMaps and Secrets that it uses, and whether a change to those rolls it.
    Workload { settings: Vec<ObjectKey>, restarts: bool },
}

/// Returns a digest of the data of a ConfigMap or Secret. Clusters store a digest of it, so the method must stay.
pub fn data_digest(object: &Value) -> String {
    let data = |field: &str| object[field].as_object().filter(|data| !data.is_empty());
    digest(&[&json!([data("data"), data("binaryData")]).to_string()])
}

impl RestartRole {
    /// Returns the role of a manifest. `restarts` is the config's `restartOnChange`, or the manifest's own annotation.
    pub fn for_manifest(key: &ObjectKey, manifest: &Value, restarts: bool) -> Self {
        if key.of.is("", "ConfigMap") || key.of.is("", "Secret") {
            return Self::Settings(data_digest(manifest));
        }
        let references = pods::config_maps_and_secrets(&manifest["spec"]["template"]["spec"]);
        if references.is_empty() || !rolls_on_template_change(&key.of) {
            return Self::None;
        }
        let key_of =
            |reference: &pods::Reference| ObjectKey::new("v1", reference.kind, &key.namespace, &reference.name);
        Self::Workload { settings: references.iter().map(key_of).collect(), restarts }
    }

    /// Returns whether the object is a ConfigMap or Secret whose changes are tracked.
    pub fn is_settings(&self) -> bool {
        matches!(self, Self::Settings(_))
    }
}

/// A custom resource with a pod template is assumed to roll its pods as a Deployment does.
fn rolls_on_template_change(group_kind: &GroupKind) -> bool {
    matches!((&*group_kind.group, &*group_kind.kind), ("apps", "Deployment" | "DaemonSet" | "StatefulSet"))
        || !group_kind.is_built_in()
}
