//! The kinds of the two tools, and the names that their objects get here.

use std::fmt;

use serde_json::Value;

use crate::model::{hash::digest, split_api_version};

const MAX_NAME_BYTES: usize = 253;
/// A set's name is a label of its configs.
pub(super) const MAX_SET_NAME_BYTES: usize = 63;
const MAX_SHORTENED_BYTES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A Kustomization, a HelmRelease or an Application.
    Config,
    Set,
    /// What a Kustomization or a HelmRelease refers to.
    Source,
    /// Another kind of the two tools.
    Skipped,
    Other,
}

pub fn classify(object: &Value) -> Class {
    class_of(object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default())
}

pub(super) fn class_of(api_version: &str, kind: &str) -> Class {
    match (split_api_version(api_version).0, kind) {
        ("kustomize.toolkit.fluxcd.io", "Kustomization")
        | ("helm.toolkit.fluxcd.io", "HelmRelease")
        | ("argoproj.io", "Application") => Class::Config,
        ("argoproj.io", "ApplicationSet") => Class::Set,
        ("source.toolkit.fluxcd.io", _) | ("source.extensions.fluxcd.io", "ArtifactGenerator") => Class::Source,
        // The other kinds of this group belong to Argo's Rollouts, Workflows and Events.
        ("argoproj.io", "AppProject") => Class::Skipped,
        (group, _) if group.ends_with(".toolkit.fluxcd.io") => Class::Skipped,
        _ => Class::Other,
    }
}

/// Returns the API versions in which a cluster may serve this kind of source, the newest first.
pub fn source_api_versions(kind: &str) -> &'static [&'static str] {
    match kind {
        "GitRepository" | "OCIRepository" | "HelmRepository" | "HelmChart" => {
            &["source.toolkit.fluxcd.io/v1", "source.toolkit.fluxcd.io/v1beta2", "source.toolkit.fluxcd.io/v1beta1"]
        }
        "ArtifactGenerator" => &["source.extensions.fluxcd.io/v1beta1"],
        _ => &[],
    }
}

impl ObjectName {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &Value, default_namespace: &str) -> Self {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(default_namespace);
        Self::new(object["kind"].as_str().unwrap_or_default(), namespace, metadata["name"].as_str().unwrap_or_default())
    }

    /// Returns `KIND/NAMESPACE/NAME`, as annotations and specs have it.
    pub fn path(&self) -> String {
        format!("{}/{}/{}", self.kind, self.namespace, self.name)
    }

    /// Returns the name of the child, or of the ConfigMap, that stands for the object. Neither a namespace nor the
    /// suffix has a dot, so no two objects get the same.
    pub fn config_name(&self) -> String {
        let suffix = match self.kind.as_str() {
            "Kustomization" => "ks".to_owned(),
            "HelmRelease" => "hr".to_owned(),
            "Application" => "app".to_owned(),
            "ApplicationSet" => "appset".to_owned(),
            kind => kind.to_ascii_lowercase(),
        };
        let whole = format!("{}.{}.{suffix}", self.name, self.namespace);
        if self.kind == "ApplicationSet" && whole.len() > MAX_SET_NAME_BYTES {
            let start = self.name[..self.name.floor_char_boundary(MAX_SET_NAME_BYTES / 2)].trim_end_matches(['.', '-']);
            return format!("{start}-{}.{suffix}", digest(&[&whole]));
        }
        if whole.len() <= MAX_NAME_BYTES {
            return whole;
        }
        let start = self.name[..self.name.floor_char_boundary(MAX_SHORTENED_BYTES)].trim_end_matches(['.', '-']);
        format!("{start}-{}.{}.{suffix}", digest(&[&self.name]), self.namespace)
    }

    /// Whether the API server would take the name and the namespace.
    pub(super) fn is_valid(&self) -> bool {
        let is_label = |text: &str| {
            text.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-')
                && !text.is_empty()
                && text.trim_matches('-') == text
        };
        let is_short = self.name.len() <= MAX_NAME_BYTES && self.namespace.len() <= 63;
        is_short && is_label(&self.namespace) && self.name.split('.').all(is_label)
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
