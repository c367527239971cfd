//! What an identity must be allowed to read in order to have some content.
//!
//! A snapshot outlives the spec that it was made under. It carries its provenance, so that it is given only to an
//! identity that could have made the content itself.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    hash::digest,
    inputs::{InputKind, InputRef, inputs},
};
use crate::api::{Source, Spec};

/// Stands for the identity of a config without `serviceAccountName`. No ServiceAccount can have this name.
const NO_ACCOUNT: &str = "(none)";

/// One read that went into some content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct RequiredRead {
    pub verb: ReadVerb,
    pub group: String,
    pub plural: String,
    /// This is empty for the cluster scope.
    pub namespace: String,
    /// This is empty for all objects of the kind.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReadVerb {
    Get,
    List,
    /// A converted child acts as another ServiceAccount.
    Impersonate,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    /// The identity that read the sources, as [`account_of`] names it.
    pub account: Option<String>,
    /// This is `None` for content from a snapshot that does not record its reads.
    pub reads: Option<BTreeSet<RequiredRead>>,
    /// Whether a remote was fetched with a credential.
    pub used_credential: bool,
}

/// Names the config's identity among the others of its namespace.
pub fn account_of(spec: &Spec) -> &str {
    spec.service_account_name.as_deref().unwrap_or(NO_ACCOUNT)
}

impl ReadVerb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Impersonate => "impersonate",
        }
    }
}

impl RequiredRead {
    pub fn of_input(config_namespace: &str, input: &InputRef) -> Self {
        let namespace = input.namespace_or(config_namespace);
        let (verb, plural, name) = match input.kind {
            InputKind::ConfigMap => (ReadVerb::Get, "configmaps", input.name.as_str()),
            InputKind::Secret => (ReadVerb::Get, "secrets", input.name.as_str()),
            InputKind::HelmRelease => (ReadVerb::List, "secrets", ""),
        };
        Self { verb, group: String::new(), plural: plural.into(), namespace: namespace.into(), name: name.into() }
    }
}

impl Provenance {
    /// Returns the provenance of content that is made from this spec's sources.
    pub fn of(spec: &Spec, config_namespace: &str) -> Self {
        let inputs = inputs(&spec.resources_from);
        Self {
            account: Some(account_of(spec).to_owned()),
            reads: Some(inputs.iter().map(|input| RequiredRead::of_input(config_namespace, &input.object)).collect()),
            used_credential: spec.resources_from.iter().any(Source::has_credential),
        }
    }

    /// Adds a read that the spec does not name.
    pub fn require(&mut self, read: RequiredRead) {
        self.reads.get_or_insert_default().insert(read);
    }

    /// Returns a value that changes whenever the reads do. It is empty if there are none.
    pub fn reads_digest(&self) -> Option<String> {
        let mut parts = Vec::new();
        for RequiredRead { verb, group, plural, namespace, name } in self.reads.as_ref()? {
            parts.extend([verb.name(), group, plural, namespace, name]);
        }
        Some(if parts.is_empty() { String::new() } else { digest(&parts) })
    }
}
