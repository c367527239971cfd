//! Several listed objects at a time.

use std::{collections::HashSet, time::Instant};

use desiredconfig_core::{
    model::{AppliedChange, ObjectKey, Outcome, Stall, hash::hash},
    plan::{
        Task,
        inventory::ResolvedObject,
        object::Turn,
        pacing::{RETRIED_EACH, probes},
        waves::Gate,
    },
};
use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    memory::{Memory, Notes},
    object::{Job, sync},
    survey::{Pass, Survey, WIDTH},
    world::{Objects, Peers, Watch},
};

/// How much manifest text is dealt with at a time. Parsed, and beside its live object, it takes a hundred times as much.
const WIDTH_IN_BYTES: usize = 48 << 10;

/// Unless `all` is set, an object whose last outcome still stands costs nothing.
pub(super) async fn sync_all<'a: 't, 't, W: Objects + Peers>(
    world: &W,
    Pass { options, desired, .. }: Pass<'a>,
    survey: &'a Survey<'a>,
    group: impl IntoIterator<Item = (&'a ResolvedObject<'a>, Turn<'t>)>,
    all: bool,
    memory: &mut Memory<W::Watch>,
) -> Vec<AppliedChange> {
    let (began, mut keys, mut due, mut refused) = (world.now(), Vec::new(), Vec::new(), Vec::new());
    for (member, turn) in group {
        let Some(kind) = survey.kind(member.item) else { continue };
        let job = Job { options, desired, member, kind, turn, newer: None };
        keys.push(&member.key);
        let Some(notes) = memory.objects.get(&member.key).filter(|notes| !notes.watch.take_change() && !all) else {
            due.push(job);
            continue;
        };
        let inputs = job.inputs();
        if notes.standing(inputs, began).is_none() {
            match notes.last.as_ref().filter(|(before, _)| *before == inputs).and_then(|(_, last)| cause(last)) {
                Some(cause) => refused.push((job, (cause, notes.pass))),
                None => due.push(job),
            }
        }
    }
    let mut applied_changes = sync_each(world, due, memory).await;
    applied_changes.extend(retry(world, refused, memory).await);
    put_off_together(&keys, began, memory);
    applied_changes
}

/// Stands for the reason, if the server has refused the object and it is to be tried again.
fn cause(Outcome { finding, retry, .. }: &Outcome) -> Option<u64> {
    let stalls = [Stall::Forbidden, Stall::NotFound, Stall::InvalidManifest, Stall::Immutable];
    (retry.is_some() && stalls.into_iter().any(|stall| finding.stalls(stall))).then(|| hash(&finding.message))
}

/// Tries a few, and the others only if those show that something has changed. Each comes with its cause and the pass
/// that last tried it.
async fn retry<W: Objects + Peers>(
    world: &W,
    refused: Vec<(Job<'_>, (u64, u64))>,
    memory: &mut Memory<W::Watch>,
) -> Vec<AppliedChange> {
    let (jobs, known): (Vec<_>, Vec<_>) = refused.into_iter().unzip();
    let Some(first) = jobs.first().filter(|_| jobs.len() > RETRIED_EACH) else {
        return sync_each(world, jobs, memory).await;
    };
    let waited = memory.objects.get(&first.member.key).map(|notes| notes.backoff.delay()).unwrap_or_default();
    let chosen: HashSet<_> = probes(&known, waited).into_iter().collect();
    let all = jobs.into_iter().zip(known).enumerate();
    let (tried, others): (Vec<_>, Vec<_>) = all.partition(|(position, _)| chosen.contains(position));
    let mut applied_changes = sync_each(world, tried.iter().map(|(_, (job, _))| *job).collect(), memory).await;

    let (mut has_passed, mut changed) = (false, HashSet::new());
    for (_, (job, (before, _))) in tried {
        let Some(outcome) = memory.outcome(&job.member.key) else { continue };
        has_passed |= outcome.finding.severity.is_none();
        changed.extend(cause(outcome).filter(|now| *now != before).map(|_| before));
    }
    let freed = others.into_iter().filter(|(_, (_, (cause, _)))| has_passed || changed.contains(cause));
    applied_changes.extend(sync_each(world, freed.map(|(_, (job, _))| job).collect(), memory).await);
    applied_changes
}

/// Gives many refused objects the retry time of the first, so that they cost one pass and not one each.
fn put_off_together<W: Watch>(keys: &[&ObjectKey], began: Instant, memory: &mut Memory<W>) {
    let longest_delay = |key: &ObjectKey| {
        memory.outcome(key).filter(|outcome| cause(outcome).is_some())?.finding.severity.map(|it| it.longest_delay())
    };
    let (refused, delays): (Vec<_>, Vec<_>) = keys.iter().filter_map(|key| Some((*key, longest_delay(key)?))).unzip();
    let Some(longest) = delays.into_iter().min().filter(|_| refused.len() > RETRIED_EACH) else { return };
    let mut due = None;
    for key in refused {
        if let Some(Notes { last: Some((_, outcome)), backoff, .. }) = memory.objects.get_mut(key).map(Box::as_mut) {
            outcome.retry = Some(*due.get_or_insert_with(|| backoff.fail(began, longest)));
        }
    }
}

fn weight(job: &Job) -> usize {
    match &job.member.item.task {
        // Two always fit.
        Task::Apply(manifest) => manifest.text().len().min(WIDTH_IN_BYTES / 2),
        _ => 0,
    }
}

async fn sync_each<W: Objects + Peers>(
    world: &W,
    jobs: Vec<Job<'_>>,
    memory: &mut Memory<W::Watch>,
) -> Vec<AppliedChange> {
    let (mut running, mut finished, mut bytes) = (FuturesUnordered::new(), Vec::new(), 0);
    for job @ Job { member, turn, .. } in jobs {
        bytes += weight(&job);
        while running.len() >= WIDTH || bytes > WIDTH_IN_BYTES {
            let Some((done, notes, applied_change)) = running.next().await else { break };
            bytes -= weight(&done);
            finished.push((done, notes, applied_change));
        }
        let gate = turn.gate.or_else(|| world.is_superseded().then_some(Gate::Superseded));
        let (job, notes) = (Job { turn: Turn { gate, ..turn }, ..job }, memory.take(world, &member.key));
        running.push(sync_one(world, job, notes, memory.pass));
    }
    while let Some(result) = running.next().await {
        finished.push(result);
    }
    let keep = |(job, mut notes, applied_change): (Job, Box<Notes<_>>, _)| {
        notes.pass = memory.pass;
        memory.objects.insert(job.member.key.clone(), notes);
        applied_change
    };
    finished.into_iter().filter_map(keep).collect()
}

async fn sync_one<'a, W: Objects + Peers>(
    world: &W,
    job: Job<'a>,
    mut notes: Box<Notes<W::Watch>>,
    pass: u64,
) -> (Job<'a>, Box<Notes<W::Watch>>, Option<AppliedChange>) {
    notes.watch.take_change();
    let newer = notes.outcome().filter(|_| notes.pass == pass).map(|outcome| outcome.record.clone());
    let applied_change = sync(world, Job { newer: newer.as_ref(), ..job }, &mut notes).await;
    (job, notes, applied_change)
}
