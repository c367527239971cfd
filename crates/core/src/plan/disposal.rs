//! What to do about one object that a config lets go of: delete it, release it, hand it over, or take a patch off.
//!
//! A record leaves the inventory only once the server itself has said that nothing of the config's is left.

use std::{collections::HashMap, fmt, sync::Arc};

use serde_json::Value;

use super::{
    addresses::held_by,
    moves::AwaitedConfig,
    options::ReconcileOptions,
    ownership::{Claim, OtherConfig, is_inherited, is_taken_over, offered, released},
    patch::{Undo, undo_secret::UndoSecret},
    pods::may_be_needed_by_pods,
    prune::{Removal, not_yet_pruned},
    write::{Write, WriteResult},
};
use crate::{
    api::{Drift, Occasion, Origin, Policy, PruneOverride, Role},
    compare::Secrecy,
    model::{
        ConfigId, Error, Finding, GroupKind, Hold, ObjectKey, Owner, Record, SetHold, Severity, Stall, Verb,
        keep::is_kept, live::is_terminating,
    },
};

/// Everything that is known about one such object. The object exists.
pub struct Dropped<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub record: &'a Record,
    pub live: &'a Value,
    pub claim: &'a Claim,
    /// The other configs that list the object, in content that is enforced or held back.
    pub listers: &'a [OtherConfig],
    /// The related configs that have not said yet what they list now.
    pub awaited: &'a [AwaitedConfig],
    /// Whether `reconcile --prune` has ended the wait for other configs.
    pub is_wait_ended: bool,
    pub removal: Removal<'a>,
}

/// The answers to the questions that [`decide`] has asked so far.
#[derive(Default)]
pub struct Answers {
    /// This has an answer for each [`Disposal::AskRights`].
    pub may_write: HashMap<ConfigId, bool>,
    /// This is the answer to [`Disposal::AskUsage`].
    pub usage: Option<Usage>,
    /// This is the answer to [`Disposal::AskUndoSecret`].
    pub undo_secret: Option<UndoSecret>,
}

/// Whether pods still need a dropped object.
pub enum Usage {
    Unused,
    /// A pod of this workload needs the object.
    UsedBy(ObjectKey),
}

/// The next step for a dropped object.
#[derive(Debug)]
pub enum Disposal {
    /// Take the object out of the inventory.
    Forget,
    /// Find out whether this other config's identity may write the object, and decide again.
    AskRights(ConfigId),
    /// Find out whether one of the config's workloads has a pod that needs the object, and decide again.
    AskUsage,
    /// Read the values that the patch has replaced in a Secret, and decide again.
    AskUndoSecret,
    Write(Write, Verb),
    /// The object stays in the inventory. The finding's hold says what it waits for. Without a hold, it is terminating.
    Wait(Finding),
    Fail(Error),
}

/// Returns the secrecy of a dropped object. It counts as secret unless the inventory has a digest of its manifest. For a
/// secret manifest the inventory has a version, which starts with `v`.
pub fn secrecy(record: &Record) -> Secrecy {
    match &record.applied {
        Some(applied) if !applied.starts_with('v') => Secrecy::Public,
        _ => Secrecy::Secret,
    }
}

/// Decides for an object that could not be read. If the config may not even read it and has no record of a write, it
/// has never written it.
pub fn unreadable(record: &Record, error: Error) -> Disposal {
    let is_untouched = error.is(Stall::Forbidden) && record.origin.is_none() && record.applied.is_none();
    if is_untouched { Disposal::Forget } else { Disposal::Fail(error) }
}

/// Decides the next step for the object. A handover comes first, then the policy, and then every reason to put off a
/// delete.
pub fn decide(dropped: &Dropped, answers: &Answers) -> Disposal {
    let Dropped { options, record, live, removal, .. } = *dropped;
    if record.role == Some(Role::Patch) {
        return unpatch(dropped, answers);
    }
    let origin = match dropped.claim {
        Claim::Ours(origin) => *origin,
        Claim::Offered(heir) => {
            return Disposal::Wait(Finding::held(Hold::Move, format!("it is being handed over to {heir}")));
        }
        Claim::Theirs(_) | Claim::Nobody => return Disposal::Forget,
    };
    for heir in dropped.listers.iter().filter(|lister| lister.would_inherit()).map(|lister| &lister.config.owner) {
        match answers.may_write.get(&heir.id) {
            None => return Disposal::AskRights(heir.id.clone()),
            Some(true) => {
                let patch = Write::Patch(offered(options.owner, heir, live, origin));
                return Disposal::Write(patch, Verb::HandedOver(heir.id.clone()));
            }
            Some(false) => {}
        }
    }

    let is_due = removal.only_holders_of.is_empty()
        || held_by(live).iter().any(|address| removal.only_holders_of.contains(address));
    let policy = match removal.policy_for(record) {
        Some(policy) if is_due => policy,
        _ => return Disposal::Wait(not_yet_pruned()),
    };
    let origin = if is_pruned_for_earlier_tool(dropped) { Origin::Created } else { origin };
    // Whether a set's configs outlast it is for the set's own `deletionPolicy` to say.
    let override_of = if options.spec.set.is_some() { declared_override } else { prune_override };
    let is_deleted = is_deleted(&record.key.of, override_of(record, live, removal.occasion), origin, policy);
    if !is_deleted || is_spared_by_rollback(dropped) {
        return Disposal::Write(Write::Patch(released(live)), Verb::Released);
    }
    if is_terminating(live) {
        return wait_for_deletion(dropped);
    }
    if let Some(wait) = wait_for_rollout(dropped).or_else(|| wait_for_possible_heir(dropped, answers)) {
        return wait;
    }
    match &answers.usage {
        None if removal.occasion == Occasion::Prune && may_be_needed_by_pods(&record.key.of) => Disposal::AskUsage,
        // A chart may render a hook only for its install, and count on Helm to leave it there for the pods.
        Some(Usage::UsedBy(_)) if record.hook_run.is_some() => {
            Disposal::Write(Write::Patch(released(live)), Verb::Released)
        }
        Some(Usage::UsedBy(workload)) => {
            let message = format!("no longer listed; pruned once no pod of {workload} uses it");
            Disposal::Wait(Finding::held(Hold::InUse, message))
        }
        _ => Disposal::Write(Write::Delete, Verb::Deleted),
    }
}

/// An object that was taken over from Helm, Flux or Argo CD is pruned as if the config had created it, since that tool
/// would have pruned it. Deleting the config or rolling the takeover back only undoes the takeover.
fn is_pruned_for_earlier_tool(Dropped { live, removal, .. }: &Dropped) -> bool {
    removal.occasion == Occasion::Prune && !removal.is_rollback && is_taken_over(live)
}

/// A rollback does not delete an object that came from another config. It is older than the revision that is taken
/// back, and nobody asked to delete it. One without annotations may be such an object, released just before a crash.
fn is_spared_by_rollback(dropped: &Dropped) -> bool {
    dropped.removal.is_rollback
        && (is_inherited(dropped.options.owner, dropped.live) || Owner::of(dropped.live).is_none())
}

/// Returns the wait that the config's set has asked for. What is left of a hook's run is replaced by every revision anyway,
/// and a Service whose address the config needs cannot wait.
fn wait_for_rollout(dropped: &Dropped) -> Option<Disposal> {
    let Dropped { options, record, removal, .. } = *dropped;
    let ConfigId { namespace, name } = &options.owner.id;
    let is_inside = *record.key.namespace == *options.spec.target_namespace.as_deref().unwrap_or(namespace);
    let is_held = options.set_hold >= if is_inside { SetHold::Deletes } else { SetHold::OutsideDeletes };
    let can_wait =
        removal.occasion == Occasion::Prune && record.hook_run.is_none() && removal.only_holders_of.is_empty();
    (is_held && can_wait && !dropped.is_wait_ended).then(|| {
        let message = format!(
            "no longer listed; it is kept until the rollout of its set has come further, since it may be moving to \
             another config. `desiredconfig reconcile {name} -n {namespace} --prune` ends the wait"
        );
        Disposal::Wait(Finding::held(Hold::Rollout, message))
    })
}

/// Returns the wait for the first config that may yet take the object over, or the question of its rights.
fn wait_for_possible_heir(dropped: &Dropped, answers: &Answers) -> Option<Disposal> {
    if dropped.is_wait_ended {
        return None;
    }
    let wait = |other: &ConfigId, why: &dyn fmt::Display| {
        let (namespace, name) = (&dropped.options.owner.id.namespace, dropped.options.owner.id.command_name());
        let cause = if dropped.removal.occasion == Occasion::Prune { "no longer listed" } else { "not deleted yet" };
        let message = format!(
            "{cause}; it is kept because the DesiredConfig {other} may take it over, and {why}. \
             `desiredconfig reconcile {name} -n {namespace} --prune` ends the wait"
        );
        Disposal::Wait(Finding::held(Hold::Move, message))
    };
    let wait_if_it_may_write = |other: &ConfigId, why: &dyn fmt::Display| match answers.may_write.get(other) {
        None => Some(Disposal::AskRights(other.clone())),
        Some(true) => Some(wait(other, why)),
        Some(false) => None,
    };
    let mut later_heirs = dropped.listers.iter().filter(|lister| lister.would_inherit_later());
    let held_back = "lists it in content that a rollback, a pause or a pending approval holds back";
    if let Some(disposal) = later_heirs.find_map(|lister| wait_if_it_may_write(lister.config.id(), &held_back)) {
        return Some(disposal);
    }
    dropped.awaited.iter().find_map(|other| {
        if other.has_children {
            // One of its children may take the object over, with rights of its own.
            Some(wait(other.config.id(), &other.lag))
        } else {
            wait_if_it_may_write(other.config.id(), &other.lag)
        }
    })
}

/// Whether someone still wants the object, so that its Namespace and its CRD must not be deleted after it has left the
/// inventory.
pub fn must_outlast_removal(dropped: &Dropped) -> bool {
    dropped.record.role.is_none()
        && (dropped.claim.other_owner().is_some()
            || dropped.listers.iter().any(OtherConfig::would_inherit)
            || prune_override(dropped.record, dropped.live, dropped.removal.occasion) == Some(PruneOverride::Keep)
            || is_spared_by_rollback(dropped))
}

/// Returns what follows from the result of a write. `None` means that the object must be read and decided on again,
/// because it has changed or because a handover has only taken its first step.
pub fn conclude(dropped: &Dropped, verb: &Verb, result: Result<&WriteResult, &Error>) -> Option<Disposal> {
    let only_changes_stamp = matches!(verb, Verb::Released | Verb::HandedOver(_)) && dropped.record.role.is_none();
    match result {
        Ok(WriteResult::Written(..)) if matches!(verb, Verb::HandedOver(_)) => None,
        Ok(WriteResult::Terminating) => Some(wait_for_deletion(dropped)),
        Ok(_) => Some(Disposal::Forget),
        Err(error) if error.severity == Severity::Stale => None,
        // The old stamp stays on the object, and is void once the inventory has forgotten the object.
        Err(error) if error.stall().is_some() && only_changes_stamp => Some(Disposal::Forget),
        Err(error) => Some(Disposal::Fail(error.clone())),
    }
}

/// Returns the fields that a write from [`decide`] changes, other than the config's own annotations.
pub fn changes(dropped: &Dropped, write: &Write) -> Arc<[Drift]> {
    // No write reverts an undo record that does not decode, so such a record accounts for no change.
    if let Write::Patch(target) = write
        && let Ok(undo) = Undo::read(dropped.live, dropped.options.owner)
    {
        return undo.differences(dropped.live, target, secrecy(dropped.record)).into();
    }
    Arc::default()
}

/// Returns what the manifest's annotations asked for. Failing that, an annotation on the live object can still keep it,
/// and a config outlasts the deletion of its parent.
pub fn prune_override(record: &Record, live: &Value, occasion: Occasion) -> Option<PruneOverride> {
    let is_child = occasion == Occasion::Deletion && ConfigId::of_key(&record.key).is_some();
    declared_override(record, live, occasion).or(is_child.then_some(PruneOverride::Keep))
}

fn declared_override(record: &Record, live: &Value, occasion: Occasion) -> Option<PruneOverride> {
    record
        .prune
        .or_else(|| (record.kept_on == Some(occasion) || is_kept(live, occasion)).then_some(PruneOverride::Keep))
}

/// Returns whether a dropped object is deleted. Otherwise it is released.
pub fn is_deleted(of: &GroupKind, prune_override: Option<PruneOverride>, origin: Origin, policy: Policy) -> bool {
    match prune_override {
        Some(prune_override) => prune_override == PruneOverride::Delete,
        None if of.is_protected() => false,
        None => policy == Policy::Delete || (policy == Policy::DeleteIfCreated && origin == Origin::Created),
    }
}

fn wait_for_deletion(dropped: &Dropped) -> Disposal {
    let key = &dropped.record.key;
    // A config's own namespace waits for the config, so the config must not wait for it.
    if key.of.is("", "Namespace") && key.name == dropped.options.owner.id.namespace {
        return Disposal::Forget;
    }
    let finalizers = dropped.live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let finalizers = finalizers.collect::<Vec<_>>().join(", ");
    let mut finding = Finding::pending("it is being deleted");
    if !finalizers.is_empty() {
        finding.note(&format!("finalizers: {finalizers}"));
    }
    Disposal::Wait(finding)
}

/// Takes the config's patch off the object, or only removes its undo record if the patch is to stay.
fn unpatch(dropped: &Dropped, answers: &Answers) -> Disposal {
    let us = dropped.options.owner;
    // If another config has come to own the object, only that config may change its fields.
    let reverts = dropped.removal.policy != Some(Policy::Orphan) && dropped.claim.other_owner().is_none();
    let mut target = dropped.live.clone();
    match Undo::read(dropped.live, us) {
        Ok(undo) if undo.is_empty() => return Disposal::Forget,
        Ok(mut undo) if reverts => {
            if undo.has_saved_values() {
                let Some(undo_secret) = &answers.undo_secret else { return Disposal::AskUndoSecret };
                if let Err(error) = undo.load_values(undo_secret) {
                    return Disposal::Fail(error);
                }
            }
            undo.revert(&mut target);
        }
        Err(error) if reverts => return Disposal::Fail(error),
        Ok(_) | Err(_) => {}
    }
    Undo::default().store(&mut target, us);
    Disposal::Write(Write::Patch(target), if reverts { Verb::Unpatched } else { Verb::Released })
}

#[cfg(test)]
mod tests;
