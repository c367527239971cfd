//! The one list of what a spec reads from the cluster in order to load its manifests.
//!
//! The loader reads and watches these, `rights` grants them, and `status --wait` compares their versions.

use std::fmt;

use crate::api::{InputName, Source, ValuesSource};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputKind {
    ConfigMap,
    Secret,
    /// The records of a Helm release. Each of its revisions is a Secret or a ConfigMap with a name of its own.
    HelmRelease,
}

/// An object in the config's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputRef {
    pub kind: InputKind,
    pub name: String,
}

/// What the loader reads an input for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputUse {
    Manifests,
    /// The input holds values for a chart.
    Values,
    /// The input holds a credential for a remote, or keys for decryption. A new one does not change the manifests.
    Credential,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub object: InputRef,
    pub used_for: InputUse,
}

impl InputRef {
    pub fn new(kind: InputKind, name: &str) -> Self {
        Self { kind, name: name.to_owned() }
    }

    pub fn of_secret(secret: &InputName) -> Self {
        Self::new(InputKind::Secret, &secret.name)
    }

    /// Returns the object that holds the source's manifests. A remote source has none.
    pub fn of_manifests(source: &Source) -> Option<Self> {
        match source {
            Source { config_map: Some(named), .. } => Some(Self::new(InputKind::ConfigMap, &named.name)),
            Source { secret: Some(named), .. } => Some(Self::new(InputKind::Secret, &named.name)),
            Source { helm_release: Some(named), .. } => Some(Self::new(InputKind::HelmRelease, &named.name)),
            _ => None,
        }
    }

    pub fn of_values(source: &ValuesSource) -> Option<Self> {
        match source {
            ValuesSource { config_map: Some(named), .. } => Some(Self::new(InputKind::ConfigMap, &named.name)),
            ValuesSource { secret: Some(named), .. } => Some(Self::new(InputKind::Secret, &named.name)),
            _ => None,
        }
    }
}

impl InputKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
            Self::HelmRelease => "Helm release",
        }
    }
}

impl fmt::Display for InputRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.name)
    }
}

/// Returns the inputs of `spec.resourcesFrom`, in its order. An object that is named twice is listed twice.
pub fn inputs(sources: &[Source]) -> Vec<Input> {
    let mut inputs = Vec::new();
    for source in sources {
        if let Some(object) = InputRef::of_manifests(source) {
            inputs.push(Input { object, used_for: InputUse::Manifests });
        }
        let decryption = source.decryption.as_ref().map(|decryption| &decryption.secret_ref);
        let signers = source.verify.as_ref().map(|verify| &verify.secret_ref);
        let of_values = source.helm.iter().flat_map(|helm| &helm.values_from).flat_map(|values| &values.secret_ref);
        for secret in source.secret_ref.iter().chain(decryption).chain(signers).chain(of_values) {
            let object = InputRef::of_secret(secret);
            inputs.push(Input { object, used_for: InputUse::Credential });
        }
        for object in source.helm.iter().flat_map(|helm| &helm.values_from).filter_map(InputRef::of_values) {
            inputs.push(Input { object, used_for: InputUse::Values });
        }
    }
    inputs
}
