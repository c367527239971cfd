//! What a pass can see and do.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{Entry, Labels, SnapshotRef, Spec, Status},
    compare::Secrecy,
    model::{ConfigId, Error, Findings, GroupKind, ObjectKey, Owner, Record, Refusal, SourceState},
    plan::{
        Desired, ReconcileOptions, Reply, Write,
        deletion::Teardown,
        object::ObjectInput,
        ownership::{OtherConfig, Peer},
        pods::Pod,
        static_pods::{Authority, Selected},
    },
    readiness::{Rule, Verdict},
    status::{Change, events::Event},
};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    cluster::Kind,
    source::{Content, Snapshot},
};

/// The object that a request is about.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub kind: &'a Kind,
    pub key: &'a ObjectKey,
    pub secrecy: Secrecy,
}

/// Keeps one object in view between passes.
pub trait Watch {
    /// Whether the object, or anything that its verdict depends on, may have changed since the last call.
    fn take_change(&self) -> bool;
    /// Whether a change would go unnoticed, so that the object has to be read again in a while.
    fn is_blind(&self) -> bool;
    /// The object as it was when it was deleted, if that was seen.
    fn last_seen(&self) -> Option<Value>;
    fn stop(&mut self);
}

/// The cluster's objects, as the config's identity may see and change them.
pub trait Objects: Nodes {
    type Watch: Watch;

    fn now(&self) -> Instant;
    fn watch(&self) -> Self::Watch;
    /// Fails with `UnknownKind` for one that is not served.
    async fn kind(&self, api_version: &str, of: &GroupKind, any_version: bool) -> Result<Kind, Error>;
    /// With `fresh`, from the server and not from a cache.
    async fn read(&self, watch: &mut Self::Watch, target: Target<'_>, fresh: bool) -> Result<Option<Value>, Error>;
    async fn dry_run(
        &self,
        options: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal>;
    /// `live` is what the write was decided on.
    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        watch: &Self::Watch,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<Reply, Refusal>;
    /// The verdict on readiness, and when to judge again if no watch would tell of a change.
    async fn judge(
        &self,
        watch: &mut Self::Watch,
        kind: &Kind,
        of: (&ObjectInput<'_>, &Record),
        live: &Value,
        rule: Option<&Rule>,
    ) -> Result<(Verdict, Option<Instant>), Error>;
    /// Those of the namespace that have not finished, as far as they may be known.
    async fn pods(&self, namespace: &str) -> Result<Vec<Pod>, Error>;
}

/// The nodes, and the way to their agents.
pub trait Nodes {
    fn authority(&self) -> Authority;
    /// The nodes that each selector picks, and whether a change would go unnoticed. Other selectors are forgotten.
    async fn select(&mut self, selectors: &[Labels], fresh: bool) -> Result<(Selected, bool), Error>;
    /// Why the server would call this pod invalid, if it can be asked.
    async fn objection(&self, pod: &Value) -> Option<String>;
    /// Gives the board this data, unless it has changed since it was read as `live`.
    async fn post(&self, live: Option<&Value>, data: Value) -> Result<(), Error>;
}

/// The other configs, and what else this one waits for. A change in what was asked about brings another pass.
pub trait Peers {
    /// Makes known which objects this config has in `resources`.
    fn publish<'k>(&mut self, listed: impl Iterator<Item = &'k ObjectKey> + Clone);
    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer;
    async fn listers(&self, key: &ObjectKey) -> Vec<OtherConfig>;
    async fn may_write(&self, other: &Owner, target: Target<'_>) -> Result<bool, Error>;
    /// Whether a config that changed before this time may list objects that nobody knows of yet.
    fn is_any_unread(&self, before: Instant) -> bool;
    /// Whether this config has a newer spec than the pass has.
    fn is_superseded(&self) -> bool;
    /// Adds the entries of `dependsOn` that do not hold.
    async fn check_dependencies(&mut self, findings: &mut Findings);
    /// Adds the entries of `waitFor` in this wave that do not hold.
    async fn check_waits(&mut self, desired: &Desired, wave: i32, doubt: Doubt, findings: &mut Findings);
}

/// How much of what earlier passes found is to be looked at again.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Only what a watch or a timer says may have changed.
    None,
    /// Also what no watch covers, since this pass may turn the config Ready.
    Unwatched,
    All,
}

/// The copies of the config's revisions.
pub trait Copies {
    /// Fails with `InvalidSource` for one that is no longer as it was kept.
    async fn fetch(&self, revision: u32, kept: &SnapshotRef) -> Result<Snapshot, Error>;
}

/// The config itself: its sources, its finalizer, its status, its revisions and its Events.
pub trait Home: Copies {
    fn time(&self) -> Timestamp;
    fn is_read_only(&self) -> bool;
    /// The content, and when to load it again if no watch would tell of a change.
    async fn load(&mut self, spec: &Arc<Spec>, fresh: bool) -> Result<(Arc<Content>, Option<Instant>), Error>;
    /// After `load`, for a config with a remote source.
    fn standing(&self) -> Option<SourceState> {
        None
    }
    /// Ends the watches on all but the config's own objects.
    fn stop_waiting(&mut self);
    async fn teardown(&self) -> Result<Teardown, Error>;
    /// Adds the finalizer unless it is there, and with it the first inventory, if that is given.
    async fn hold(&mut self, first_inventory: &[Entry]) -> Result<(), Error>;
    async fn release(&mut self) -> Result<(), Error>;
    async fn store(&mut self, status: &Arc<Status>) -> Result<(), Error>;
    async fn keep(&self, revision: u32, desired: &Desired) -> Result<SnapshotRef, Error>;
    async fn discard(&self, revision: u32, kept: &SnapshotRef) -> Result<(), Error>;
    /// Sets the config's metrics. Without a status, it is one that can't be read.
    fn show(&mut self, status: Option<&Status>, is_paused: bool, corrections: usize);
    /// The records go out after the next `store`, so that a restart finds them told.
    fn record(&mut self, change: Change<'_>);
    fn tell(&self, event: Event);
    /// For a config whose namespace is being deleted, and takes no more Events.
    fn tell_operator(&self, event: Event);
}
