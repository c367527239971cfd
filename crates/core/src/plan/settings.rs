//! Which workloads use which ConfigMaps and Secrets.

use serde_json::{Value, json};

use super::pods;
use crate::model::{GroupKind, ObjectKey, hash::digest};

/// An object's part in `restartOnChange`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Part {
    #[default]
    None,
    /// A ConfigMap or Secret that a workload of the config uses, with a digest of its data alone.
    Settings(String),
    /// A workload, with those that it uses.
    User { settings: Vec<ObjectKey>, restarts: bool },
}

pub fn data_digest(object: &Value) -> String {
    let data = |field: &str| object[field].as_object().filter(|data| !data.is_empty());
    digest(&[&json!([data("data"), data("binaryData")]).to_string()])
}

impl Part {
    /// `restarts` is what the config says, unless the manifest says otherwise.
    pub fn of(key: &ObjectKey, manifest: &Value, restarts: bool) -> Self {
        if key.of.is("", "ConfigMap") || key.of.is("", "Secret") {
            return Self::Settings(data_digest(manifest));
        }
        let references = pods::settings(&manifest["spec"]["template"]["spec"]);
        if references.is_empty() || !rolls(&key.of) {
            return Self::None;
        }
        let key_of = |(kind, name): &pods::Reference| ObjectKey::new("v1", kind, &key.namespace, name);
        Self::User { settings: references.iter().map(key_of).collect(), restarts }
    }
}

fn rolls(of: &GroupKind) -> bool {
    matches!((&*of.group, &*of.kind), ("apps", "Deployment" | "DaemonSet" | "StatefulSet")) || !of.is_built_in()
}
