//! What to do about one object that a config lets go of: delete it, release it, hand it over, or take a patch off.
//!
//! A record leaves the inventory only once the server itself has said that nothing of the config's is left.

use std::sync::Arc;

use serde_json::Value;

use super::{
    addresses::held_by,
    options::ReconcileOptions,
    ownership::{Claim, OtherConfig, offered, released},
    patch::Undo,
    pods::is_needed_kind,
    prune::{HELD_BACK, Removal},
    write::{Reply, Write},
};
use crate::{
    api::{Drift, Occasion, Origin, Policy, PruneOverride, Role},
    compare::Secrecy,
    model::{
        ConfigId, Error, GroupKind, ObjectKey, Owner, Record, Severity, Stall, Verb, keep::is_kept,
        live::is_terminating,
    },
};

/// All that is known of one such object, which exists.
pub struct Dropped<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub record: &'a Record,
    pub live: &'a Value,
    pub claim: &'a Claim,
    /// The other configs that list it.
    pub listers: &'a [OtherConfig],
    pub removal: Removal<'a>,
}

/// What has been found out on request.
#[derive(Default)]
pub struct Answers {
    /// One for each [`Disposal::AskRights`].
    pub rights: Vec<(ConfigId, bool)>,
    /// To [`Disposal::AskUser`].
    pub user: Option<Option<ObjectKey>>,
}

#[derive(Debug)]
pub enum Disposal {
    /// Take it out of the inventory.
    Forget,
    /// A question: may this config's identity write the object?
    AskRights(Owner),
    /// A question: which of the config's workloads, if any, has a pod that needs the object?
    AskUser,
    Write(Write, Verb),
    /// Look again when the object changes.
    Wait(String),
    /// Look again when another config does.
    WaitForPeer(String),
    /// Look again when a rollout ends, and from time to time.
    WaitForPods(String),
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

pub fn decide(dropped: &Dropped, Answers { rights, user }: &Answers) -> Disposal {
    let Dropped { options, record, live, removal, .. } = *dropped;
    let origin = match dropped.claim {
        _ if record.role == Some(Role::Patch) => return unpatch(dropped),
        Claim::Ours(origin) => *origin,
        Claim::Offered(heir) => return Disposal::WaitForPeer(format!("it is being handed over to {heir}")),
        Claim::Theirs(_) | Claim::Nobody => return Disposal::Forget,
    };
    for heir in dropped.listers.iter().filter(|lister| lister.would_inherit()).map(|lister| &lister.config.owner) {
        match rights.iter().find(|(asked, _)| *asked == heir.id) {
            None => return Disposal::AskRights(heir.clone()),
            Some((_, true)) => {
                let patch = Write::Patch(offered(options.owner, heir, live, origin));
                return Disposal::Write(patch, Verb::HandedOver(heir.id.clone()));
            }
            Some((_, false)) => {}
        }
    }
    let is_in_the_way = || held_by(live).iter().any(|address| removal.only_holders_of.contains(address));
    let Some(policy) = removal.policy_for(record).filter(|_| removal.only_holders_of.is_empty() || is_in_the_way())
    else {
        return Disposal::WaitForPeer(HELD_BACK.to_owned());
    };
    if !is_deleted(&record.key.of, asked(record, live, removal.occasion), origin, policy) {
        return Disposal::Write(Write::Patch(released(live)), Verb::Released);
    }
    match user {
        _ if is_terminating(live) => terminating(dropped),
        None if removal.occasion == Occasion::Prune && is_needed_kind(&record.key.of) => Disposal::AskUser,
        Some(Some(user)) => Disposal::WaitForPods(format!("no longer listed; pruned once no pod of {user} uses it")),
        _ => Disposal::Write(Write::Delete, Verb::Deleted),
    }
}

/// What follows a write. A handover is not over with its first step, and must be looked at again.
pub fn conclude(dropped: &Dropped, verb: &Verb, result: Result<&Reply, &Error>) -> Option<Disposal> {
    Some(match (verb, result) {
        (_, Err(error)) if error.severity == Severity::Stale => return None,
        (Verb::HandedOver(_), Ok(Reply::Written(..))) => return None,
        (_, Ok(Reply::Terminating)) => terminating(dropped),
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
pub fn asked(record: &Record, live: &Value, occasion: Occasion) -> Option<PruneOverride> {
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
    Disposal::Wait(match finalizers.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "it is being deleted".to_owned(),
        finalizers => format!("it is being deleted; finalizers: {finalizers}"),
    })
}

fn unpatch(dropped: &Dropped) -> Disposal {
    let us = dropped.options.owner;
    let undo = Undo::read(dropped.live, us);
    if undo.is_empty() {
        return Disposal::Forget;
    }
    let mut target = dropped.live.clone();
    // An object that has found an owning config since is that one's to write.
    let reverts = dropped.removal.policy != Some(Policy::Orphan) && dropped.claim.rival().is_none();
    if reverts {
        undo.revert(&mut target);
    }
    Undo::default().store(&mut target, us);
    Disposal::Write(Write::Patch(target), if reverts { Verb::Unpatched } else { Verb::Released })
}

#[cfg(test)]
mod tests;
