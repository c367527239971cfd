//! Revisions, as the status lists them and as `rollback` asks for one.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One version of the config's manifests, from `resources` and all sources, and of its `patches`, `absent`, `staticPods`
/// and `targetNamespace`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The revision's number. The first is 1.
    pub revision: u32,
    /// An opaque value that tells this revision from another of the same number, which a rename or a lost status can
    /// produce. Only a revision with hooks has one, and it changes with each rollback to the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// When the operator first saw the revision.
    pub time: String,
    pub outcome: RevisionOutcome,
    /// Why the revision failed, or why the cluster has no copy of it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The objects that the revision added, changed and dropped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub changes: String,
    /// Up to ten of the sources that the revision came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<ObservedSource>,
    /// An opaque value that identifies the manifests. It is never derived from a secret value.
    pub content: String,
    /// The same for `patches`, `absent`, `staticPods` and `targetNamespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<String>,
    /// The hook events that have yet to finish, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<HookEvent>,
    /// The revision has `SyncFail` hooks that have yet to run. They do if it fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failure_hooks: bool,
    /// The copy of the manifests that a rollback would restore. It is unset if the cluster has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<SnapshotRef>,
    /// The user who approved the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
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
    /// The type of the source: ConfigMap, Secret, Git, OCI, URL or Chart.
    pub kind: String,
    /// The name of the object, or the URL of a remote without any credential.
    pub name: String,
    /// The namespace of the object, if the spec names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// The commit, digest or chart version of a remote.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
}

impl ObservedSource {
    /// Describes a source that is an object in the cluster.
    pub fn stored(kind: &str, name: &str, resource_version: &str) -> Self {
        let (kind, name, resource_version) = (kind.to_owned(), name.to_owned(), resource_version.to_owned());
        Self { kind, name, namespace: None, resource_version, revision: String::new() }
    }

    pub fn is_remote(&self) -> bool {
        !self.revision.is_empty()
    }

    /// Returns the revision as people quote it: a commit or a digest is cut to 12 digits.
    pub fn short_revision(&self) -> &str {
        const DIGITS: usize = 12;
        let hash = self.revision.rsplit(':').next().unwrap_or_default();
        let is_hash = hash.len() >= 40 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        if is_hash { self.revision.split_at(self.revision.len() - hash.len() + DIGITS).0 } else { &self.revision }
    }

    /// Lists the short revisions of the remotes among these sources. Returns `None` if there is none.
    pub fn short_revisions(sources: &[Self]) -> Option<String> {
        let revisions: Vec<_> = sources.iter().filter(|it| it.is_remote()).map(Self::short_revision).collect();
        (!revisions.is_empty()).then(|| revisions.join(", "))
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct SnapshotRef {
    /// The digest of the copy. The copy contains a random salt, so the digest reveals no value.
    pub digest: String,
    /// The number of objects that hold the copy.
    pub parts: u32,
    /// Whether those objects are Secrets. Otherwise they are ControllerRevisions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// The ServiceAccount that the content was read as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// An opaque value that identifies the objects that the content was made from. The copy lists them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<String>,
    /// An opaque value that identifies the delete and rollback hooks in the copy, which can change within a revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<String>,
    /// The copy has all of the revision's `patches`, `absent` and `staticPods`. Otherwise those of the spec stand in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq, Hash)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Sync,
    SyncFail,
}

impl HookEvent {
    pub const ALL: [Self; 10] = [
        Self::PreInstall,
        Self::PostInstall,
        Self::PreUpgrade,
        Self::PostUpgrade,
        Self::PreRollback,
        Self::PostRollback,
        Self::PreDelete,
        Self::PostDelete,
        Self::Sync,
        Self::SyncFail,
    ];

    /// Whether its hooks run before a revision is applied.
    pub fn is_pre(self) -> bool {
        matches!(self, Self::PreInstall | Self::PreUpgrade | Self::PreRollback)
    }

    /// Whether its hooks run after a revision is applied.
    pub fn is_post(self) -> bool {
        matches!(self, Self::PostInstall | Self::PostUpgrade | Self::PostRollback)
    }

    /// Whether it is a step of an install or an upgrade that goes well.
    pub fn is_of_a_release(self) -> bool {
        matches!(self, Self::PreInstall | Self::PostInstall | Self::PreUpgrade | Self::PostUpgrade | Self::Sync)
    }

    pub fn is_of_a_rollback(self) -> bool {
        matches!(self, Self::PreRollback | Self::PostRollback)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
            Self::PreRollback => "pre-rollback",
            Self::PostRollback => "post-rollback",
            Self::PreDelete => "pre-delete",
            Self::PostDelete => "post-delete",
            Self::Sync => "sync",
            Self::SyncFail => "sync-fail",
        })
    }
}

/// Says that an earlier revision is enforced in place of the newest.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct Rollback {
    pub from: u32,
    pub to: u32,
    pub cause: String,
}

/// The value of the annotation `desiredconfig.dev/rollback-state`, as JSON. It repeats what the status says of a
/// rollback, since a restore from a backup brings annotations back and no status.
#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct RollbackState {
    /// The last request that was handled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handled: Option<String>,
    /// During a rollback, the digest of the public manifests that are not to be applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_content: Option<String>,
}

/// The value of the annotation `desiredconfig.dev/rollback`, as JSON.
#[derive(Debug, Deserialize, Serialize)]
pub struct RollbackRequest {
    /// The newest revision when the request was made. A later one makes the request void.
    pub from: u32,
    /// The revision to go back to. Without it, the request ends a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u32>,
    /// When the request was made. This tells it from an earlier request for the same revisions.
    #[serde(default)]
    pub time: String,
}
