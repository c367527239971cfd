//! Syncs several listed objects at a time, and skips those whose last outcome still holds.

use std::{collections::HashSet, time::Instant};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    context::Pass,
    memory::{Memory, ObjectCache},
    object::{ObjectJob, sync_object},
    ports::{Ports, Watch},
    resolve::ResolvedConfig,
};
use crate::{
    model::{AppliedChange, ObjectKey, Outcome, Stall, hash::hash},
    plan::{
        Intent,
        inventory::ResolvedObject,
        object::Sequencing,
        pacing::{RETRY_ALL_LIMIT, RefusedObject, choose_retries},
        waves::Gate,
    },
};

/// How many objects of one config are dealt with at a time.
pub const OBJECT_CONCURRENCY: usize = 8;
/// How much manifest text is dealt with at a time. Parsed, and beside its live object, it takes a hundred times as much.
const BYTES_IN_FLIGHT: usize = 48 << 10;

/// Which objects of a batch are synced.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Those that a watch, a timer or an edit says may have changed. The others cost nothing.
    Changed,
    All,
}

impl Scope {
    pub fn of<P>(pass: Pass<'_, P>) -> Self {
        if pass.options.forced { Self::All } else { Self::Changed }
    }
}

/// An object that the server has refused, and whose retry is due.
struct Refused<'a> {
    job: ObjectJob<'a>,
    /// A hash that is equal for objects that were refused alike.
    cause: u64,
    last_tried_in_pass: u64,
}

/// Leaves each object's outcome in the memory, and returns what was written.
pub(super) async fn sync_objects<'a, P: Ports>(
    pass: Pass<'a, P>,
    resolved: &'a ResolvedConfig<'a>,
    batch: Vec<(&'a ResolvedObject<'a>, Sequencing<'a>)>,
    scope: Scope,
    memory: &mut Memory<P::Watch>,
) -> Vec<AppliedChange> {
    let began_at = pass.ports.now();
    let mut due = Vec::new();
    let mut refused = Vec::new();
    for &(object, turn) in &batch {
        let Some(kind) = resolved.kind(object.desired) else { continue };
        let job =
            ObjectJob { options: pass.options, desired: resolved.desired, object, kind, turn, newer_record: None };
        let unchanged =
            memory.objects.get(&object.key).filter(|cache| !cache.watch.take_change() && scope != Scope::All);
        let Some(cache) = unchanged else {
            due.push(job);
            continue;
        };
        let inputs = job.inputs();
        if cache.reusable_outcome(inputs, began_at).is_some() {
            continue;
        }
        match cache.outcome_for(inputs).and_then(refusal_cause) {
            Some(cause) => refused.push(Refused { job, cause, last_tried_in_pass: cache.pass_number }),
            None => due.push(job),
        }
    }
    let mut changes = run_jobs(pass, due, memory).await;
    changes.extend(retry_refused(pass, refused, memory).await);
    retry_together(batch.iter().map(|(object, _)| &object.key), began_at, memory);
    changes
}

/// Returns a hash of the server's answer, if it has refused the object and that is to be tried again.
fn refusal_cause(Outcome { finding, retry, .. }: &Outcome) -> Option<u64> {
    let stalls = [Stall::Forbidden, Stall::NotFound, Stall::InvalidManifest, Stall::Immutable];
    (retry.is_some() && stalls.into_iter().any(|stall| finding.stalls(stall))).then(|| hash(&finding.message))
}

/// Tries a few of many refused objects, and the others only if those show that something has changed.
async fn retry_refused<P: Ports>(
    pass: Pass<'_, P>,
    refused: Vec<Refused<'_>>,
    memory: &mut Memory<P::Watch>,
) -> Vec<AppliedChange> {
    if refused.len() <= RETRY_ALL_LIMIT {
        return run_jobs(pass, refused.iter().map(|object| object.job).collect(), memory).await;
    }
    let first = refused.first().and_then(|first| memory.objects.get(&first.job.object.key));
    let waited = first.map(|cache| cache.backoff.last_delay()).unwrap_or_default();
    let known: Vec<_> = refused
        .iter()
        .map(|object| RefusedObject { cause: object.cause, last_tried: object.last_tried_in_pass })
        .collect();
    let chosen: HashSet<_> = choose_retries(&known, waited).into_iter().collect();
    let (mut probed, mut others) = (Vec::new(), Vec::new());
    for (position, object) in refused.into_iter().enumerate() {
        if chosen.contains(&position) { probed.push(object) } else { others.push(object) }
    }
    let mut changes = run_jobs(pass, probed.iter().map(|object| object.job).collect(), memory).await;

    let mut has_any_passed = false;
    let mut changed_causes = HashSet::new();
    for object in probed {
        let Some(outcome) = memory.outcome(&object.job.object.key) else { continue };
        has_any_passed |= outcome.finding.severity.is_none();
        if refusal_cause(outcome).is_some_and(|cause| cause != object.cause) {
            changed_causes.insert(object.cause);
        }
    }
    let worth_trying = others.iter().filter(|object| has_any_passed || changed_causes.contains(&object.cause));
    changes.extend(run_jobs(pass, worth_trying.map(|object| object.job).collect(), memory).await);
    changes
}

/// Gives many refused objects the retry time of the first, so that they cost one pass and not one each.
fn retry_together<'k, W: Watch>(keys: impl Iterator<Item = &'k ObjectKey>, began_at: Instant, memory: &mut Memory<W>) {
    let is_refused = |key: &&ObjectKey| memory.outcome(key).and_then(refusal_cause).is_some();
    let refused: Vec<_> = keys.filter(is_refused).collect();
    if refused.len() <= RETRY_ALL_LIMIT {
        return;
    }
    let delays = refused.iter().filter_map(|key| Some(memory.finding(key)?.severity?.longest_delay()));
    let Some(longest) = delays.min() else { return };
    let mut due = None;
    for key in refused {
        if let Some(ObjectCache { last: Some(last), backoff, .. }) = memory.objects.get_mut(key).map(Box::as_mut) {
            last.outcome.retry = Some(*due.get_or_insert_with(|| backoff.fail(began_at, longest)));
        }
    }
}

/// Returns the job's share of [`BYTES_IN_FLIGHT`]. Two jobs always fit.
fn weight(job: &ObjectJob) -> usize {
    match &job.object.desired.intent {
        Intent::Apply(manifest) => manifest.text().len().min(BYTES_IN_FLIGHT / 2),
        _ => 0,
    }
}

struct FinishedJob<'a, W> {
    job: ObjectJob<'a>,
    cache: Box<ObjectCache<W>>,
    change: Option<AppliedChange>,
}

async fn run_jobs<P: Ports>(
    pass: Pass<'_, P>,
    jobs: Vec<ObjectJob<'_>>,
    memory: &mut Memory<P::Watch>,
) -> Vec<AppliedChange> {
    let pass_number = memory.pass_number;
    let mut running = FuturesUnordered::new();
    let mut finished: Vec<FinishedJob<_>> = Vec::new();
    let mut bytes = 0;
    for mut job in jobs {
        bytes += weight(&job);
        while running.len() >= OBJECT_CONCURRENCY || bytes > BYTES_IN_FLIGHT {
            let Some(done): Option<FinishedJob<_>> = running.next().await else { break };
            bytes -= weight(&done.job);
            finished.push(done);
        }
        if job.turn.gate.is_none() && pass.is_superseded() {
            job.turn.gate = Some(Gate::Superseded);
        }
        let mut cache = memory.take(pass.ports.cluster(), &job.object.key);
        running.push(async move {
            cache.watch.take_change();
            let is_from_this_pass = cache.pass_number == pass_number;
            let newer = if is_from_this_pass { cache.outcome().map(|outcome| outcome.record.clone()) } else { None };
            let change = sync_object(pass.ports, ObjectJob { newer_record: newer.as_ref(), ..job }, &mut cache).await;
            FinishedJob { job, cache, change }
        });
    }
    while let Some(done) = running.next().await {
        finished.push(done);
    }
    let mut changes = Vec::new();
    for FinishedJob { job, mut cache, change } in finished {
        cache.pass_number = pass_number;
        memory.objects.insert(job.object.key.clone(), cache);
        changes.extend(change);
    }
    changes
}
