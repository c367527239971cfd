//! Lets go of the objects that a config no longer lists, turn by turn.

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    backoff::BLIND_POLL,
    memory::{Memory, Notes},
    survey::{ATTEMPTS, WIDTH, observe_claim},
    world::{Objects, Peers, Target, Watch},
};
use crate::{
    cluster::Kind,
    model::{Cause, Deed, Finding, Findings, Outcome, Record, Severity, Stall, Trouble, Verb, hash::hash, live::uid},
    plan::{
        Reply, Terms,
        disposal::{self, Disposal, Dropped, HELD_BACK},
        prune::{GRACE, Removal, grace, turns},
    },
};

/// What became of one object: its outcome if it remains, and what was done.
type Left<W> = (Record, Box<Notes<W>>, Option<Outcome>, Option<Deed>);

/// Adds the objects that remain to the findings. `cause` stands for the version of the config that calls for it.
pub(super) async fn remove<W: Objects + Peers>(
    world: &W,
    terms: &Terms<'_>,
    records: Vec<Record>,
    (removal, cause): (Removal, u64),
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    let now = world.now();
    let since = memory.removing_since.filter(|(known, _)| *known == cause).map_or(now, |(_, since)| since);
    memory.removing_since = Some((cause, since));
    let not_before = grace(since, now, world.is_any_unread(since + GRACE)).filter(|_| terms.waits_for_peers);
    findings.retry_by(not_before);
    if not_before.is_some() {
        let message = if removal.policy.is_some() { "about to be removed" } else { HELD_BACK };
        return findings.outcomes.extend(records.into_iter().map(|it| Outcome::new(it, Finding::pending(message))));
    }
    let mut blocker = None;
    for turn in turns(records) {
        let (removal, held_back) = match &blocker {
            Some(key) => (Removal::HAND_OVER_ONLY, format!("to be removed after {key}")),
            None => (removal, HELD_BACK.to_owned()),
        };
        let (mut running, mut finished) = (FuturesUnordered::new(), Vec::new());
        for record in turn {
            if running.len() >= WIDTH {
                finished.extend(running.next().await);
            }
            let notes = memory.take(world, &record.key);
            running.push(remove_one(world, terms, record, (removal, cause), notes));
        }
        while let Some(left) = running.next().await {
            finished.push(left);
        }
        finished.sort_by(|one, other| one.0.key.cmp(&other.0.key));
        for (Record { key, .. }, notes, outcome, deed) in finished {
            findings.deeds.extend(deed);
            let Some(mut outcome) = outcome else { continue };
            if outcome.finding.message == HELD_BACK {
                outcome.finding.message.clone_from(&held_back);
            }
            if removal.is_blocked_by(&outcome.finding) {
                blocker.get_or_insert_with(|| key.clone());
            }
            findings.outcomes.push(outcome);
            memory.objects.insert(key, notes);
        }
    }
}

async fn remove_one<W: Objects + Peers>(
    world: &W,
    terms: &Terms<'_>,
    record: Record,
    (removal, cause): (Removal, u64),
    mut notes: Box<Notes<W::Watch>>,
) -> Left<W::Watch> {
    let inputs = hash(("removal", cause, removal.policy.is_some()));
    if !notes.watch.take_change()
        && !terms.forced
        && let Some(last) = notes.standing(inputs, world.now()).cloned()
    {
        return (record, notes, Some(last), None);
    }
    notes.last = None;
    if removal.policy.is_none() && (record.role.is_some() || world.listers(&record.key).await.is_empty()) {
        return (record.clone(), notes, Some(Outcome::new(record, Finding::pending(HELD_BACK))), None);
    }
    let mut deed = None;
    let disposal = match world.kind(&record.api_version, &record.key.of, true).await {
        Ok(kind) if kind.resource.namespaced != record.key.namespace.is_empty() => {
            dispose(world, terms, &record, &kind, removal, &mut notes, &mut deed).await
        }
        Err(trouble) if !trouble.is(Stall::UnknownKind) => Disposal::Fail(trouble),
        _ => Disposal::Forget,
    };
    let now = world.now();
    let (finding, retry, stands) = match disposal {
        Disposal::Wait(message) => (Finding::pending(message), notes.watch.is_blind().then_some(BLIND_POLL), true),
        Disposal::WaitForPeer(message) => (Finding::pending(message), Some(BLIND_POLL * 10), false),
        Disposal::Fail(Trouble { severity, message }) => {
            let trouble = Trouble { severity, message: format!("cannot remove it: {message}") };
            (Finding::default().failed(trouble), Some(BLIND_POLL * 2), true)
        }
        _ => return (record, notes, None, deed),
    };
    let outcome =
        Outcome { record: record.clone(), finding, retry: retry.map(|longest| notes.backoff.fail(now, longest)) };
    notes.last = stands.then(|| (inputs, outcome.clone()));
    (record, notes, Some(outcome), deed)
}

/// Reads the object from the server, and does what the plan says until that is to forget it or to wait.
async fn dispose<W: Objects + Peers>(
    world: &W,
    terms: &Terms<'_>,
    record: &Record,
    kind: &Kind,
    Removal { policy, .. }: Removal,
    notes: &mut Notes<W::Watch>,
    deed: &mut Option<Deed>,
) -> Disposal {
    let target = Target { kind, key: &record.key, secrecy: disposal::secrecy(record) };
    let done = |verb, drift| {
        Some(Deed {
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
                *deed = notes.deleted.as_ref().and_then(|_| done(Verb::Deleted, Default::default()));
                return Disposal::Forget;
            }
            Err(trouble) => return disposal::unreadable(record, trouble),
        };
        let claim = observe_claim(world, terms.claimant, record, &live).await;
        let listers = world.listers(&record.key).await;
        let dropped = Dropped { terms, record, live: &live, claim: &claim, listers: &listers, policy };
        let mut rights = Vec::new();
        let (write, verb) = loop {
            match disposal::decide(&dropped, &rights) {
                Disposal::AskRights(heir) => match world.may_write(&heir, target).await {
                    Ok(may_write) => rights.push((heir.id, may_write)),
                    Err(trouble) => return Disposal::Fail(trouble),
                },
                Disposal::Write(write, verb) => break (write, verb),
                other => return other,
            }
        };
        let reply = world.write(terms, &notes.watch, target, Some(&live), &write).await.map_err(|no| no.trouble);
        let next = disposal::conclude(&dropped, &verb, reply.as_ref());
        match reply {
            Ok(Reply::Terminating) if !matches!(next, Some(Disposal::Forget)) => {
                notes.deleted = Some(uid(&live).to_owned())
            }
            Ok(_) => *deed = done(verb, disposal::changes(&dropped, &write)),
            Err(_) => {}
        }
        if let Some(next) = next {
            return next;
        }
    }
    Disposal::Fail(Trouble::new(Severity::Transient, "it keeps changing"))
}
