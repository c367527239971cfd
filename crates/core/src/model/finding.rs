//! What one pass found, for one object and for the whole config. A later pass can work all of it out again.

use std::{collections::HashSet, sync::Arc, time::Instant};

use super::{
    applied_change::AppliedChange,
    error::{Error, Severity, Stall},
    key::ObjectKey,
    record::Record,
    source_state::SourceVerdict,
};
use crate::api::{Drift, ObservedSource, Readiness, StageStatus, SyncState};

/// The state of one object. The default is that of an object which has not been checked.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub sync: SyncState,
    pub readiness: Readiness,
    pub message: String,
    /// All fields that differ. For a `Pending` object, they are the edit that is waiting.
    pub drift: Arc<[Drift]>,
    /// Why the server did not confirm the verdict with a dry run. The verdict is then that of the local comparison.
    pub confirmation_error: Option<Error>,
    /// The severity of the error that keeps the object from being in sync, if there is one.
    pub severity: Option<Severity>,
    pub hold: Option<Hold>,
    /// A hash that changes when the object's rollout advances.
    pub progress: u64,
    /// The addresses that a Service asks for, if its only problem is that another Service holds one of them.
    pub needed_addresses: Box<[String]>,
}

/// Why the config leaves something undone on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    /// The mode says only to report.
    Mode,
    /// A pause holds back an edit.
    Pause,
    /// Something keeps changing the object back.
    Contested,
    /// The object's CRD is in the same config, and is not served yet.
    CrdNotServed,
    /// The object is no longer listed, but a config in Observe mode does not prune.
    Unlisted,
    /// The object is no longer listed, but pods still need it.
    InUse,
    /// Other objects must be removed before this one.
    RemovalOrder,
    /// The object is no longer listed, and is pruned once all else is applied.
    NotYetPruned,
    /// The object is no longer listed, and another config may be about to take it over.
    Move,
    /// The object may be moving from or to another config of the same set, which the rollout has yet to reach. The config
    /// is Ready meanwhile, since the rollout waits for that.
    Rollout,
    /// The object is a CRD from a chart's `crds/`, and another config owns it.
    Shared,
    /// A trial of a removal has found that the object would be deleted.
    WouldBeDeleted,
    /// A trial of a removal has found that the object would outlast it.
    WouldStay,
}

impl Finding {
    pub fn new(sync: SyncState, message: impl Into<String>) -> Self {
        Self { sync, message: message.into(), ..Self::default() }
    }

    pub fn pending(message: impl Into<String>) -> Self {
        Self::new(SyncState::Pending, message)
    }

    pub fn held(hold: Hold, message: impl Into<String>) -> Self {
        Self { hold: Some(hold), ..Self::pending(message) }
    }

    /// Returns the finding for an object that is in sync, and whose readiness need not be evaluated.
    pub fn done(message: impl Into<String>) -> Self {
        Self { readiness: Readiness::Ready, ..Self::new(SyncState::InSync, message) }
    }

    /// Adds an error to the finding. Drift that was already found is kept.
    pub fn failed(self, error: Error) -> Self {
        let (sync, readiness) = match error.severity {
            Severity::Stalling(Stall::Conflict) => (SyncState::Conflict, Readiness::Failed),
            Severity::Stalling(_) => (SyncState::Failed, Readiness::Failed),
            _ if self.differs() => (self.sync, Readiness::Progressing),
            _ => (SyncState::Pending, Readiness::Progressing),
        };
        let drift = if self.differs() { self.drift } else { Arc::default() };
        Self { sync, readiness, drift, message: error.message, severity: Some(error.severity), ..self }
    }

    /// Adds a clause to the message.
    pub fn note(&mut self, clause: &str) {
        if !clause.is_empty() {
            self.message.extend([if self.message.is_empty() { "" } else { "; " }, clause]);
        }
    }

    /// Returns whether the verdict is only the local one. A server that refuses the manifest has thereby confirmed that
    /// the object differs.
    pub fn is_unconfirmed(&self) -> bool {
        self.confirmation_error.as_ref().is_some_and(|error| !error.blames_the_manifest())
    }

    pub fn stalls(&self, stall: Stall) -> bool {
        self.severity == Some(stall.into())
    }

    /// Returns whether the object differs from its manifest or is missing.
    pub fn differs(&self) -> bool {
        matches!(self.sync, SyncState::Drifted | SyncState::Missing)
            || (self.sync == SyncState::Failed && !self.drift.is_empty())
    }

    /// Returns whether the object lets higher waves go ahead, and lets the config be Ready.
    pub fn is_done(&self) -> bool {
        matches!(self.hold, Some(Hold::Unlisted | Hold::Rollout))
            || (self.readiness == Readiness::Ready
                && matches!(self.sync, SyncState::InSync | SyncState::Drifted)
                && self.severity.is_none()
                && self.hold != Some(Hold::Pause))
    }
}

/// One object's inventory record and finding after a pass.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub record: Record,
    pub finding: Finding,
    /// When to check the object again even if no watch reports a change.
    pub retry: Option<Instant>,
}

impl Outcome {
    pub fn new(record: Record, finding: Finding) -> Self {
        Self { record, finding, retry: None }
    }

    /// Returns the finding's message, after the object's kind and name.
    pub fn describe(&self) -> String {
        format!("{}: {}", self.record.key, self.finding.message)
    }
}

/// What a pass over a set adds to its status.
pub struct RolloutStatus {
    pub stages: Vec<StageStatus>,
    pub updated: usize,
    /// How many configs wait for their stage to be created.
    pub uncreated: usize,
}

/// An unmet `dependsOn` or `waitFor`.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub error: Error,
    pub reason: &'static str,
    pub progress: u64,
}

/// Everything that one pass found for a config.
#[derive(Default)]
pub struct Findings {
    /// The inventory after the pass.
    pub outcomes: Vec<Outcome>,
    /// The objects among the outcomes that the config no longer lists.
    pub dropped: HashSet<ObjectKey>,
    pub waiting: Vec<Waiting>,
    /// The errors that concern the config as a whole.
    pub problems: Vec<Error>,
    pub applied_changes: Vec<AppliedChange>,
    pub sources: Vec<ObservedSource>,
    /// The state of the remote sources, if the config has any.
    pub remote: Option<Box<SourceVerdict>>,
    /// For a set whose configs were compared, how far its rollout has come.
    pub rollout: Option<Box<RolloutStatus>>,
    /// What the author should know about this version of the config. Each is an Event's reason and its message.
    pub warnings: Vec<(&'static str, String)>,
    /// Whether the pass checked no object. The outcomes then only carry the inventory over.
    pub unchecked: bool,
    /// Why the config's cluster cannot be reached. Nothing else that was found then says how the config is doing.
    pub outage: Option<String>,
    /// Whether an entry of `dependsOn` is not met.
    pub lacks_dependency: bool,
    /// Whether each of those is a config that waits for an approval or a window, which has no time limit.
    pub dependencies_await_approval: bool,
    /// Whether the pass has found a change waiting, and nothing wrong with the sources or the windows.
    pub is_change_waiting: bool,
    /// When the next pass is due even if no watch reports a change.
    pub retry: Option<Instant>,
}

impl Findings {
    /// Makes sure that the next pass comes no later than `at`.
    pub fn retry_by(&mut self, at: Option<Instant>) {
        self.retry = earlier(self.retry, at);
    }

    /// Adds what one step of the pass has found.
    pub fn absorb(&mut self, step: Findings) {
        self.outcomes.extend(step.outcomes);
        self.problems.extend(step.problems);
        self.waiting.extend(step.waiting);
        self.applied_changes.extend(step.applied_changes);
        self.retry_by(step.retry);
    }

    /// Whether a dropped object waits for another config, and all else is done or is only queued behind it.
    pub fn only_waits_for_other_configs(&self) -> bool {
        let is_done_or_queued = |Outcome { finding, .. }: &Outcome| {
            finding.is_done()
                || (finding.sync == SyncState::Pending && matches!(finding.hold, Some(Hold::Move | Hold::RemovalOrder)))
        };
        self.outcomes.iter().any(|outcome| outcome.finding.hold == Some(Hold::Move))
            && self.outcomes.iter().all(is_done_or_queued)
            && self.problems.is_empty()
            && self.waiting.is_empty()
    }

    /// Returns each reason to be Stalled with its message, those of the whole config first.
    pub fn stalls(&self) -> impl Iterator<Item = (Stall, String)> {
        let errors = self.problems.iter().chain(self.waiting.iter().map(|waiting| &waiting.error));
        let of_config = errors.filter_map(|error| Some((error.stall()?, error.message.clone())));
        let of_objects = self.checked_outcomes().iter().filter_map(|outcome| match outcome.finding.severity {
            Some(Severity::Stalling(stall)) => Some((stall, outcome.describe())),
            _ if outcome.finding.readiness == Readiness::Failed => Some((Stall::ObjectFailed, outcome.describe())),
            _ => None,
        });
        of_config.chain(of_objects)
    }

    /// Returns the outcomes, or none if the pass checked no object.
    pub fn checked_outcomes(&self) -> &[Outcome] {
        if self.unchecked { &[] } else { &self.outcomes }
    }

    pub fn had_error(&self) -> bool {
        self.outage.is_some()
            || !self.problems.is_empty()
            || self.outcomes.iter().any(|outcome| outcome.finding.severity.is_some())
    }
}

/// Returns the earlier of two times, where `None` stands for never.
pub fn earlier(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}
