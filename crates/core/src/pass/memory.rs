//! What is remembered of a config between passes. All of it can be lost: it saves requests, and the truth is in the
//! status and on the objects.

mod approval;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

pub(super) use self::approval::{ApprovalMemory, HeldContent, KnownEffects, LastContent};
use super::{
    backoff::{Backoff, SlowRetry},
    conversion::ConversionMemory,
    ports::{Cluster, Watch},
    set_memory::{RolloutMemory, SetMemory},
};
use crate::{
    api::{Labels, ObservedSource, Status},
    model::{Error, Finding, Hold, ObjectKey, Outcome, SpecVersion, Stall, Waiting, hash::hash, inputs::InputRef},
    plan::{object::DriftCheck, pacing::CorrectionBackoff, revision::Observation, static_pods},
    source::{Content, ContentError, LastGood, SnapshotLocation, SnapshotSlot},
    status::{NotifiedState, Progress},
};

pub struct Memory<W> {
    /// The latest status, which is ahead of the stored one while that can't be written.
    pub(super) status: Option<Arc<Status>>,
    /// A hash of the last good content's snapshot, as the stored status named it when the last pass began.
    stored_snapshot: Option<u64>,
    /// The client of the other cluster that the last pass used, if it used one.
    pub(super) client_number: Option<u64>,
    /// Counts the passes.
    pub(super) pass_number: u64,
    pub(super) objects: HashMap<ObjectKey, Box<ObjectCache<W>>>,
    pub(super) sources: SourceMemory<W>,
    pub(super) revisions: RevisionMemory,
    pub(super) snapshots: SnapshotMemory<W>,
    pub(super) removal: RemovalMemory,
    pub(super) rollout: Option<Box<RolloutMemory>>,
    /// There is one for each entry of `waitFor`.
    pub(super) waits: Vec<WaitCache<W>>,
    pub(super) namespace: Option<Box<NamespaceMemory<W>>>,
    pub(super) static_pods: Option<Box<StaticPodMemory<W>>>,
    /// When the config last wrote a config that it lists.
    pub(super) child_written_at: Option<Instant>,
    /// For a config that is being deleted, the content that has its delete hooks, and the spec that it was read under.
    pub(super) final_content: Option<(SpecVersion, Arc<Content>)>,
    pub(super) progress: Progress,
    pub(super) notified: Option<NotifiedState>,
    /// Paces the retries after an error that belongs to no one object.
    pub(super) backoff: Backoff,
    pub(super) dependency_backoff: Backoff,
}

/// What is remembered of one object.
pub struct ObjectCache<W> {
    pub(super) watch: W,
    pub(super) last: Option<CachedOutcome>,
    /// The pass that last synced the object.
    pub(super) pass_number: u64,
    pub(super) checked: Option<CachedCheck>,
    /// A hash of the manifest and the live object with which the last attempt failed.
    pub(super) failed_with: Option<u64>,
    pub(super) backoff: Backoff,
    pub(super) contest: CorrectionBackoff,
    /// The digest of a secret manifest that is known to be applied.
    pub(super) applied_digest: Option<String>,
    /// The UID of the object that a delete removed. The cache may not have caught up.
    pub(super) deleted_uid: Option<String>,
    /// An update broke off, perhaps between its patch and its apply.
    pub(super) owes_apply: bool,
}

/// An outcome, which stands until the watch tells of a change.
pub(super) struct CachedOutcome {
    /// A hash of what it was worked out from.
    pub inputs: u64,
    pub outcome: Outcome,
}

/// A verdict on drift, which saves a comparison and a dry run.
pub(super) struct CachedCheck {
    pub inputs: u64,
    pub checked: DriftCheck,
    /// When to ask again a server that could not be asked.
    pub until: Option<Instant>,
}

pub(super) struct SourceMemory<W> {
    pub watches: HashMap<InputRef, W>,
    /// Content that was loaded before the pass, and that the loader gives as it is.
    pub preloaded: Option<Arc<Content>>,
    /// The last result for a config with no remote source.
    pub local: Option<Box<LocalLoad>>,
    /// The last content of a packed config, and the spec whose rules it has.
    pub last_packed: Option<(SpecVersion, Arc<Content>)>,
    pub remote: Option<Box<RemoteMemory>>,
    pub set: Option<Box<SetMemory<W>>>,
    pub input_missing_since: Option<Instant>,
    pub conversion: Option<Box<ConversionMemory<W>>>,
    pub backoff: Backoff,
}

pub(super) struct LocalLoad {
    pub spec_version: SpecVersion,
    pub observed: Vec<ObservedSource>,
    /// A hash of what `convert` was told of the cluster.
    pub answers: u64,
    pub result: Result<Arc<Content>, ContentError>,
}

pub(super) struct RemoteMemory {
    pub spec_version: SpecVersion,
    pub spec_seen_at: Instant,
    /// A hash of the requests for a reconcile and for new generated values that the polling was started under.
    pub requests: u64,
    /// The request for new generated values that the config had when it was first seen.
    pub first_regenerate_request: Option<String>,
    /// The spec and its inputs are those that the last good content was made from.
    pub has_same_basis: bool,
    /// The content that the last pass has enforced in a rollback.
    pub rolled_back_to: Option<Arc<Content>>,
    pub last_good: LastGood,
    pub assembly: Option<Assembly>,
    pub save_retry: SlowRetry,
}

/// The last attempt to make content of the renders.
pub(super) struct Assembly {
    /// A hash of what it was made from.
    pub inputs: u64,
    pub refusal: Option<Error>,
}

#[derive(Default)]
pub(super) struct RevisionMemory {
    /// The newest revision's number and its whole digest, if the status does not have that. The number is 0 for
    /// content that a lost rollback holds back.
    pub newest_digest: Option<(u32, String)>,
    /// Paces the replacement of earlier revisions' snapshots by Secrets.
    pub protect_retry: SlowRetry,
    pub rolled_back_to: Option<Box<RestoredRevision>>,
    pub approval: ApprovalMemory,
    pub observation: Observation,
    pub save_retry: SlowRetry,
    pub backoff: Backoff,
}

pub(super) struct RestoredRevision {
    /// Identifies the snapshot, and the rules that it was restored under.
    pub pin: String,
    pub spec_version: SpecVersion,
    pub content: Arc<Content>,
}

pub(super) struct SnapshotMemory<W> {
    /// The snapshots that may exist. Each is deleted once the stored status no longer names it.
    pub known: Vec<SnapshotLocation>,
    /// The watches on the snapshots whose content is at hand, so that they can be stored again.
    pub watches: Vec<(SnapshotSlot, W)>,
    /// How often the server has refused to delete the snapshots of a config that is being deleted.
    pub refusals: u8,
    /// The version of the quotas for which snapshots were last given up. Only a later one shows the room that has made.
    pub gave_way_at: u64,
}

#[derive(Default)]
pub(super) struct RemovalMemory {
    /// The version of the config that calls for the removal, and when that was first seen.
    pub requested: Option<(u64, Instant)>,
    /// The objects that may go, and since when all of them may.
    pub due: Option<Box<DueObjects>>,
    /// The workloads that this removal has deleted, whose pods may still be stopping.
    pub deleted_workloads: Vec<ObjectKey>,
    /// The last `reconcile --prune`, and the objects for which it has ended the wait.
    pub prune_request: Option<Box<PruneRequest>>,
}

pub(super) struct DueObjects {
    pub keys: HashSet<ObjectKey>,
    pub since: Instant,
}

pub(super) struct PruneRequest {
    pub requested_at: String,
    pub keys: HashSet<ObjectKey>,
}

/// What is remembered of one entry of `waitFor`.
pub(super) struct WaitCache<W> {
    pub watch: W,
    /// The watches on what each matching object's readiness depends on, by the object's name.
    pub matches: HashMap<String, W>,
    pub last: Option<CachedWait>,
    pub backoff: Backoff,
}

#[derive(Clone)]
pub(super) struct CachedWait {
    /// A hash of the spec's version and of the kind.
    pub inputs: u64,
    /// It is `None` if the entry holds.
    pub waiting: Option<Waiting>,
    pub recheck_at: Option<Instant>,
}

/// What is remembered of a config that creates its target namespace.
pub(super) struct NamespaceMemory<W> {
    /// The watch stays with this Namespace, whatever is read through it later.
    pub key: ObjectKey,
    pub watch: W,
    pub backoff: Backoff,
}

/// What is remembered of a config that has static pods.
pub(super) struct StaticPodMemory<W> {
    /// The watches on the mirror pods, the board and the nodes that it names.
    pub watches: HashMap<ObjectKey, W>,
    pub selections: Vec<(Labels, W)>,
    pub facts: static_pods::RolloutCache,
    pub backoff: Backoff,
}

impl<W> Default for Memory<W> {
    fn default() -> Self {
        Self {
            status: None,
            stored_snapshot: None,
            client_number: None,
            pass_number: 0,
            objects: HashMap::new(),
            sources: SourceMemory {
                watches: HashMap::new(),
                preloaded: None,
                local: None,
                last_packed: None,
                remote: None,
                set: None,
                input_missing_since: None,
                conversion: None,
                backoff: Backoff::default(),
            },
            revisions: RevisionMemory::default(),
            snapshots: SnapshotMemory { known: Vec::new(), watches: Vec::new(), refusals: 0, gave_way_at: 0 },
            removal: RemovalMemory::default(),
            rollout: None,
            waits: Vec::new(),
            namespace: None,
            static_pods: None,
            child_written_at: None,
            final_content: None,
            progress: Progress::default(),
            notified: None,
            backoff: Backoff::default(),
            dependency_backoff: Backoff::default(),
        }
    }
}

impl<W: Watch> Memory<W> {
    /// Begins with content that the [loader](super::load) has given already.
    pub fn with_content(content: Arc<Content>) -> Self {
        let mut memory = Self::default();
        memory.sources.preloaded = Some(content);
        memory
    }

    /// Takes a watch on an object that was started before the first pass.
    pub fn watch_object(&mut self, key: ObjectKey, watch: W) {
        self.objects.insert(key, ObjectCache::new(watch));
    }

    /// Takes a watch on a snapshot that was started before the first pass.
    pub fn watch_snapshot(&mut self, slot: SnapshotSlot, watch: W) {
        self.snapshots.watches.push((slot, watch));
    }

    /// Takes the object's cache out. It is the caller's until the caller puts it back.
    pub(super) fn take(&mut self, cluster: &impl Cluster<Watch = W>, key: &ObjectKey) -> Box<ObjectCache<W>> {
        self.objects.remove(key).unwrap_or_else(|| ObjectCache::new(cluster.new_watch()))
    }

    pub(super) fn outcome(&self, key: &ObjectKey) -> Option<&Outcome> {
        self.objects.get(key)?.outcome()
    }

    pub(super) fn finding(&self, key: &ObjectKey) -> Option<&Finding> {
        Some(&self.outcome(key)?.finding)
    }

    /// Forgets the status and the last good content if someone else has stored other content, as the late write of an
    /// earlier leader can. The content in memory would otherwise prune the objects that came with the other.
    pub(super) fn forget_if_overtaken(&mut self, stored: &Status) {
        let snapshot_in = |status: &Status| Some(hash(&status.fetched.as_ref()?.copy.as_ref()?.kept.digest));
        let snapshot = snapshot_in(stored);
        let is_new = std::mem::replace(&mut self.stored_snapshot, snapshot) != snapshot && snapshot.is_some();
        if is_new && self.status.as_deref().is_some_and(|own| snapshot_in(own) != snapshot) {
            self.status = None;
            self.sources.remote = None;
        }
    }

    /// Ends every watch on the target cluster, and forgets every verdict. What has been applied stays known.
    pub(super) fn suspend(&mut self) {
        self.namespace = None;
        self.static_pods = None;
        self.waits.clear();
        self.snapshots.watches.clear();
        self.removal.end();
        for cache in self.objects.values_mut() {
            cache.watch.stop();
            cache.last = None;
            cache.checked = None;
        }
    }
}

impl RemovalMemory {
    /// Notes that nothing is being removed.
    pub fn end(&mut self) {
        self.requested = None;
        self.due = None;
        self.deleted_workloads = Vec::new();
    }
}

impl<W: Watch> ObjectCache<W> {
    pub fn new(watch: W) -> Box<Self> {
        Box::new(Self {
            watch,
            last: None,
            pass_number: 0,
            checked: None,
            failed_with: None,
            backoff: Backoff::default(),
            contest: CorrectionBackoff::default(),
            applied_digest: None,
            deleted_uid: None,
            owes_apply: false,
        })
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.last.as_ref().map(|last| &last.outcome)
    }

    /// Returns the last outcome if it was worked out from these inputs.
    pub(super) fn outcome_for(&self, inputs: u64) -> Option<&Outcome> {
        self.last.as_ref().filter(|last| last.inputs == inputs).map(|last| &last.outcome)
    }

    /// Returns the last outcome if it was worked out from these inputs and is not due for a retry. A conflict, a
    /// shared CRD and a wait for a rollout depend on another config, so those are never reused.
    pub(super) fn reusable_outcome(&self, inputs: u64, now: Instant) -> Option<&Outcome> {
        let outcome = self.outcome_for(inputs)?;
        let depends_on_other = outcome.finding.stalls(Stall::Conflict)
            || matches!(outcome.finding.hold, Some(Hold::Shared | Hold::Rollout));
        (!depends_on_other && outcome.retry.is_none_or(|at| now < at)).then_some(outcome)
    }
}
