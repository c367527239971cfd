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
    /// A workload, with the ConfigMaps and Secrets that it uses.
    Workload(Vec<SettingsUse>),
}

/// A workload's use of one ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct SettingsUse {
    pub key: ObjectKey,
    /// Whether a change of its data rolls the workload.
    pub restarts: bool,
}

/// Returns a digest of the data of a ConfigMap or Secret. Clusters store a digest of it, so the method must stay.
pub fn data_digest(object: &Value) -> String {
    let data = |field: &str| object[field].as_object().filter(|data| !data.is_empty());
    digest(&[&json!([data("data"), data("binaryData")]).to_string()])
}

impl RestartRole {
    /// Returns the role of a manifest. `restart_on_change` is the manifest's own annotation, or else the config's field.
    pub fn for_manifest(key: &ObjectKey, manifest: &Value, restart_on_change: Option<bool>) -> Self {
        if key.of.is("", "ConfigMap") || key.of.is("", "Secret") {
            return Self::Settings(data_digest(manifest));
        }
        let pod_spec = &manifest["spec"]["template"]["spec"];
        let references = pods::config_maps_and_secrets(pod_spec);
        if references.is_empty() || !rolls_on_template_change(&key.of) {
            return Self::None;
        }
        let read_only_at_start = pods::read_only_at_start(pod_spec);
        let use_of = |reference: &pods::Reference| SettingsUse {
            key: ObjectKey::new("v1", reference.kind, &key.namespace, &reference.name),
            restarts: restart_on_change.unwrap_or_else(|| read_only_at_start.contains(reference)),
        };
        Self::Workload(references.iter().map(use_of).collect())
    }

    /// Returns the ConfigMaps and Secrets whose changes roll the workload.
    pub fn restarts_for(&self) -> impl Iterator<Item = &ObjectKey> {
        let uses = if let Self::Workload(uses) = self { uses.as_slice() } else { &[] };
        uses.iter().filter(|used| used.restarts).map(|used| &used.key)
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
