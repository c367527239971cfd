//! Whether the objects that a config no longer lists may go, and in which order.

use std::{
    cmp::Reverse,
    time::{Duration, Instant},
};

use super::{
    desired::Desired,
    disposal::HELD_BACK,
    item::Task,
    terms::Terms,
    waves::{Stage, stage},
};
use crate::{
    api::{Entry, Policy, Role, SyncState},
    model::{Finding, Findings, GroupKind, Hold, Record, Stall, Trouble},
};

/// Removal begins this long after the edit, so that an object can move between configs that are applied together.
pub const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum Pruning {
    /// They stay in the inventory with this finding, and the config may have a problem to report.
    Keep(Finding, Option<Trouble>),
    /// What this config waits for may be the very config that waits for one of these objects.
    HandOverOnly,
    Remove(Policy),
}

/// What a pass has found by the time that it comes to pruning.
pub struct Progress<'a> {
    pub findings: &'a Findings,
    pub dependencies_hold: bool,
    /// A newer spec is waiting, which may list the objects again.
    pub is_superseded: bool,
}

/// Whether the inventory must keep a dropped object until it has been dealt with.
pub fn is_owed(terms: &Terms, has_finalizer: bool, entry: &Entry) -> bool {
    // A pass that crashed leaves an entry that does not say whether it was written.
    let may_be_written = entry.origin.is_some() || entry.applied.is_some() || entry.sync == SyncState::Pending;
    entry.role != Some(Role::Absent) && (terms.writes() || (has_finalizer && may_be_written))
}

pub fn decide(terms: &Terms, desired: &Desired, dropped: &[Record], progress: &Progress) -> Pruning {
    let keep = |message: &str, hold| Finding { hold, ..Finding::pending(message) };
    let is_emptied = dropped.iter().any(|record| record.origin.is_some())
        && !desired.items.iter().any(|item| matches!(item.task, Task::Apply(_)));
    let is_all_applied = !progress.findings.had_error()
        && progress.findings.outcomes.iter().all(|outcome| outcome.finding.sync != SyncState::Pending);
    if !terms.claims() {
        Pruning::Keep(keep("no longer listed; Observe mode does not prune", Some(Hold::Unlisted)), None)
    } else if !terms.writes() {
        Pruning::Keep(keep("no longer listed; a pause holds back its removal", Some(Hold::Pause)), None)
    } else if !desired.problems.is_empty() {
        Pruning::Keep(keep(HELD_BACK, None), None)
    } else if is_emptied && !terms.spec.allow_empty {
        let message = "the config had objects and now has none, so nothing is pruned; if they are all meant to go, set \
                       allowEmpty: true";
        let problem = Trouble::new(Stall::Empty, message);
        Pruning::Keep(keep("no longer listed; not pruned from an empty config", None), Some(problem))
    } else if progress.is_superseded {
        Pruning::Keep(keep(HELD_BACK, None), None)
    } else if !is_all_applied || !progress.dependencies_hold {
        Pruning::HandOverOnly
    } else {
        Pruning::Remove(terms.spec.prune_policy)
    }
}

/// When to look again, if removal that was first due at `since` must still wait. `is_any_unread` says whether a config
/// that changed before the grace ended has yet to make known what it lists.
pub fn grace(since: Instant, now: Instant, is_any_unread: bool) -> Option<Instant> {
    (now < since + GRACE || is_any_unread).then(|| (since + GRACE).max(now + GRACE / 10))
}

/// The records in the groups that go together. Each group must be gone before the next begins.
pub fn turns(mut records: Vec<Record>) -> Vec<Vec<Record>> {
    let turn = |record: &Record| (Reverse(record.wave), rank(&record.key.of));
    records.sort_by(|one, other| (turn(one), &one.key).cmp(&(turn(other), &other.key)));
    records.chunk_by(|one, other| turn(one) == turn(other)).map(<[Record]>::to_vec).collect()
}

/// Rights outlast what may need them to shut down.
fn rank(of: &GroupKind) -> u8 {
    match stage(of) {
        Stage::Foundation => 2,
        _ => u8::from(of.is_rbac() || of.is("", "ServiceAccount")),
    }
}

/// How to go about one removal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Removal {
    /// Without one, objects are only handed over.
    pub policy: Option<Policy>,
    /// Go on to the next turn even though a delete was refused.
    pub persevere: bool,
}

impl Removal {
    /// A handover never waits for its turn: what holds up the turn may be the very heir.
    pub const HAND_OVER_ONLY: Self = Self { policy: None, persevere: true };

    /// Whether an object that remains with this finding holds back the later turns.
    pub fn is_blocked_by(self, finding: &Finding) -> bool {
        self.policy.is_some() && !(self.persevere && finding.severity.is_some())
    }
}

#[cfg(test)]
mod tests;
