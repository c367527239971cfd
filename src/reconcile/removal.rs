//! Lets go of the objects that a config no longer lists, turn by turn.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Propagation, PruneOverride},
    model::{
        AppliedChange, Cause, Error, Finding, Findings, Hold, ObjectKey, Outcome, Record, Severity, Stall, Verb,
        hash::hash, live::uid,
    },
    plan::{
        ReconcileOptions, Reply,
        disposal::{self, Answers, Disposal, Dropped},
        inventory::ResolvedObject,
        pods::{self, Pod, may_have_pods},
        prune::{GRACE, HELD_BACK, Removal, grace, shelter, takes_others_along, turns},
    },
};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::Mutex;

use super::{
    backoff::BLIND_POLL,
    memory::{Memory, Notes},
    survey::{ATTEMPTS, WIDTH, observe_claim},
    world::{Objects, Peers, Target, Watch},
};
use crate::cluster::Kind;

/// What became of one object: its outcome if it remains, and what was done.
type Left<W> = (Record, Box<Notes<W>>, Option<Outcome>, Option<AppliedChange>);

#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub removal: Removal<'a>,
    /// Stands for the version of the config that calls for it.
    pub cause: u64,
    /// What the config still lists.
    pub listed: &'a [ResolvedObject<'a>],
}

/// The config's workloads, and their pods as far as those have been asked for.
struct Users {
    workloads: Vec<ObjectKey>,
    /// How many objects are ready. The end of a rollout is the time to look at the pods again.
    ready: usize,
    pods: Mutex<HashMap<Arc<str>, Vec<Pod>>>,
}

impl Users {
    async fn of(&self, world: &impl Objects, key: &ObjectKey) -> Result<Option<ObjectKey>, Error> {
        if !self.workloads.iter().any(|workload| workload.namespace == key.namespace) {
            return Ok(None);
        }
        let mut known = self.pods.lock().await;
        let pods = match known.entry(key.namespace.clone()) {
            hash_map::Entry::Occupied(pods) => pods.into_mut(),
            hash_map::Entry::Vacant(place) => place.insert(world.pods(&key.namespace).await?),
        };
        Ok(pods::user(key, &self.workloads, pods).cloned())
    }
}

/// Adds the objects that remain to the findings.
pub(super) async fn remove<W: Objects + Peers>(
    world: &W,
    task @ Task { options, removal, cause, listed }: Task<'_>,
    mut records: Vec<Record>,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    let now = world.now();
    let since = memory.removing_since.filter(|(known, _)| *known == cause).map_or(now, |(_, since)| since);
    memory.removing_since = Some((cause, since));
    let not_before = grace(since, now, world.is_any_unread(since + GRACE)).filter(|_| options.waits_for_peers);
    findings.retry_by(not_before);
    if not_before.is_some() {
        let message =
            |record: &Record| if removal.policy_for(record).is_some() { "about to be removed" } else { HELD_BACK };
        return findings
            .outcomes
            .extend(records.iter().map(|it| Outcome::new(it.clone(), Finding::pending(message(it)))));
    }
    if records.iter().any(takes_others_along) {
        let staying = staying(world, task, &records).await;
        shelter(&mut records, &staying);
    }
    let workloads = listed.iter().filter(|it| it.item.role().is_none()).map(|member| &member.key);
    let workloads = workloads.chain(records.iter().filter(|it| it.role.is_none()).map(|record| &record.key));
    let users = &Users {
        workloads: workloads.chain(&memory.deleted_workloads).filter(|key| may_have_pods(&key.of)).cloned().collect(),
        ready: findings.outcomes.iter().filter(|outcome| outcome.finding.is_done()).count(),
        pods: Mutex::default(),
    };
    let leaves_pods =
        options.spec.delete_options.as_ref().is_some_and(|it| matches!(it.propagation_policy, Propagation::Orphan));
    let earlier_outcomes = findings.outcomes.len();
    for turn in turns(records) {
        let blocks = |it: &&Outcome| turn.first().is_some_and(|next| removal.is_blocked_by(&it.finding, &next.key.of));
        let is_held = |it: &&Outcome| it.finding.hold == Some(Hold::Turn);
        let (task, held_back) =
            match findings.outcomes.iter().skip(earlier_outcomes).filter(|it| !is_held(it)).find(blocks) {
                Some(blocker) => (
                    Task { removal: Removal::HAND_OVER_ONLY, ..task },
                    Some(format!("to be removed after {}", blocker.record.key)),
                ),
                None => (task, None),
            };
        let (mut running, mut finished) = (FuturesUnordered::new(), Vec::new());
        for record in turn {
            if running.len() >= WIDTH {
                finished.extend(running.next().await);
            }
            let notes = memory.take(world, &record.key);
            running.push(remove_one(world, task, users, record, notes));
        }
        while let Some(left) = running.next().await {
            finished.push(left);
        }
        finished.sort_by(|one, other| one.0.key.cmp(&other.0.key));
        for (Record { key, .. }, notes, outcome, applied_change) in finished {
            let has_pods_left = applied_change.as_ref().is_some_and(|it| it.verb == Verb::Deleted)
                && may_have_pods(&key.of)
                && !leaves_pods;
            memory.deleted_workloads.extend(has_pods_left.then(|| key.clone()));
            findings.applied_changes.extend(applied_change);
            let Some(mut outcome) = outcome else { continue };
            if let Some(message) = held_back.as_ref().filter(|_| outcome.finding.message == HELD_BACK) {
                outcome.finding = Finding { hold: Some(Hold::Turn), ..Finding::pending(message) };
            }
            findings.outcomes.push(outcome);
            memory.objects.insert(key, notes);
        }
    }
}

/// What the config lists or is to keep, each with the name that its CRD would have.
async fn staying(
    world: &impl Objects,
    Task { removal, listed, .. }: Task<'_>,
    records: &[Record],
) -> Vec<(ObjectKey, String)> {
    let is_kept =
        |it: &&Record| disposal::asked(it, &serde_json::Value::Null, removal.occasion) == Some(PruneOverride::Keep);
    let listed =
        listed.iter().filter(|it| it.item.role().is_none()).map(|member| (&member.item.api_version, &member.key));
    let all: Vec<_> =
        listed.chain(records.iter().filter(is_kept).map(|record| (&record.api_version, &record.key))).collect();
    let mut staying = Vec::new();
    for (api_version, key) in all {
        let plural = world.kind(api_version, &key.of, true).await.map(|kind| kind.resource.plural.clone());
        staying.push((key.clone(), format!("{}.{}", plural.unwrap_or_default(), key.of.group)));
    }
    staying
}

async fn remove_one<W: Objects + Peers>(
    world: &W,
    task @ Task { options, removal, cause, .. }: Task<'_>,
    users: &Users,
    record: Record,
    mut notes: Box<Notes<W::Watch>>,
) -> Left<W::Watch> {
    let policy = removal.policy_for(&record);
    let ready = pods::is_needed_kind(&record.key.of).then_some(users.ready);
    let inputs = hash(("removal", cause, policy.is_some(), removal.only_holders_of, ready));
    if !notes.watch.take_change()
        && !options.forced
        && let Some(last) = notes.standing(inputs, world.now()).cloned()
    {
        return (record, notes, Some(last), None);
    }
    notes.last = None;
    if policy.is_none() && (record.role.is_some() || world.listers(&record.key).await.is_empty()) {
        return (record.clone(), notes, Some(Outcome::new(record, Finding::pending(HELD_BACK))), None);
    }
    let mut applied_change = None;
    let disposal = match world.kind(&record.api_version, &record.key.of, true).await {
        Ok(kind) if kind.resource.namespaced != record.key.namespace.is_empty() => {
            dispose(world, task, users, &record, &kind, &mut notes, &mut applied_change).await
        }
        Err(error) if !error.is(Stall::UnknownKind) => Disposal::Fail(error),
        _ => Disposal::Forget,
    };
    let now = world.now();
    let (finding, retry, stands) = match disposal {
        Disposal::Wait(message) => (Finding::pending(message), notes.watch.is_blind().then_some(BLIND_POLL), true),
        Disposal::WaitForPeer(message) => (Finding::pending(message), Some(BLIND_POLL * 10), false),
        Disposal::WaitForPods(message) => {
            (Finding { hold: Some(Hold::InUse), ..Finding::pending(message) }, Some(BLIND_POLL), true)
        }
        Disposal::Fail(Error { severity, message }) => {
            let error = Error { severity, message: format!("cannot remove it: {message}") };
            (Finding::default().failed(error), Some(BLIND_POLL * 2), true)
        }
        _ => return (record, notes, None, applied_change),
    };
    let outcome =
        Outcome { record: record.clone(), finding, retry: retry.map(|longest| notes.backoff.fail(now, longest)) };
    notes.last = stands.then(|| (inputs, outcome.clone()));
    (record, notes, Some(outcome), applied_change)
}

/// Reads the object from the server, and does what the plan says until that is to forget it or to wait.
async fn dispose<W: Objects + Peers>(
    world: &W,
    Task { options, removal, .. }: Task<'_>,
    users: &Users,
    record: &Record,
    kind: &Kind,
    notes: &mut Notes<W::Watch>,
    applied_change: &mut Option<AppliedChange>,
) -> Disposal {
    let target = Target { kind, key: &record.key, secrecy: disposal::secrecy(record) };
    let done = |verb, drift| {
        Some(AppliedChange {
            api_version: record.api_version.clone(),
            key: record.key.clone(),
            verb,
            cause: Cause::Removal,
            drift,
        })
    };
    for _ in 0..ATTEMPTS {
        let live = match world.read(&mut notes.watch, target, true).await {
            Ok(Some(live)) => live,
            Ok(None) => {
                *applied_change = notes.deleted.as_ref().and_then(|_| done(Verb::Deleted, Default::default()));
                return Disposal::Forget;
            }
            Err(error) => return disposal::unreadable(record, error),
        };
        let claim = observe_claim(world, options.owner, record, &live).await;
        let listers = world.listers(&record.key).await;
        let dropped = Dropped { options, record, live: &live, claim: &claim, listers: &listers, removal };
        let mut answers = Answers::default();
        let (write, verb) = loop {
            match disposal::decide(&dropped, &answers) {
                Disposal::AskRights(heir) => match world.may_write(&heir, target).await {
                    Ok(may_write) => answers.rights.push((heir.id, may_write)),
                    Err(error) => return Disposal::Fail(error),
                },
                Disposal::AskUser => match users.of(world, &record.key).await {
                    Ok(user) => answers.user = Some(user),
                    Err(error) => return Disposal::Fail(error),
                },
                Disposal::Write(write, verb) => break (write, verb),
                other => return other,
            }
        };
        let reply = world.write(options, &notes.watch, target, Some(&live), &write).await.map_err(|no| no.error);
        let next = disposal::conclude(&dropped, &verb, reply.as_ref());
        match reply {
            Ok(Reply::Terminating) if !matches!(next, Some(Disposal::Forget)) => {
                notes.deleted = Some(uid(&live).to_owned())
            }
            Ok(_) => *applied_change = done(verb, disposal::changes(&dropped, &write)),
            Err(_) => {}
        }
        if let Some(next) = next {
            return next;
        }
    }
    Disposal::Fail(Error::new(Severity::Transient, "it keeps changing"))
}
