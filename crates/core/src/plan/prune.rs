//! Whether the objects that a config no longer lists may go, and in which order.

use std::{
    cmp::Reverse,
    time::{Duration, Instant},
};

use super::{
    desired::Desired,
    desired_object::Intent,
    options::ReconcileOptions,
    pods::may_be_needed_by_pods,
    stage::{Stage, stage},
};
use crate::{
    api::{Entry, Occasion, Policy, PruneOverride, Role, SyncState},
    model::{Error, Finding, Findings, GroupKind, Hold, ObjectKey, Record, Stall},
};

/// Returns the finding for a dropped object whose removal may not begin yet.
pub fn not_yet_pruned() -> Finding {
    Finding::held(Hold::NotYetPruned, "no longer listed; it is pruned once all else is applied")
}

/// Removal begins this long after the edit, so that an object can move between configs that are applied together.
pub const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum Pruning {
    /// They stay in the inventory with this finding, and the config may have a problem to report.
    Keep(Finding, Option<Error>),
    /// What this config waits for may be the very config that waits for one of these objects.
    HandOverOnly,
    Remove(Policy),
    /// Only the Services that hold one of these addresses go, so that their successors can be applied.
    MakeRoom(Policy, Vec<String>),
}

/// What a pass has found by the time that it comes to pruning.
pub struct Progress<'a> {
    pub findings: &'a Findings,
    /// Neither `dependsOn` nor a pre hook holds the revision back.
    pub may_begin: bool,
    /// A newer spec is waiting, which may list the objects again.
    pub is_superseded: bool,
}

/// Whether the inventory must keep a dropped object until it has been dealt with.
pub fn must_stay_in_inventory(options: &ReconcileOptions, has_finalizer: bool, entry: &Entry) -> bool {
    // A pass that crashed leaves an entry that does not say whether it was written.
    let may_be_written = entry.origin.is_some() || entry.applied.is_some() || entry.sync == SyncState::Pending;
    entry.role != Some(Role::Absent) && (options.writes() || (has_finalizer && may_be_written))
}

pub fn decide(options: &ReconcileOptions, desired: &Desired, dropped: &[Record], progress: &Progress) -> Pruning {
    let keep = |message: &str, hold| Finding { hold, ..Finding::pending(message) };
    let is_emptied = dropped.iter().any(|record| record.origin.is_some())
        && !desired.objects.iter().any(|item| matches!(item.intent, Intent::Apply(_)));
    let is_all_applied = !progress.findings.had_error()
        && progress.findings.outcomes.iter().all(|outcome| outcome.finding.sync != SyncState::Pending);
    let needs: Vec<_> =
        progress.findings.outcomes.iter().flat_map(|it| &it.finding.needed_addresses).cloned().collect();
    if !options.claims() {
        Pruning::Keep(keep("no longer listed; Observe mode does not prune", Some(Hold::Unlisted)), None)
    } else if !options.writes() {
        Pruning::Keep(keep("no longer listed; a pause holds back its removal", Some(Hold::Pause)), None)
    } else if !desired.problems.is_empty() {
        Pruning::Keep(not_yet_pruned(), None)
    } else if is_emptied && !options.spec.allow_empty {
        let message = "the config had objects and now has none, so nothing is pruned; if they are all meant to go, set \
                       allowEmpty: true";
        let problem = Error::new(Stall::Empty, message);
        Pruning::Keep(keep("no longer listed; not pruned from an empty config", None), Some(problem))
    } else if progress.is_superseded {
        Pruning::Keep(not_yet_pruned(), None)
    } else if progress.may_begin && !needs.is_empty() {
        Pruning::MakeRoom(options.spec.prune_policy, needs)
    } else if !is_all_applied || !progress.may_begin {
        Pruning::HandOverOnly
    } else {
        Pruning::Remove(options.spec.prune_policy)
    }
}

/// When to look again, if removal that was first due at `since` must still wait. `is_any_unread` says whether a config
/// that changed before the grace ended has yet to make known what it lists.
pub fn grace(since: Instant, now: Instant, is_any_unread: bool) -> Option<Instant> {
    (now < since + GRACE || is_any_unread).then(|| (since + GRACE).max(now + GRACE / 10))
}

/// The records in the groups that go together. Each group must be gone before the next begins.
pub fn removal_groups(mut records: Vec<Record>) -> Vec<Vec<Record>> {
    let turn = |record: &Record| (Reverse(record.wave), rank(&record.key.of));
    records.sort_by(|one, other| (turn(one), &one.key).cmp(&(turn(other), &other.key)));
    records.chunk_by(|one, other| turn(one) == turn(other)).map(<[Record]>::to_vec).collect()
}

/// Each outlasts those before it, which may need it to shut down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    CustomResource,
    /// Deleting a CRD deletes all its resources, and a webhook without its pod blocks others.
    Extension,
    Rest,
    UsedByPods,
    Account,
    Rights,
    /// A Namespace, and a volume, which is not released before its claim is gone.
    Ground,
}

fn rank(of: &GroupKind) -> Rank {
    match stage(of, &serde_json::Value::Null) {
        _ if !of.is_built_in() => Rank::CustomResource,
        _ if of.is("", "Namespace") || of.is("", "PersistentVolume") => Rank::Ground,
        _ if of.is_rbac() => Rank::Rights,
        _ if of.is("", "ServiceAccount") => Rank::Account,
        _ if may_be_needed_by_pods(of) => Rank::UsedByPods,
        Stage::NamespacesAndCrds | Stage::ApiExtensions => Rank::Extension,
        _ => Rank::Rest,
    }
}

/// Whether the record is of a Namespace or a CRD that is to be deleted, and so with all that is in it.
pub fn deletes_its_contents(record: &Record) -> bool {
    record.prune == Some(PruneOverride::Delete) && (record.key.of.is_crd() || record.key.of.is("", "Namespace"))
}

/// An object that must outlast the removal.
pub struct Staying {
    pub key: ObjectKey,
    /// The plural of its kind, if the server has said it.
    pub plural: Option<String>,
}

impl Staying {
    /// Whether deleting this Namespace or CRD could delete the object. Any CRD of its group could, if its plural is not
    /// known.
    fn is_held_by(&self, holder: &ObjectKey) -> bool {
        if !holder.of.is_crd() {
            return holder.name == self.key.namespace;
        }
        holder.name.split_once('.').is_some_and(|(plural, group)| {
            group == &*self.key.of.group && self.plural.as_deref().is_none_or(|own| own == plural)
        })
    }
}

/// Marks each Namespace or CRD that holds one of these objects to be kept. The mark goes into the inventory, since the
/// object itself may leave that before its holder does.
pub fn keep_holders(records: &mut [Record], staying: &[Staying]) {
    for record in records.iter_mut().filter(|record| deletes_its_contents(record)) {
        if staying.iter().any(|object| object.is_held_by(&record.key)) {
            record.prune = Some(PruneOverride::Keep);
        }
    }
}

/// How to go about one removal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Removal<'a> {
    /// Without one, objects are only handed over.
    pub policy: Option<Policy>,
    pub occasion: Occasion,
    /// The objects are dropped by a rollback, and not by anyone's edit.
    pub is_rollback: bool,
    /// Go on to the next turn even though a delete was refused.
    pub skips_refused: bool,
    /// Unless it is empty, the policy is only for the Services that hold one of these addresses.
    pub only_holders_of: &'a [String],
}

impl Removal<'_> {
    /// A handover never waits for its turn: what holds up the turn may be the very heir.
    pub const HAND_OVER_ONLY: Self =
        Self { policy: None, occasion: Occasion::Prune, is_rollback: false, skips_refused: true, only_holders_of: &[] };

    pub fn pruning(policy: Policy) -> Self {
        Self { policy: Some(policy), skips_refused: false, ..Self::HAND_OVER_ONLY }
    }

    pub fn deletion(policy: Policy, skips_refused: bool) -> Self {
        Self { occasion: Occasion::Deletion, skips_refused, ..Self::pruning(policy) }
    }

    pub fn policy_for(self, record: &Record) -> Option<Policy> {
        self.policy
            .filter(|_| self.only_holders_of.is_empty() || (record.key.of.is("", "Service") && record.role.is_none()))
    }

    /// Whether an object that remains with this finding holds back a later turn, of this kind.
    pub fn is_blocked_by(self, finding: &Finding, later: &GroupKind) -> bool {
        // The pods that need it may be those of a workload whose turn is still to come.
        let matters = finding.hold != Some(Hold::InUse) || rank(later) >= Rank::Rights;
        matters
            && self.policy.is_some()
            && self.only_holders_of.is_empty()
            && !(self.skips_refused && finding.severity.is_some())
    }
}

#[cfg(test)]
mod tests;
