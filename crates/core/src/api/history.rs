//! Revisions, as the status lists them and as `rollback` asks for one.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One desired content: the manifests from `resources` and all sources.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Its number, from 1.
    pub revision: u32,
    /// Tells it from any other revision of this number, as after a rename or a lost status. Only a revision with hooks
    /// has one. Opaque.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// When it was first seen.
    pub time: String,
    pub outcome: RevisionOutcome,
    /// Why it failed, or why it is not kept.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The objects that it added, changed and dropped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub changes: String,
    /// The first ten of the sources that it came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<ObservedSource>,
    /// Identifies the manifests. Opaque, and never derived from a secret value.
    pub content: String,
    /// The hooks that have yet to finish, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<HookEvent>,
    /// Set while the cluster has a copy to go back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<SnapshotRef>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum RevisionOutcome {
    #[default]
    Progressing,
    Ready,
    Failed,
    Superseded,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct ObservedSource {
    /// ConfigMap, Secret, Git, OCI, URL or Chart.
    pub kind: String,
    /// Of a remote: its URL, without any credential.
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// Of a remote: the commit, digest or chart version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
}

impl ObservedSource {
    pub fn stored(kind: &str, name: &str, resource_version: &str) -> Self {
        let (kind, name, resource_version) = (kind.to_owned(), name.to_owned(), resource_version.to_owned());
        Self { kind, name, resource_version, revision: String::new() }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct SnapshotRef {
    /// Of the copy, which has a random salt in it.
    pub digest: String,
    /// How many objects hold it.
    pub parts: u32,
    /// They are Secrets, and not ControllerRevisions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq, Hash)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
}

impl HookEvent {
    pub const ALL: [Self; 4] = [Self::PreInstall, Self::PostInstall, Self::PreUpgrade, Self::PostUpgrade];

    pub fn is_pre(self) -> bool {
        matches!(self, Self::PreInstall | Self::PreUpgrade)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
        })
    }
}

/// An earlier revision is enforced in place of the newest.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct Rollback {
    pub from: u32,
    pub to: u32,
    pub cause: String,
}

/// The value of the annotation `desiredconfig.dev/rollback`, as JSON.
#[derive(Debug, Deserialize, Serialize)]
pub struct RollbackRequest {
    /// The newest revision when the request was made. A later one makes the request void.
    pub from: u32,
    /// Without it, the request ends a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u32>,
    /// Makes one request differ from the last.
    #[serde(default)]
    pub time: String,
}
