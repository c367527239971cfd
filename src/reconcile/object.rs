//! One listed object in a pass: observe it, act on it, and note when to come back.

use desiredconfig_core::{
    api::Role,
    model::{AppliedChange, Error, Finding, Outcome, Owner, Record, Severity, Stall, earlier, hash::hash},
    plan::{
        Desired, ReconcileOptions,
        inventory::ResolvedObject,
        object::{CachedFacts, ObjectInput, Turn, other_patchers, unserved},
        ownership::Claim,
    },
};
use serde_json::Value;

use super::{
    act::act,
    backoff::BLIND_POLL,
    memory::Notes,
    survey::{ATTEMPTS, observe_claim},
    world::{Objects, Peers, Target, Watch},
};
use crate::cluster::Kind;

/// One object to bring in line.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub desired: &'a Desired,
    pub member: &'a ResolvedObject<'a>,
    pub kind: &'a Result<Kind, Error>,
    pub turn: Turn<'a>,
    /// What an earlier look in the same pass has made of the stored record.
    pub newer: Option<&'a Record>,
}

impl Job<'_> {
    /// Changes with all that an outcome depends on, beside what the watch tells of.
    pub(super) fn inputs(&self) -> u64 {
        let kind = self.kind.as_ref().ok().map(|kind| kind.info.serial);
        let last_run = self.member.previous.and_then(|entry| Some((entry.hook_run.as_ref()?, entry.finished)));
        let manifest = (&self.member.item.digest, self.desired.generated.get(&self.member.item.key));
        hash((&self.desired.marks.of_config, manifest, self.options.mode, self.turn, last_run, kind))
    }

    fn record(&self) -> Record {
        self.newer.cloned().unwrap_or_else(|| self.member.record())
    }

    fn failed(&self, error: Error) -> Outcome {
        Outcome::new(self.record(), Finding::default().failed(error))
    }
}

/// Leaves the outcome in the notes, and gives what was written.
pub async fn sync<W: Objects + Peers>(world: &W, job: Job<'_>, notes: &mut Notes<W::Watch>) -> Option<AppliedChange> {
    tokio::task::coop::consume_budget().await;
    let inputs = job.inputs();
    if notes.last.as_ref().is_none_or(|(before, _)| *before != inputs) || job.options.forced {
        notes.backoff.reset();
        notes.failed_with = None;
    }
    let (mut outcome, applied_change) = match (job.member.fault(), job.kind) {
        (Some(fault), _) => (job.failed(fault), None),
        (None, Ok(kind)) => read_and_act(world, job, kind, notes).await?,
        (None, Err(why)) if why.is(Stall::UnknownKind) => (without_kind(world, job, why, notes), None),
        (None, Err(why)) => (job.failed(why.clone()), None),
    };
    let now = world.now();
    match outcome.finding.severity {
        // Only an edit, of this config or of the other, mends these.
        Some(severity) if severity == Stall::Conflict.into() || job.member.fault().is_some() => {}
        Some(severity) => outcome.retry = Some(notes.backoff.fail(now, severity.longest_delay())),
        None if outcome.retry.is_none() => notes.backoff.reset(),
        None => {}
    }
    outcome.retry = earlier(outcome.retry, notes.watch.is_blind().then(|| now + BLIND_POLL));
    let item = job.member.item;
    if let Some(fields) = job.desired.generated.get(&item.key) {
        outcome.finding.note(&format!("generated, and kept at the first value: {fields}"));
    }
    match outcome.record.applied.as_deref() {
        Some(mark) if mark != job.desired.mark(item) => {}
        mark => notes.applied = (mark.is_some() && item.is_secret()).then(|| item.digest.clone()),
    }
    notes.last = Some((inputs, outcome));
    applied_change
}

fn without_kind<W: Objects>(world: &W, job: Job, why: &Error, notes: &mut Notes<W::Watch>) -> Outcome {
    notes.watch.stop();
    let finding = unserved(job.options, job.desired, job.member.item, job.turn.gate, why.clone());
    // Discovery follows the CRD with a delay, and tells nobody.
    let retry = (!finding.is_done()).then(|| notes.backoff.fail(world.now(), BLIND_POLL));
    Outcome { record: job.record(), finding, retry }
}

/// Gives nothing if the same has just failed: the last outcome then stands until its retry is due.
async fn read_and_act<W: Objects + Peers>(
    world: &W,
    job: Job<'_>,
    kind: &Kind,
    notes: &mut Notes<W::Watch>,
) -> Option<(Outcome, Option<AppliedChange>)> {
    let ResolvedObject { item, key, .. } = job.member;
    let mut attempt = 1;
    loop {
        let target = Target { kind, key, secrecy: item.secrecy };
        let live = match world.read(&mut notes.watch, target, job.options.forced || attempt > 1).await {
            Ok(live) => live,
            Err(error) => return Some((job.failed(error), None)),
        };
        let state = item.state_beside(live.as_ref());
        let is_backing_off = notes.outcome().and_then(|last| last.retry).is_some_and(|at| world.now() < at);
        if is_backing_off && notes.failed_with == Some(state) {
            return None;
        }
        let (outcome, applied_change) = observe_and_act(world, job, kind, live.as_ref(), state, notes).await;
        let severity = outcome.finding.severity;
        if severity != Some(Severity::Stale) || attempt == ATTEMPTS {
            notes.failed_with = severity.filter(|severity| *severity != Stall::Conflict.into()).map(|_| state);
            return Some((outcome, applied_change));
        }
        attempt += 1;
    }
}

async fn observe_and_act<W: Objects + Peers>(
    world: &W,
    job: Job<'_>,
    kind: &Kind,
    live: Option<&Value>,
    state: u64,
    notes: &mut Notes<W::Watch>,
) -> (Outcome, Option<AppliedChange>) {
    let Job { options, desired, member, turn, .. } = job;
    let (item, record) = (member.item, job.record());
    let ignore = match desired.ignore(&member.key) {
        Ok(ignore) => ignore,
        Err(_) if item.role() == Some(Role::Absent) => Default::default(),
        Err(error) => return (job.failed(Error::invalid(error)), None),
    };
    let (mut claim, mut patchers) = (Claim::Nobody, Vec::new());
    if let Some(live) = live {
        claim = observe_claim(world, options.owner, &record, live).await;
        if item.role() == Some(Role::Patch) {
            patchers = living_patchers(world, job, live).await;
        }
    }
    let last_seen = (live.is_none() && item.removes_itself).then(|| notes.watch.last_seen()).flatten();
    let (applied, deleted) = (notes.applied.clone(), notes.deleted.clone());
    let recall = CachedFacts {
        applied: applied.as_deref(),
        deleted: deleted.as_deref(),
        last_seen: last_seen.as_ref(),
        contested_until: notes.contest.paused_until(world.now()),
        owes_apply: notes.owes_apply,
    };
    let (schema, ignore, record, claim, patchers) = (&kind.info.schema, &ignore, &record, &claim, &patchers);
    let input =
        ObjectInput { options, desired, item, kind: schema, ignore, record, live, claim, patchers, turn, recall };
    act(world, &input, kind, state, notes).await
}

async fn living_patchers(world: &impl Peers, job: Job<'_>, live: &Value) -> Vec<Owner> {
    let mut living = Vec::new();
    for other in other_patchers(job.options.owner, live) {
        if world.peer(&other.id, &job.member.key).await.is(&other) {
            living.push(other);
        }
    }
    living
}
