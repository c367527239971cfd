//! What a pass can see and do. There is one trait for each job.
//!
//! [`Cluster`] and [`Nodes`] are the cluster that the objects go to. The others belong to the cluster that holds the config.
//! An error from any of them means "not known", and never "no".

#![allow(async_fn_in_trait, reason = "each caller knows the implementation, and so whether its futures are Send")]

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use kube_core::Selector;
use serde_json::Value;

use crate::{
    api::{ClusterRef, Entry, Labels, RollbackState, SnapshotRef, Spec, Status},
    compare::Secrecy,
    discovery::Kind,
    model::{
        Config, ConfigId, Error, GroupKind, ObjectKey, Refusal, SnapshotError, inputs::InputRef,
        provenance::RequiredRead,
    },
    plan::{
        Desired, ReconcileOptions, WaitTarget, Write, WriteResult,
        cluster::Connection,
        deletion::Teardown,
        dependency_graph::Component,
        moves::{ListProgress, RelatedConfig},
        ownership::{OtherConfig, Peer},
        pods::ActivePod,
        quota::Room,
        static_pods::ActingAs,
    },
    readiness::{self, CompiledRule, Verdict},
    set::{Purpose, RemoteQuery, Resolved},
    source::{InputValue, InputValues, Renders, Snapshot, SnapshotLocation, SnapshotSlot, chart::Earlier},
};

/// All the ports of one pass over one config.
pub trait Ports: Runtime {
    type Watch: Watch;
    type Cluster: Cluster<Watch = Self::Watch>;
    type Nodes: Nodes<Watch = Self::Watch>;
    type ConfigStore: ConfigStore;
    type Sources: Sources<Watch = Self::Watch>;
    type Snapshots: SnapshotStore<Watch = Self::Watch>;
    type OtherConfigs: OtherConfigs;

    fn cluster(&self) -> &Self::Cluster;
    fn nodes(&self) -> &Self::Nodes;
    fn config_store(&self) -> &Self::ConfigStore;
    fn sources(&self) -> &Self::Sources;
    fn snapshots(&self) -> &Self::Snapshots;
    fn other_configs(&self) -> &Self::OtherConfigs;
}

/// Who runs the pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Operator,
    ReadOnlyOperator,
    Preview,
}

/// The process that the pass runs in: its clocks and its threads.
pub trait Runtime {
    fn runner(&self) -> Runner;
    fn now(&self) -> Instant;
    fn timestamp(&self) -> Timestamp;
    /// Lets other passes run, if this one has had the thread for long.
    async fn yield_if_busy(&self);
    /// Runs work that takes long, without holding up other passes.
    fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T;
}

/// Keeps in view whatever was last read through it. A change to that brings another pass.
pub trait Watch {
    /// Whether anything may have changed since the last call.
    fn take_change(&self) -> bool;
    /// Whether a change would go unnoticed, so that the reader has to come back by itself.
    fn is_down(&self) -> bool;
    /// Returns the object as it was when it was deleted, if that was seen.
    fn last_seen(&self) -> Option<Value>;
    fn stop(&mut self);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadFrom {
    /// The cache, if a watch keeps that current, and otherwise the server.
    Cache,
    Server,
}

/// Whether a kind must be served in the version that is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VersionMatch {
    Exact,
    Any,
}

/// The object that a request is about.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub kind: &'a Kind,
    pub key: &'a ObjectKey,
    pub secrecy: Secrecy,
}

pub struct ReadinessQuery<'a> {
    pub kind: &'a Kind,
    pub live: &'a Value,
    pub rule: Option<&'a CompiledRule>,
    /// What the pass knows of the object. The port adds the pods and whatever else is in the cluster.
    pub context: readiness::VerdictInputs<'a>,
}

pub struct ReadinessAnswer {
    pub verdict: Verdict,
    /// When to ask again, if no watch would tell of a change.
    pub recheck_at: Option<Instant>,
}

/// The target cluster's objects, as the config's identity may see and change them.
pub trait Cluster {
    type Watch;

    /// Follows the Secret to its cluster, as the config's identity. A pass over a config with `spec.cluster` calls this
    /// first, and makes other calls only if that cluster is up.
    async fn connect(&self, cluster: &ClusterRef) -> Connection;
    /// Returns why that cluster cannot be reached, if it has gone down since.
    fn outage(&self) -> Option<String>;
    fn new_watch(&self) -> Self::Watch;
    /// Fails with `UnknownKind` only if the server has said that it does not serve the kind.
    async fn kind(&self, api_version: &str, of: &GroupKind, version: VersionMatch) -> Result<Kind, Error>;
    /// Reads the object from the server, without watching it.
    async fn get(&self, target: Target<'_>) -> Result<Option<Value>, Error>;
    async fn read(&self, watch: &mut Self::Watch, target: Target<'_>, from: ReadFrom) -> Result<Option<Value>, Error>;
    /// Returns the objects that an entry of `waitFor` names.
    async fn find(&self, watch: &mut Self::Watch, kind: &Kind, wait: &WaitTarget) -> Result<Vec<Value>, Error>;
    async fn dry_run(
        &self,
        options: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal>;
    /// Makes the write only if the object is still as `live` has it.
    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        watch: &Self::Watch,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<WriteResult, Refusal>;
    async fn readiness(&self, watch: &mut Self::Watch, query: ReadinessQuery<'_>) -> Result<ReadinessAnswer, Error>;
    /// Returns the namespace's pods that have not finished.
    async fn pods(&self, namespace: &str) -> Result<Vec<ActivePod>, Error>;
    /// Returns at least those pods of a StatefulSet that are neither Ready nor of its newest template.
    async fn outdated_pods(&self, stateful_set: &Value) -> Result<Vec<Value>, Error>;
    /// Deletes exactly this version of the pod, with the pod's own grace period.
    async fn delete_pod(&self, pod: &Value) -> Result<(), Error>;
}

/// The target cluster's nodes, and the way to their agents.
pub trait Nodes {
    type Watch;

    fn authority(&self) -> ActingAs;
    /// Returns the names of the nodes that have these labels.
    async fn select(&self, watch: &mut Self::Watch, labels: &Labels, from: ReadFrom) -> Result<Vec<String>, Error>;
    /// Returns why the server would call this pod invalid, if it would and the identity may ask.
    async fn validate_pod(&self, pod: &Value) -> Result<Option<String>, Error>;
    /// Gives the board this data, unless it has changed since it was read as `live`.
    async fn write_board(&self, live: Option<&Value>, data: Value) -> Result<(), Error>;
}

/// The config's own object.
pub trait ConfigStore {
    /// Adds the finalizer unless it is there, and with it the first inventory, if that is not empty.
    async fn add_finalizer(&self, first_inventory: &[Entry]) -> Result<(), Error>;
    async fn remove_finalizer(&self) -> Result<(), Error>;
    /// Fails as stale if someone else has written the status since the pass read it.
    async fn write_status(&self, status: &Arc<Status>) -> Result<(), Error>;
    /// Sets the annotation that lets a rollback outlast the status. `None` removes it.
    async fn write_rollback_state(&self, state: Option<&RollbackState>) -> Result<(), Error>;
    /// Returns what else is being deleted along with the config.
    async fn teardown(&self) -> Result<Teardown, Error>;
    /// Returns when the API server that holds the config was last out of reach for more than a moment.
    fn last_outage(&self) -> Option<Timestamp> {
        None
    }
}

/// Where the config's manifests come from, as its identity may read them.
pub trait Sources {
    type Watch;

    fn new_watch(&self) -> Self::Watch;
    async fn read_input(&self, watch: &mut Self::Watch, input: &InputRef, from: ReadFrom) -> Result<InputValue, Error>;
    /// Fails unless the config's identity may make this read.
    async fn require_read(&self, read: &RequiredRead) -> Result<(), Error>;
    /// Returns how far the spec's remote sources are rendered. The operator keeps polling and rendering them in the
    /// background, and a new result brings another pass.
    async fn render(&self, spec: &Spec, inputs: &InputValues, earlier: Arc<Earlier>) -> Renders;
    /// Returns the metadata of the Secrets in a set's namespace that the selector matches.
    async fn list_secrets(&self, watch: &mut Self::Watch, selector: &Selector) -> Result<Vec<Value>, Error>;
    /// Returns the answer to each of a set's queries, or `None` while any is under way. The operator keeps polling for
    /// these queries and for no other of this purpose, and a new answer brings another pass.
    async fn resolve(
        &self,
        purpose: Purpose,
        queries: &[RemoteQuery],
        inputs: &InputValues,
    ) -> Result<Option<Vec<Resolved>>, Error>;
    /// Says what a render in the background is to start from, now that the pass has ended.
    fn set_earlier(&self, earlier: Arc<Earlier>);
    /// Ends the polling and forgets its results, so that the next `render` polls at once and renders anew.
    fn stop_rendering(&self);
}

/// The config's snapshots.
pub trait SnapshotStore {
    type Watch;

    fn new_watch(&self) -> Self::Watch;
    async fn load(&self, slot: SnapshotSlot, reference: &SnapshotRef) -> Result<Snapshot, SnapshotError>;
    async fn save(
        &self,
        watch: &mut Self::Watch,
        slot: SnapshotSlot,
        desired: &Desired,
    ) -> Result<SnapshotRef, SnapshotError>;
    /// Whether the server has said that a part of the snapshot is gone.
    async fn is_gone(&self, watch: &mut Self::Watch, location: SnapshotLocation, from: ReadFrom)
    -> Result<bool, Error>;
    async fn delete(&self, location: SnapshotLocation) -> Result<(), Error>;
    /// Searches for the config's snapshots, and so also deletes those that no status names.
    async fn delete_all(&self) -> Result<(), Error>;
    /// Returns what is known of the quotas in the config's namespace. Once they get tight, a change brings another pass.
    fn secret_quotas(&self) -> Option<SecretQuotas> {
        None
    }
}

pub struct SecretQuotas {
    pub rooms: Vec<Room>,
    /// It is another whenever the rooms have changed, and never 0.
    pub version: u64,
}

/// The objects that a config has in its manifests.
#[derive(Default, PartialEq)]
pub struct Listing {
    pub enforced: Vec<ObjectKey>,
    /// These are only in content that the config does not enforce now.
    pub held_back: Vec<ObjectKey>,
}

/// The other configs, and what this one makes known to them.
pub trait OtherConfigs {
    fn publish_listing(&self, listing: Listing);
    fn publish_progress(&self, progress: ListProgress);

    /// Returns the config of this name, as far as one object is concerned. A change to it brings another pass.
    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer;
    /// Returns the other configs that list the object. A change to them brings another pass.
    async fn listers(&self, key: &ObjectKey) -> Result<Vec<OtherConfig>, Error>;
    /// Whether the other config's identity may write the object.
    async fn may_write(&self, other: &ConfigId, target: Target<'_>) -> Result<bool, Error>;
    async fn related(&self) -> Result<Vec<RelatedConfig>, Error>;
    /// Has the other config's remotes polled at once, unless a poll has begun since this time.
    fn request_poll(&self, other: &ConfigId, since: Instant);
    /// Whether a config that changed before this time may list objects that nobody knows of yet.
    fn is_any_unread(&self, before: Instant) -> bool;

    /// Returns the config as it is last known. That can be this very config, in a newer version than the pass has.
    fn get(&self, id: &ConfigId) -> Option<Arc<Config>>;
    /// Has the next change to that config bring another pass.
    fn follow(&self, id: &ConfigId);
    /// Fails unless this config's identity may read that config or, with no name, all of the namespace's.
    async fn require_read(&self, namespace: &str, name: Option<&str>) -> Result<(), Error>;
    /// Returns the configs that depend on each other in a cycle, if this config and the other are both among them.
    fn dependency_cycle(&self, other: &ConfigId) -> Option<Arc<Component>>;
}
