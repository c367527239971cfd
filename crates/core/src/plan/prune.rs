//! Decides whether the objects that a config no longer lists may be removed, and in which order.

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

/// What a pass does with its dropped objects.
#[derive(Debug)]
pub enum Pruning {
    /// The objects stay in the inventory with this finding. The error, if any, is a problem of the whole config.
    Keep(Finding, Option<Error>),
    /// Nothing is deleted, but objects are handed over. This config may be waiting for a config that needs one of them.
    HandOverOnly,
    Remove(Policy),
    /// Only the Services that hold one of these addresses are removed, so that their successors can be applied.
    MakeRoom(Policy, Vec<String>),
}

/// What a pass has found by the time that it comes to pruning.
pub struct Progress<'a> {
    pub findings: &'a Findings,
    /// Whether the revision may be applied, because neither `dependsOn` nor a pre hook holds it back.
    pub may_begin: bool,
    /// Whether a newer spec is waiting, which may list the objects again.
    pub is_superseded: bool,
}

/// Whether the inventory must keep a dropped object until it has been dealt with.
pub fn must_stay_in_inventory(options: &ReconcileOptions, has_finalizer: bool, entry: &Entry) -> bool {
    // A pass that crashed leaves an entry that does not say whether it was written.
    let may_be_written = entry.origin.is_some() || entry.applied.is_some() || entry.sync == SyncState::Pending;
    entry.role != Some(Role::Absent) && (options.writes() || (has_finalizer && may_be_written))
}

/// Decides what may happen to the dropped objects in this pass.
pub fn decide(options: &ReconcileOptions, desired: &Desired, dropped: &[Record], progress: &Progress) -> Pruning {
    if !options.claims() {
        return Pruning::Keep(Finding::held(Hold::Unlisted, "no longer listed; Observe mode does not prune"), None);
    }
    if !options.writes() {
        return Pruning::Keep(Finding::held(Hold::Pause, "no longer listed; a pause holds back its removal"), None);
    }
    if !desired.problems.is_empty() {
        return Pruning::Keep(not_yet_pruned(), None);
    }
    let had_objects = dropped.iter().any(|record| record.origin.is_some());
    let has_manifests =
        desired.objects.iter().any(|object| matches!(object.intent, Intent::Apply(_)) && !object.is_dormant_hook());
    if had_objects && !has_manifests && !options.spec.allow_empty {
        let message = "the config had objects and now has none, so nothing is pruned; if they are all meant to go, set \
                       allowEmpty: true";
        let finding = Finding::pending("no longer listed; not pruned from an empty config");
        return Pruning::Keep(finding, Some(Error::new(Stall::Empty, message)));
    }
    if progress.is_superseded {
        return Pruning::Keep(not_yet_pruned(), None);
    }
    if !progress.may_begin {
        return Pruning::HandOverOnly;
    }
    let findings = || progress.findings.outcomes.iter().map(|outcome| &outcome.finding);
    let needed_addresses: Vec<_> = findings().flat_map(|finding| &finding.needed_addresses).cloned().collect();
    if !needed_addresses.is_empty() {
        return Pruning::MakeRoom(options.spec.prune_policy, needed_addresses);
    }
    let is_unapplied = |finding: &Finding| finding.sync == SyncState::Pending && finding.hold != Some(Hold::Rollout);
    if progress.findings.had_error() || findings().any(is_unapplied) {
        return Pruning::HandOverOnly;
    }
    Pruning::Remove(options.spec.prune_policy)
}

/// Returns when to check again, if a removal that was first due at `since` must still wait. `is_any_unread` says whether
/// a config that changed before the grace period ended has yet to make known what it lists.
pub fn grace(since: Instant, now: Instant, is_any_unread: bool) -> Option<Instant> {
    let grace_end = since + GRACE;
    if now < grace_end || is_any_unread { Some(grace_end.max(now + GRACE / 10)) } else { None }
}

/// Sorts the records into groups that are removed together. Each group must be gone before the next begins.
pub fn removal_groups(mut records: Vec<Record>) -> Vec<Vec<Record>> {
    let position = |record: &Record| (Reverse(record.wave), removal_rank(&record.key.of));
    records.sort_by(|one, other| (position(one), &one.key).cmp(&(position(other), &other.key)));
    records.chunk_by(|one, other| position(one) == position(other)).map(<[Record]>::to_vec).collect()
}

/// The order of removal within a wave. Each rank outlasts those before it, which may need it to shut down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RemovalRank {
    CustomResource,
    /// CRDs and webhooks go early. Deleting a CRD deletes all its resources, and a webhook without its pod blocks
    /// requests.
    Extension,
    Other,
    UsedByPods,
    ServiceAccount,
    Rbac,
    /// A Namespace holds the other objects, and a PersistentVolume is not released before its claim is gone.
    NamespaceOrVolume,
}

fn removal_rank(of: &GroupKind) -> RemovalRank {
    match stage(of, &serde_json::Value::Null) {
        _ if !of.is_built_in() => RemovalRank::CustomResource,
        _ if of.is("", "Namespace") || of.is("", "PersistentVolume") => RemovalRank::NamespaceOrVolume,
        _ if of.is_rbac() => RemovalRank::Rbac,
        _ if of.is("", "ServiceAccount") => RemovalRank::ServiceAccount,
        _ if may_be_needed_by_pods(of) => RemovalRank::UsedByPods,
        Stage::NamespacesAndCrds | Stage::ApiExtensions => RemovalRank::Extension,
        _ => RemovalRank::Other,
    }
}

/// Returns whether the record is of a Namespace or a CRD that is to be deleted, which deletes every object in it too.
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

/// Sets `prune: keep` for each Namespace or CRD that holds one of these objects. That is stored in the inventory, since
/// the object itself may leave the inventory before its holder does.
pub fn keep_holders(records: &mut [Record], staying: &[Staying]) {
    for record in records.iter_mut().filter(|record| deletes_its_contents(record)) {
        if staying.iter().any(|object| object.is_held_by(&record.key)) {
            record.prune = Some(PruneOverride::Keep);
        }
    }
}

/// The options of one pruning or deletion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Removal<'a> {
    /// Without a policy, objects are only handed over.
    pub policy: Option<Policy>,
    pub occasion: Occasion,
    /// Whether a rollback drops the objects, and not an edit.
    pub is_rollback: bool,
    /// Whether to go on to the next group even though a delete was refused.
    pub skips_refused: bool,
    /// Unless it is empty, the policy is only for the Services that hold one of these addresses.
    pub only_holders_of: &'a [String],
    /// Nothing is written. Each object's finding says whether it would be deleted or would stay, once that is known.
    pub is_trial: bool,
}

impl Removal<'_> {
    /// A handover never waits for earlier groups, since they may be waiting for the config that takes the object over.
    pub const HAND_OVER_ONLY: Self = Self {
        policy: None,
        occasion: Occasion::Prune,
        is_rollback: false,
        skips_refused: true,
        only_holders_of: &[],
        is_trial: false,
    };

    pub fn pruning(policy: Policy) -> Self {
        Self { policy: Some(policy), skips_refused: false, ..Self::HAND_OVER_ONLY }
    }

    pub fn deletion(policy: Policy, skips_refused: bool) -> Self {
        Self { occasion: Occasion::Deletion, skips_refused, ..Self::pruning(policy) }
    }

    /// Returns the policy for this object, or `None` if it may only be handed over.
    pub fn policy_for(self, record: &Record) -> Option<Policy> {
        let is_service = record.key.of.is("", "Service") && record.role.is_none();
        if self.only_holders_of.is_empty() || is_service { self.policy } else { None }
    }

    /// Returns whether an object that remains with this finding holds back a later group, which is of the kind `later`.
    pub fn is_blocked_by(self, finding: &Finding, later: &GroupKind) -> bool {
        let is_ordered = self.policy.is_some() && self.only_holders_of.is_empty() && !self.is_trial;
        let is_skipped = self.skips_refused && finding.severity.is_some();
        // The pods that use the object may belong to a workload in a later group, which must not wait for it.
        let may_wait_for_later_group = finding.hold == Some(Hold::InUse) && removal_rank(later) < RemovalRank::Rbac;
        is_ordered && !is_skipped && !may_wait_for_later_group
    }
}

#[cfg(test)]
mod tests;
