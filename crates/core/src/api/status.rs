//! What the operator reports. `resources` is also the inventory that pruning goes by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    history::{ObservedSource, Revision, Rollback},
    source::Fetched,
};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const DRIFTED: &str = "Drifted";
/// Only of a config with a remote source.
pub const SOURCE_READY: &str = "SourceReady";
/// The reason of Ready and of Stalled while an earlier revision is enforced.
pub const ROLLED_BACK: &str = "RolledBack";

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status speaks of; -1 until the first reconcile.
    #[serde(default = "never_observed")]
    pub observed_generation: i64,
    // Atomic, since only the operator writes them. Keyed by type they would get a record each in `managedFields`,
    // which makes a status write a fifth dearer for the API server.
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
    /// The versions of `resourcesFrom` that this status speaks of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed_sources: Vec<ObservedSource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetched: Option<Box<Fetched>>,
    /// The last `desiredconfig.dev/reconcile-requested-at` that was carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// While work is under way: when it last advanced. The progress deadline counts from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_progress_time: Option<String>,
    /// The number of the revision that is enforced now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The revisions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Revision>,
    /// Set while an earlier revision is enforced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The last `desiredconfig.dev/rollback` that was carried out or refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_rollback: Option<String>,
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
        }
    }
}

impl Status {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether it is of this spec and these sources. A commit that changes no manifest makes no difference.
    pub fn is_up_to_date_with(&self, generation: i64, sources: &[ObservedSource], fetched: Option<&Fetched>) -> bool {
        self.observed_generation == generation
            && match fetched {
                Some(fetched) => self.fetched.as_ref().is_some_and(|own| own.version == fetched.version),
                None => self.observed_sources == sources,
            }
    }

    /// Whether the condition is true, of whichever generation this status speaks.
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
    /// Objects that differ or are missing.
    pub drifted: u32,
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
    /// The server could not be asked, so `sync` is the local verdict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    /// How many further differences were cut from `drift`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_omitted: u32,
    /// Set for an entry of `patches`, `absent` or `staticPods`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// How the config came to own the object. Unset while it does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wave: i32,
    /// The manifest's `desiredconfig.dev/prune` annotation, or `keep` for another tool's mark that says the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prune: Option<PruneOverride>,
    /// The one occasion on which a mark in the manifest keeps the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_on: Option<Occasion>,
    /// Identifies the manifest that was last applied. Opaque, and never derived from a secret value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<String>,
    /// The server or its admission changed a declared value when the manifest was applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mutated: bool,
    /// The undeclared fields that stay because their manager set them before it counted as a person. Opaque.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spared: Option<String>,
    /// The declared empty values that corrections have put back, and how often. Opaque.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub restored: String,
    /// The declared fields that a controller owns since it respelled them. Opaque.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lent: String,
    /// Of a ConfigMap or Secret: when its data last changed. Of a workload: the last such change that it has met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_changed_at: Option<String>,
    /// That change did not roll the workload, and no edit has since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_rolled: bool,
    /// Of a hook: the revision and the event that it last ran for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook_run: Option<String>,
    /// How a hook, or a Job that removes itself, ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<Readiness>,
    /// What the API server warned of when the object was last written. The message has it too.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub warning: String,
}

impl Entry {
    /// The object differs from its manifest or is missing, now.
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

/// Why a config lets go of an object: it no longer lists it, or is itself deleted.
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

/// `.spec.replicas by kubectl (and 2 more)`.
pub fn summarize(drift: &[Drift], omitted: u32) -> Option<String> {
    let first = drift.iter().find(|item| item.manager.is_some()).or(drift.first())?;
    let by = first.manager.as_ref().map(|manager| format!(" by {manager}")).unwrap_or_default();
    Some(and_more(format!("{}{by}", first.path), drift.len() - 1 + omitted as usize))
}

pub fn and_more(first: String, more: usize) -> String {
    if more == 0 { first } else { format!("{first} (and {more} more)") }
}

/// An object that was put back.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Correction {
    pub time: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// Says what happened where no field does: the object was deleted, or had to be.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    /// How many further differences were cut from `drift`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_omitted: u32,
}
