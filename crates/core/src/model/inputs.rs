//! The one list of what a spec reads from the cluster in order to load its manifests.
//!
//! The loader reads and watches these, `rights` grants them, and `status --wait` compares their versions.

use std::fmt;

use super::key::ObjectKey;
use crate::api::{InputName, ObservedSource, Source, SourceRef, ValuesSource, VariablesSource};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputKind {
    ConfigMap,
    Secret,
    /// The records of a Helm release. Each of its revisions is a Secret or a ConfigMap with a name of its own.
    HelmRelease,
}

/// An object that a spec names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputRef {
    pub kind: InputKind,
    pub name: String,
    /// It is `None` for the config's own.
    pub namespace: Option<String>,
}

/// What the loader reads an input for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputUse {
    Manifests,
    /// The input holds values for a chart.
    Values,
    /// The input holds variables for `substitute`.
    Variables,
    /// The input holds a credential for a remote, or keys for decryption. A new one does not change the manifests.
    Credential,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub object: InputRef,
    pub used_for: InputUse,
    /// The object need not exist.
    pub is_optional: bool,
}

impl InputRef {
    /// Names an object in the config's own namespace.
    pub fn new(kind: InputKind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), namespace: None }
    }

    fn of_name(kind: InputKind, named: &InputName) -> Self {
        Self { namespace: named.namespace.clone(), ..Self::new(kind, &named.name) }
    }

    fn of_reference(kind: InputKind, named: &SourceRef) -> Self {
        Self { namespace: named.namespace.clone(), ..Self::new(kind, &named.name) }
    }

    pub fn of_secret(secret: &InputName) -> Self {
        Self::of_name(InputKind::Secret, secret)
    }

    /// Returns the object that holds the source's manifests. A remote source has none.
    pub fn of_manifests(source: &Source) -> Option<Self> {
        match source {
            Source { config_map: Some(named), .. } => Some(Self::of_reference(InputKind::ConfigMap, named)),
            Source { secret: Some(named), .. } => Some(Self::of_reference(InputKind::Secret, named)),
            Source { helm_release: Some(named), .. } => Some(Self::new(InputKind::HelmRelease, &named.name)),
            _ => None,
        }
    }

    pub fn of_values(source: &ValuesSource) -> Option<Self> {
        match source {
            ValuesSource { config_map: Some(named), .. } => Some(Self::of_reference(InputKind::ConfigMap, named)),
            ValuesSource { secret: Some(named), .. } => Some(Self::of_reference(InputKind::Secret, named)),
            _ => None,
        }
    }

    pub fn of_variables(source: &VariablesSource) -> Option<Self> {
        match source {
            VariablesSource { config_map: Some(named), .. } => Some(Self::of_name(InputKind::ConfigMap, named)),
            VariablesSource { secret: Some(named), .. } => Some(Self::of_secret(named)),
            _ => None,
        }
    }

    /// Returns the ConfigMap or Secret that a status lists. A remote is none.
    pub fn of_observed(source: &ObservedSource) -> Option<Self> {
        let kind = [InputKind::ConfigMap, InputKind::Secret].into_iter().find(|kind| kind.name() == source.kind)?;
        Some(Self { namespace: source.namespace.clone(), ..Self::new(kind, &source.name) })
    }

    pub fn namespace_or<'a>(&'a self, config_namespace: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(config_namespace)
    }

    /// Returns the key of a ConfigMap or Secret.
    pub fn key(&self, config_namespace: &str) -> ObjectKey {
        ObjectKey::new("v1", self.kind.name(), self.namespace_or(config_namespace), &self.name)
    }

    /// Returns the name for messages, with the namespace if the spec gives one.
    pub fn qualified_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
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
        write!(f, "{} {}", self.kind.name(), self.qualified_name())
    }
}

/// Returns the inputs of `spec.resourcesFrom`, in its order. An object that is named twice is listed twice.
pub fn inputs(sources: &[Source]) -> Vec<Input> {
    let mut inputs = Vec::new();
    let mut add = |object: Option<InputRef>, used_for, is_optional| {
        inputs.extend(object.map(|object| Input { object, used_for, is_optional }));
    };
    for source in sources {
        add(InputRef::of_manifests(source), InputUse::Manifests, false);
        let decryption = source.decryption.as_ref().map(|decryption| &decryption.secret_ref);
        let signers = source.verify.as_ref().map(|verify| &verify.secret_ref);
        for secret in source.credentials().chain(decryption).chain(signers) {
            add(Some(InputRef::of_secret(secret)), InputUse::Credential, false);
        }
        for values in source.helm.iter().flat_map(|helm| &helm.values_from) {
            add(InputRef::of_values(values), InputUse::Values, values.optional);
        }
        for variables in source.substitute.iter().flat_map(|substitute| &substitute.from) {
            add(InputRef::of_variables(variables), InputUse::Variables, variables.optional);
        }
    }
    inputs
}

impl Input {
    /// Whether `status.observedSources` lists its version.
    pub fn is_observed(&self) -> bool {
        matches!(self.used_for, InputUse::Manifests | InputUse::Variables)
    }
}
