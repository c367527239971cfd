//! What to do about one object that a config lets go of: delete it, release it, hand it over, or take a patch off.
//!
//! A record leaves the inventory only once the server itself has said that nothing of the config's is left.

use std::{collections::HashMap, fmt, sync::Arc};

use serde_json::Value;

use super::{
    addresses::held_by,
    moves::AwaitedConfig,
    options::ReconcileOptions,
    ownership::{Claim, OtherConfig, is_inherited, offered, released},
    patch::Undo,
    pods::may_be_needed_by_pods,
    prune::{Removal, not_yet_pruned},
    write::{Write, WriteResult},
};
use crate::{
    api::{Drift, Occasion, Origin, Policy, PruneOverride, Role},
    compare::Secrecy,
    model::{
        ConfigId, Error, Finding, GroupKind, Hold, ObjectKey, Record, Severity, Stall, Verb, keep::is_kept,
        live::is_terminating,
    },
};

/// All that is known of one such object, which exists.
pub struct Dropped<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub record: &'a Record,
    pub live: &'a Value,
    pub claim: &'a Claim,
    /// The other configs that list it, in content that is enforced or held back.
    pub listers: &'a [OtherConfig],
    /// The related configs that have not said yet what they list now.
    pub awaited: &'a [AwaitedConfig],
    /// `reconcile --prune` has ended the wait for other configs.
    pub is_wait_ended: bool,
    pub removal: Removal<'a>,
}

/// What has been found out on request.
#[derive(Default)]
pub struct Answers {
    /// One for each [`Disposal::AskRights`].
    pub may_write: HashMap<ConfigId, bool>,
    /// To [`Disposal::AskUsage`].
    pub usage: Option<Usage>,
}

pub enum Usage {
    Unused,
    /// A pod of this workload needs the object.
    UsedBy(ObjectKey),
}

#[derive(Debug)]
pub enum Disposal {
    /// Take it out of the inventory.
    Forget,
    /// A question: may this other config's identity write the object?
    AskRights(ConfigId),
    /// A question: which of the config's workloads, if any, has a pod that needs the object?
    AskUsage,
    Write(Write, Verb),
    /// It stays in the inventory. The finding's hold says what it waits for; with none, it is terminating.
    Wait(Finding),
    Fail(Error),
}

/// Only a digest in the inventory shows that its manifest was no secret.
pub fn secrecy(record: &Record) -> Secrecy {
    if record.applied.as_ref().is_some_and(|mark| !mark.starts_with('v')) { Secrecy::Public } else { Secrecy::Secret }
}

/// For an object that could not be read. What the config's identity can't even read, it has not written.
pub fn unreadable(record: &Record, error: Error) -> Disposal {
    let is_untouched = error.is(Stall::Forbidden) && record.origin.is_none() && record.applied.is_none();
    if is_untouched { Disposal::Forget } else { Disposal::Fail(error) }
}

pub fn decide(dropped: &Dropped, answers: &Answers) -> Disposal {
    let Dropped { options, record, live, removal, .. } = *dropped;
    if record.role == Some(Role::Patch) {
        return unpatch(dropped);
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
    let is_deleted = is_deleted(&record.key.of, prune_override(record, live, removal.occasion), origin, policy);
    if !is_deleted || is_spared_by_rollback(dropped) {
        return Disposal::Write(Write::Patch(released(live)), Verb::Released);
    }
    if is_terminating(live) {
        return terminating(dropped);
    }
    if let Some(wait) = wait_for_possible_heir(dropped, answers) {
        return wait;
    }
    match &answers.usage {
        None if removal.occasion == Occasion::Prune && may_be_needed_by_pods(&record.key.of) => Disposal::AskUsage,
        Some(Usage::UsedBy(workload)) => {
            let message = format!("no longer listed; pruned once no pod of {workload} uses it");
            Disposal::Wait(Finding::held(Hold::InUse, message))
        }
        _ => Disposal::Write(Write::Delete, Verb::Deleted),
    }
}

/// An object that came from another config is older than the revision that is taken back, and nobody asked for it to go.
fn is_spared_by_rollback(dropped: &Dropped) -> bool {
    dropped.removal.is_rollback && is_inherited(dropped.options.owner, dropped.live)
}

/// Returns the wait for the first config that may yet take the object over, or the question of its rights.
fn wait_for_possible_heir(dropped: &Dropped, answers: &Answers) -> Option<Disposal> {
    if dropped.is_wait_ended {
        return None;
    }
    let wait = |other: &ConfigId, why: &dyn fmt::Display| {
        let ConfigId { namespace, name } = &dropped.options.owner.id;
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
    let held_back = "lists it in content that a rollback or a pause holds back";
    later_heirs.find_map(|lister| wait_if_it_may_write(lister.config.id(), &held_back)).or_else(|| {
        dropped.awaited.iter().find_map(|other| match other.has_children {
            true => Some(wait(other.config.id(), &other.lag)),
            false => wait_if_it_may_write(other.config.id(), &other.lag),
        })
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

/// What follows a write. A handover is not over with its first step, and must be looked at again.
pub fn conclude(dropped: &Dropped, verb: &Verb, result: Result<&WriteResult, &Error>) -> Option<Disposal> {
    Some(match (verb, result) {
        (_, Err(error)) if error.severity == Severity::Stale => return None,
        (Verb::HandedOver(_), Ok(WriteResult::Written(..))) => return None,
        (_, Ok(WriteResult::Terminating)) => terminating(dropped),
        (_, Ok(_)) => Disposal::Forget,
        // The stamp stays, and is void once the inventory has forgotten the object.
        (Verb::Released | Verb::HandedOver(_), Err(error))
            if error.stall().is_some() && dropped.record.role.is_none() =>
        {
            Disposal::Forget
        }
        (_, Err(error)) => Disposal::Fail(error.clone()),
    })
}

/// The fields that a write of [`decide`]'s changes, beside the config's own annotations.
pub fn changes(dropped: &Dropped, write: &Write) -> Arc<[Drift]> {
    let Write::Patch(target) = write else { return Arc::default() };
    Undo::read(dropped.live, dropped.options.owner).differences(dropped.live, target, secrecy(dropped.record)).into()
}

/// What the manifest asked for, and a mark that was put on the live object in a hurry.
pub fn prune_override(record: &Record, live: &Value, occasion: Occasion) -> Option<PruneOverride> {
    let is_marked = record.kept_on == Some(occasion) || is_kept(live, occasion);
    record.prune.or(is_marked.then_some(PruneOverride::Keep))
}

/// Whether an object that its config lets go of is deleted. If not, it is released.
pub fn is_deleted(of: &GroupKind, asked: Option<PruneOverride>, origin: Origin, policy: Policy) -> bool {
    match asked {
        Some(asked) => asked == PruneOverride::Delete,
        None if of.is_protected() => false,
        None => policy == Policy::Delete || (policy == Policy::DeleteIfCreated && origin == Origin::Created),
    }
}

fn terminating(dropped: &Dropped) -> Disposal {
    let key = &dropped.record.key;
    // A config's own namespace waits for the config, so the config must not wait for it.
    if key.of.is("", "Namespace") && key.name == dropped.options.owner.id.namespace {
        return Disposal::Forget;
    }
    let finalizers = dropped.live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Disposal::Wait(Finding::pending(match finalizers.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "it is being deleted".to_owned(),
        finalizers => format!("it is being deleted; finalizers: {finalizers}"),
    }))
}

fn unpatch(dropped: &Dropped) -> Disposal {
    let us = dropped.options.owner;
    let undo = Undo::read(dropped.live, us);
    if undo.is_empty() {
        return Disposal::Forget;
    }
    let mut target = dropped.live.clone();
    // An object that has found an owning config since is that one's to write.
    let reverts = dropped.removal.policy != Some(Policy::Orphan) && dropped.claim.other_owner().is_none();
    if reverts {
        undo.revert(&mut target);
    }
    Undo::default().store(&mut target, us);
    Disposal::Write(Write::Patch(target), if reverts { Verb::Unpatched } else { Verb::Released })
}

#[cfg(test)]
mod tests;
