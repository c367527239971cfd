//! What the operator reports. `resources` is also the inventory that pruning goes by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    approval::{Approved, Pending},
    history::{HookEvent, ObservedSource, Revision, Rollback},
    source::Fetched,
    stage::StageStatus,
};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const DRIFTED: &str = "Drifted";
/// Only a config with a remote source has this condition.
pub const SOURCE_READY: &str = "SourceReady";
/// The reason of Ready and of Stalled while an earlier revision is enforced.
pub const ROLLED_BACK: &str = "RolledBack";

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status describes. It is -1 until the first reconcile.
    #[serde(default = "never_observed")]
    pub observed_generation: i64,
    // The list is atomic, since only the operator writes it. If it were keyed by type, each condition would get a
    // record in `managedFields`, and a status write would cost the API server a fifth more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// The summary as `kubectl get` prints it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ready_of_total: String,
    /// The inventory: every object that the config lists or still owns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Entry>,
    /// The `dependsOn` and `waitFor` entries that do not hold yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    /// The last ten corrections, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    /// The versions of `resourcesFrom` that this status describes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed_sources: Vec<ObservedSource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetched: Option<Box<Fetched>>,
    /// The last `desiredconfig.dev/reconcile-requested-at` that was carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// When the work that is under way last advanced. The progress deadline counts from this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_progress_time: Option<String>,
    /// The number of the revision that is enforced now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The revisions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Revision>,
    /// This is set while an earlier revision is enforced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The last `desiredconfig.dev/rollback` that was carried out or refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_rollback: Option<String>,
    /// The hook events that deleting the config has yet to go through. It is empty for a config with no delete hook.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delete_hooks: Vec<HookEvent>,
    /// This is set while a change waits for an approval or a window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Box<Pending>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<Box<Approved>>,
    /// Identifies the other cluster that the objects are in, by the UID of its kube-system namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// A digest of that cluster's address and certificate authority, as the operator last accepted them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_server: Option<String>,
    /// Identifies this cluster in the owner annotations of the objects in the other one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home_cluster: Option<String>,
    /// For a set, how far its rollout has come in each stage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
}

fn never_observed() -> i64 {
    -1
}

impl Default for Status {
    fn default() -> Self {
        Self {
            observed_generation: never_observed(),
            conditions: Vec::new(),
            summary: None,
            ready_of_total: String::new(),
            resources: Vec::new(),
            waiting_for: Vec::new(),
            corrections: Vec::new(),
            observed_sources: Vec::new(),
            fetched: None,
            last_handled_reconcile_at: None,
            last_progress_time: None,
            revision: None,
            history: Vec::new(),
            rollback: None,
            last_handled_rollback: None,
            delete_hooks: Vec::new(),
            pending: None,
            approved: None,
            cluster: None,
            cluster_server: None,
            home_cluster: None,
            stages: Vec::new(),
        }
    }
}

impl Status {
    /// Returns whether no pass has reported anything but the identity of the config's cluster.
    pub fn is_blank(&self) -> bool {
        let [cluster, cluster_server, home_cluster] =
            [&self.cluster, &self.cluster_server, &self.home_cluster].map(Clone::clone);
        *self == Self { cluster, cluster_server, home_cluster, ..Self::default() }
    }

    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Returns whether the status describes this spec and these sources. A commit that changes no manifest makes no
    /// difference.
    pub fn is_up_to_date_with(&self, generation: i64, sources: &[ObservedSource], fetched: Option<&Fetched>) -> bool {
        self.observed_generation == generation
            && match fetched {
                Some(fetched) => self.fetched.as_ref().is_some_and(|own| own.version == fetched.version),
                None => self.observed_sources == sources,
            }
    }

    /// Returns whether the condition is true. It does not check which generation the status describes.
    pub fn holds(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled, Drifted or SourceReady.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    pub observed_generation: i64,
    pub last_transition_time: String,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct Summary {
    pub total: u32,
    pub ready: u32,
    /// The number of objects that differ from their manifests or are missing.
    pub drifted: u32,
    /// For a set, the number of configs that have its newest content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    pub sync: SyncState,
    pub readiness: Readiness,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The API server could not confirm the comparison with a dry run, so `sync` is the operator's own verdict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    /// How many further differences were cut from `drift`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_omitted: u32,
    /// This is set for an entry of `patches`, `absent` or `staticPods`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// How the config came to own the object. It is unset while the config does not own it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wave: i32,
    /// The manifest's `desiredconfig.dev/prune` annotation, or `keep` if another tool's annotation says the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prune: Option<PruneOverride>,
    /// This is set if an annotation of the manifest keeps the object only from pruning, or only when the config is
    /// deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_on: Option<Occasion>,
    /// An opaque value that identifies the manifest that was last applied. It is never derived from a secret value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<String>,
    /// The server or its admission changed a declared value when the manifest was applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mutated: bool,
    /// An opaque list of the undeclared fields that are not drift, because their manager set them before it counted as
    /// a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spared: Option<String>,
    /// An opaque list of the declared empty values that corrections have put back, and how often.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub restored: String,
    /// An opaque list of the declared fields that a controller owns because it rewrote them with an equivalent value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lent: String,
    /// For a ConfigMap or Secret, this is when its data last changed. For a workload, it is the latest such change
    /// among those that its pods use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_changed_at: Option<String>,
    /// The workload's pods were not restarted for that change, and no edit has restarted them since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_rolled: bool,
    /// The revision and the event that a hook last ran for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook_run: Option<String>,
    /// How a hook, or a Job that removes itself, ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<Readiness>,
    /// An opaque value for the last `reconcile --rerun` that ran this Job again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun_for: Option<String>,
    /// The API server's warnings from the last write of the object. They are also in `message`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub warning: String,
}

impl Entry {
    /// Whether the config owns the object and has applied a manifest to it.
    pub fn is_written(&self) -> bool {
        self.applied.is_some() && self.origin.is_some()
    }

    /// Returns whether the object differs from its manifest or is missing.
    pub fn differs(&self) -> bool {
        matches!(self.sync, SyncState::Drifted | SyncState::Missing)
            || (self.sync == SyncState::Failed && (self.drift_omitted > 0 || !self.drift.is_empty()))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq, Hash)]
pub enum SyncState {
    InSync,
    Drifted,
    Missing,
    #[default]
    Pending,
    Conflict,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq, Hash)]
pub enum Readiness {
    Ready,
    #[default]
    Progressing,
    Failed,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq, Hash)]
pub enum Role {
    Patch,
    Absent,
    StaticPod,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Created,
    Adopted,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum PruneOverride {
    Keep,
    Delete,
}

/// Why a config removes an object: Prune if it no longer lists the object, and Deletion if the config itself is
/// deleted.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum Occasion {
    Prune,
    Deletion,
}

/// One field that differs. A string is shown as it is, anything else as JSON.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct Drift {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub desired: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<String>,
    /// The field manager that set the live value. The server records none for a removal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

/// Describes drift in one line, such as `.spec.replicas by kubectl (and 2 more)`.
pub fn summarize(drift: &[Drift], omitted: u32) -> Option<String> {
    let first = drift.iter().find(|field| field.manager.is_some()).or(drift.first())?;
    let by = first.manager.as_ref().map(|manager| format!(" by {manager}")).unwrap_or_default();
    Some(and_more(format!("{}{by}", first.path), drift.len() - 1 + omitted as usize))
}

/// Appends `(and 2 more)` to the text, unless `more` is zero.
pub fn and_more(first: String, more: usize) -> String {
    if more == 0 { first } else { format!("{first} (and {more} more)") }
}

/// A correction of drift in one object.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Correction {
    pub time: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// Says what happened if `drift` cannot, for example that the object had been deleted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    /// How many further differences were cut from `drift`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_omitted: u32,
}
