//! What is remembered of a config between passes. All of it can be lost: it saves requests, and the truth is in the
//! status and on the objects.

use std::{collections::HashMap, sync::Arc, time::Instant};

use desiredconfig_core::{
    api::Status,
    model::{Finding, ObjectKey, Outcome, Stall},
    plan::{Desired, object::Checked, pacing::Contest, static_pods::Recall},
    status::Progress,
};

use super::{
    backoff::Backoff,
    world::{Objects, Watch},
};

pub struct Memory<W> {
    /// The latest status, which is ahead of the stored one while that can't be written.
    pub(super) status: Option<Arc<Status>>,
    pub(super) objects: HashMap<ObjectKey, Box<Notes<W>>>,
    /// When the objects that are to be removed were first found so, and under which version of the config.
    pub(super) removing_since: Option<(u64, Instant)>,
    /// The workloads that this removal has deleted, whose pods may still be stopping.
    pub(super) deleted_workloads: Vec<ObjectKey>,
    /// The newest revision's number and whole digest, if the status does not have that.
    pub(super) newest: Option<(u32, String)>,
    /// The revision that the config is rolled back to, by its number and the config's generation.
    pub(super) restored: Option<((u32, i64), Arc<Desired>)>,
    pub(super) revision_backoff: Backoff,
    pub(super) source_missing_since: Option<Instant>,
    pub(super) static_pods: Option<Box<StaticPods<W>>>,
    pub(super) progress: Progress,
    pub(super) backoff: Backoff,
    /// Counts the passes.
    pub(super) pass: u64,
}

/// What is remembered of one object.
pub struct Notes<W> {
    pub(super) watch: W,
    /// The last outcome, which stands until the watch tells of a change, with a hash of what it was worked out from.
    pub(super) last: Option<(u64, Outcome)>,
    /// The pass that made it.
    pub(super) pass: u64,
    pub(super) checked: Option<Remembered>,
    /// A hash of the manifest and the live object with which the last attempt failed.
    pub(super) failed_with: Option<u64>,
    pub(super) backoff: Backoff,
    pub(super) contest: Contest,
    /// These three are those of [`Recall`](desiredconfig_core::plan::object::Recall).
    pub(super) applied: Option<String>,
    pub(super) deleted: Option<String>,
    pub(super) owes_apply: bool,
}

/// What is remembered of a config that has static pods.
pub(super) struct StaticPods<W> {
    /// On the mirror pods, the board and the nodes that it names.
    pub watches: HashMap<ObjectKey, W>,
    pub recall: Recall,
    pub backoff: Backoff,
}

pub(super) struct Remembered {
    pub inputs: u64,
    pub checked: Checked,
    /// When to ask again a server that could not be asked.
    pub until: Option<Instant>,
}

impl<W> Default for Memory<W> {
    fn default() -> Self {
        Self {
            status: None,
            objects: HashMap::new(),
            removing_since: None,
            deleted_workloads: Vec::new(),
            newest: None,
            restored: None,
            revision_backoff: Backoff::default(),
            source_missing_since: None,
            static_pods: None,
            progress: Progress::default(),
            backoff: Backoff::default(),
            pass: 0,
        }
    }
}

impl<W: Watch> Memory<W> {
    /// For an object that is in view before the first pass.
    pub fn watch(&mut self, key: ObjectKey, watch: W) {
        self.objects.insert(key, Notes::new(watch));
    }

    /// The notes are the caller's until it puts them back.
    pub(super) fn take(&mut self, world: &impl Objects<Watch = W>, key: &ObjectKey) -> Box<Notes<W>> {
        self.objects.remove(key).unwrap_or_else(|| Notes::new(world.watch()))
    }

    pub(super) fn outcome(&self, key: &ObjectKey) -> Option<&Outcome> {
        self.objects.get(key)?.outcome()
    }

    pub(super) fn finding(&self, key: &ObjectKey) -> Option<&Finding> {
        Some(&self.outcome(key)?.finding)
    }

    /// Nothing is being removed.
    pub(super) fn end_removal(&mut self) {
        (self.removing_since, self.deleted_workloads) = (None, Vec::new());
    }

    /// Ends every watch, and forgets every verdict. What has been applied stays known.
    pub(super) fn suspend(&mut self) {
        self.static_pods = None;
        for notes in self.objects.values_mut() {
            notes.watch.stop();
            (notes.last, notes.checked) = (None, None);
        }
    }
}

impl<W: Watch> Notes<W> {
    pub fn new(watch: W) -> Box<Self> {
        Box::new(Self {
            watch,
            last: None,
            pass: 0,
            checked: None,
            failed_with: None,
            backoff: Backoff::default(),
            contest: Contest::default(),
            applied: None,
            deleted: None,
            owes_apply: false,
        })
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.last.as_ref().map(|(_, outcome)| outcome)
    }

    /// The last outcome, if it was made from these inputs and is not due to be made again. A conflict depends on
    /// another config, so it never stands.
    pub(super) fn standing(&self, inputs: u64, now: Instant) -> Option<&Outcome> {
        let (before, outcome) = self.last.as_ref()?;
        (*before == inputs && !outcome.finding.stalls(Stall::Conflict) && outcome.retry.is_none_or(|at| now < at))
            .then_some(outcome)
    }
}
