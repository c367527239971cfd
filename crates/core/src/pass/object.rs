//! One listed object in a pass: read it, answer the plan's questions, make its write, and judge its readiness.

use serde_json::Value;

use super::{
    backoff::UNWATCHED_POLL,
    context::READ_ATTEMPTS,
    memory::{CachedCheck, CachedOutcome, ObjectCache},
    ports::{Cluster, OtherConfigs, Ports, ReadFrom, ReadinessQuery, Target, Watch},
    resolve::{awaits_rollout, observe_claim},
    stuck_pods,
    undo_secret::UndoSecretClient,
};
use crate::{
    api::Role,
    compare::Secrecy,
    discovery::Kind,
    model::{
        AppliedChange, Cause, Error, Finding, Outcome, Owner, Record, Severity, Stall, Verb, earlier, hash::hash,
        live::uid,
    },
    plan::{
        Desired, ReconcileOptions, Write, WriteResult,
        inventory::ResolvedObject,
        object::{
            CachedFacts, DriftCheck, ObjectAction, ObjectDecision, ObjectInput, Sequencing, ServerAnswers, conclude,
            decide, is_tidying, other_patchers, unrolled_change, unserved_kind_finding,
        },
        ownership::Claim,
        stuck_pods::may_have_stuck_pods,
        waves::Gate,
    },
    readiness,
};

/// One object to bring in line.
#[derive(Clone, Copy)]
pub struct ObjectJob<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub desired: &'a Desired,
    pub object: &'a ResolvedObject<'a>,
    pub kind: &'a Result<Kind, Error>,
    pub turn: Sequencing<'a>,
    /// The object's record, if an earlier step of the same pass has changed the stored one.
    pub newer_record: Option<&'a Record>,
}

/// Where one attempt has left the object, and what it wrote.
struct Synced {
    outcome: Outcome,
    change: Option<AppliedChange>,
}

impl From<Outcome> for Synced {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, change: None }
    }
}

impl ObjectJob<'_> {
    /// Returns a hash of all that an outcome depends on, beside what the watch tells of.
    pub(super) fn inputs(&self) -> u64 {
        let kind = self.kind.as_ref().ok().map(|kind| kind.info.serial);
        let last_run = self.object.previous.and_then(|entry| Some((entry.hook_run.as_ref()?, entry.finished)));
        let object = self.object.desired;
        let manifest = (&object.digest, object.is_shared, self.desired.generated.get(&object.key));
        hash((&self.desired.applied_digests.of_config, manifest, self.options.mode, self.turn, last_run, kind))
    }

    fn record(&self) -> Record {
        self.newer_record.cloned().unwrap_or_else(|| self.object.record())
    }

    fn failed(&self, error: Error) -> Synced {
        Outcome::new(self.record(), Finding::default().failed(error)).into()
    }
}

/// Brings one object in line. Leaves the outcome in the cache, and returns what was written.
pub async fn sync_object<P: Ports>(
    ports: &P,
    job: ObjectJob<'_>,
    cache: &mut ObjectCache<P::Watch>,
) -> Option<AppliedChange> {
    ports.yield_if_busy().await;
    let inputs = job.inputs();
    if cache.outcome_for(inputs).is_none() || job.options.forced {
        cache.backoff.reset();
        cache.failed_with = None;
    }
    let fault = job.object.validation_error();
    let Synced { mut outcome, change } = match (&fault, job.kind) {
        (Some(fault), _) => job.failed(fault.clone()),
        (None, Ok(kind)) => read_and_execute(ports, job, kind, cache).await?,
        (None, Err(error)) if error.is(Stall::UnknownKind) => without_kind(ports, job, error, cache).into(),
        (None, Err(error)) => job.failed(error.clone()),
    };

    let now = ports.now();
    match outcome.finding.severity {
        // Only an edit, of this config or of the other, mends these.
        Some(severity) if severity == Stall::Conflict.into() || fault.is_some() => {}
        Some(severity) => outcome.retry = Some(cache.backoff.fail(now, severity.longest_delay())),
        None if outcome.retry.is_none() => cache.backoff.reset(),
        None => {}
    }
    if cache.watch.is_down() {
        outcome.retry = earlier(outcome.retry, Some(now + UNWATCHED_POLL));
    }
    let desired_object = job.object.desired;
    if let Some(fields) = job.desired.generated.get(&desired_object.key) {
        outcome.finding.note(&format!("generated, and kept at the first value: {fields}"));
    }
    match outcome.record.applied.as_deref() {
        Some(applied) if applied != job.desired.applied_digest(desired_object) => {}
        Some(_) if desired_object.is_secret() => cache.applied_digest = Some(desired_object.digest.clone()),
        _ => cache.applied_digest = None,
    }
    cache.last = Some(CachedOutcome { inputs, outcome });
    change
}

fn without_kind<P: Ports>(ports: &P, job: ObjectJob, error: &Error, cache: &mut ObjectCache<P::Watch>) -> Outcome {
    cache.watch.stop();
    let finding = unserved_kind_finding(job.options, job.desired, job.object.desired, job.turn.gate, error.clone());
    // Discovery follows the CRD with a delay, and tells nobody.
    let retry = (!finding.is_done()).then(|| cache.backoff.fail(ports.now(), UNWATCHED_POLL));
    Outcome { record: job.record(), finding, retry }
}

/// Reads the object and executes the plan for it, again if it changes meanwhile. Returns `None` if the same attempt has
/// just failed: the last outcome then stands until its retry is due.
async fn read_and_execute<P: Ports>(
    ports: &P,
    job: ObjectJob<'_>,
    kind: &Kind,
    cache: &mut ObjectCache<P::Watch>,
) -> Option<Synced> {
    let ObjectJob { options, desired, object, turn, .. } = job;
    let (item, record) = (object.desired, &job.record());
    let mut attempt = 1;
    // A trial decides whether a change waits, so it must see an edit that the cache has yet to get.
    let needs_server = options.forced || turn.gate == Some(Gate::Trial);
    loop {
        let from = if needs_server || attempt > 1 { ReadFrom::Server } else { ReadFrom::Cache };
        let target = Target { kind, key: &object.key, secrecy: item.secrecy };
        let live = match ports.cluster().read(&mut cache.watch, target, from).await {
            Ok(live) => live,
            Err(error) => return Some(job.failed(error)),
        };
        let live = live.as_ref();
        let state = item.comparison_hash(live);
        let is_backing_off = cache.outcome().and_then(|last| last.retry).is_some_and(|at| ports.now() < at);
        if is_backing_off && cache.failed_with == Some(state) {
            return None;
        }

        let ignore = match desired.ignore(&object.key) {
            Ok(ignore) => ignore,
            Err(_) if item.role() == Some(Role::Absent) => Default::default(),
            Err(why) => return Some(job.failed(Error::invalid(why))),
        };
        let claim = match live {
            Some(live) => observe_claim(ports.other_configs(), options.owner, record, live).await,
            None => Claim::Nobody,
        };
        let patchers = living_patchers(ports.other_configs(), job, live).await;
        let last_seen = if live.is_none() && item.removes_itself { cache.watch.last_seen() } else { None };
        let applied_digest = cache.applied_digest.clone();
        let deleted_uid = cache.deleted_uid.clone();
        let input = ObjectInput {
            options,
            desired,
            object: item,
            schema: &kind.info.schema,
            ignore: &ignore,
            record,
            live,
            claim: &claim,
            awaits_rollout: item.role().is_none() && awaits_rollout(ports.other_configs(), options, &claim),
            patchers: &patchers,
            sequencing: turn,
            cached: CachedFacts {
                applied_digest: applied_digest.as_deref(),
                deleted_uid: deleted_uid.as_deref(),
                last_seen: last_seen.as_ref(),
                contested_until: cache.contest.paused_until(ports.now()),
                has_unfinished_update: cache.owes_apply,
            },
        };
        let synced = execute(ports, &input, kind, state, cache).await;

        let severity = synced.outcome.finding.severity;
        if severity != Some(Severity::Stale) || attempt == READ_ATTEMPTS {
            let has_failed = severity.is_some_and(|severity| severity != Stall::Conflict.into());
            cache.failed_with = has_failed.then_some(state);
            return Some(synced);
        }
        attempt += 1;
    }
}

/// Returns the other configs that have a patch on the object and still exist, if this config patches it too.
async fn living_patchers(configs: &impl OtherConfigs, job: ObjectJob<'_>, live: Option<&Value>) -> Vec<Owner> {
    let mut living = Vec::new();
    if let Some(live) = live
        && job.object.desired.role() == Some(Role::Patch)
    {
        for other in other_patchers(job.options.owner, live) {
            if other.home != job.options.owner.home || configs.peer(&other.id, &job.object.key).await.is(&other) {
                living.push(other);
            }
        }
    }
    living
}

/// Asks the plan until it has nothing more to ask or to try. `state` is a hash of the manifest and the live object.
async fn execute<P: Ports>(
    ports: &P,
    input: &ObjectInput<'_>,
    kind: &Kind,
    state: u64,
    cache: &mut ObjectCache<P::Watch>,
) -> Synced {
    let ObjectInput { options, live, .. } = *input;
    let cluster = ports.cluster();
    let target = Target { kind, key: &input.record.key, secrecy: input.secrecy() };
    let check_inputs = hash((state, input.comparison_rules_hash(), kind.info.serial));
    let undo_secret = UndoSecretClient { cluster, options, patched: target };
    let mut answers = ServerAnswers::default();
    if let Some(known) = &cache.checked
        && known.inputs == check_inputs
        && known.until.is_none_or(|until| ports.now() < until)
        && !options.forced
    {
        answers.cached_check = Some(known.checked.clone());
    }
    loop {
        let decision = decide(input, &answers);
        if let Some(checked) = &decision.drift_check
            && answers.cached_check.is_none()
        {
            remember_check(ports, cache, check_inputs, checked.clone());
        }
        let refusal = match &decision.action {
            ObjectAction::DryRun(wanted) => {
                match cluster.dry_run(options, target, live.unwrap_or(&Value::Null), wanted).await {
                    Err(refusal) if refusal.error.severity == Severity::Stale => refusal,
                    answer => {
                        answers.dry_runs.push(answer);
                        continue;
                    }
                }
            }
            ObjectAction::Validate(wanted) => {
                answers.validation = Some(cluster.dry_run(options, target, live.unwrap_or(&Value::Null), wanted).await);
                continue;
            }
            ObjectAction::ReadUndoSecret => {
                answers.undo_secret = Some(Box::pin(undo_secret.read()).await);
                continue;
            }
            ObjectAction::WriteUndoSecret(write) => {
                let before = answers.undo_secret.take().and_then(Result::ok).flatten();
                answers.undo_secret = Some(Box::pin(undo_secret.write(before.as_ref(), write)).await);
                answers.has_written_undo_secret = true;
                continue;
            }
            ObjectAction::Write(write, verb) => match cluster.write(options, &cache.watch, target, live, write).await {
                Ok(reply) => return after_write(ports, input, kind, &decision, verb, reply, cache).await,
                Err(refusal) => {
                    let has_two_steps = matches!(write, Write::Update { patch: Some(_), .. });
                    cache.owes_apply |= has_two_steps && refusal.error.stall().is_none();
                    refusal
                }
            },
            _ => return without_write(ports, input, kind, decision, cache).await.into(),
        };
        if refusal.error.severity == Severity::Stale {
            return Outcome::new(decision.record, decision.finding.failed(refusal.error)).into();
        }
        answers.refusals.push(refusal);
    }
}

/// A verdict that the server did not confirm is remembered only until it is worth asking again.
fn remember_check<P: Ports>(ports: &P, cache: &mut ObjectCache<P::Watch>, inputs: u64, checked: DriftCheck) {
    let until = checked.confirmation_error.as_ref().map(|error| match error.stall() {
        Some(_) => ports.now() + UNWATCHED_POLL * 20,
        None => cache.backoff.fail(ports.now(), UNWATCHED_POLL),
    });
    cache.checked = Some(CachedCheck { inputs, checked, until });
}

async fn without_write<P: Ports>(
    ports: &P,
    input: &ObjectInput<'_>,
    kind: &Kind,
    decision: ObjectDecision,
    cache: &mut ObjectCache<P::Watch>,
) -> Outcome {
    let ObjectDecision { action, record, finding, mut retry, .. } = decision;
    // A config that only observes may lack the right to a dry run for good. One that writes is meant to have it.
    let may_pass = |error: &Error| error.stall().is_none() || (error.is(Stall::Forbidden) && input.options.writes());
    if finding.confirmation_error.as_ref().is_some_and(may_pass) {
        retry = earlier(retry, cache.checked.as_ref().and_then(|known| known.until));
    }
    let has_readiness = matches!(action, ObjectAction::InSync | ObjectAction::Report)
        && record.role != Some(Role::Absent)
        && input.sequencing.gate != Some(Gate::Trial);
    let outcome = Outcome { record, finding, retry };
    match input.live {
        Some(live) if has_readiness => with_readiness(ports, input, kind, live, outcome, cache).await,
        _ => outcome,
    }
}

async fn after_write<P: Ports>(
    ports: &P,
    input: &ObjectInput<'_>,
    kind: &Kind,
    decision: &ObjectDecision,
    verb: &Verb,
    reply: WriteResult,
    cache: &mut ObjectCache<P::Watch>,
) -> Synced {
    let (outcome, change) = conclude(input, decision, verb, &reply);
    if change.as_ref().is_some_and(|change| change.cause == Cause::Drift) {
        cache.contest.record(ports.now());
    }
    cache.owes_apply = false;
    cache.deleted_uid =
        if matches!(reply, WriteResult::Gone) { input.live.map(|live| uid(live).to_owned()) } else { None };
    let written = match &reply {
        WriteResult::Written(written, _) if !is_tidying(input, verb) => written,
        _ => return Synced { outcome, change },
    };
    // The reply is in sync by definition, which spares the next pass its dry run.
    let claim = outcome.record.origin.map_or(Claim::Nobody, Claim::Ours);
    let next = ObjectInput { live: Some(written), record: &outcome.record, claim: &claim, ..*input };
    let check_inputs =
        hash((input.object.comparison_hash(Some(written)), next.comparison_rules_hash(), kind.info.serial));
    remember_check(ports, cache, check_inputs, DriftCheck::default());
    Synced { outcome: with_readiness(ports, input, kind, written, outcome, cache).await, change }
}

async fn with_readiness<P: Ports>(
    ports: &P,
    input: &ObjectInput<'_>,
    kind: &Kind,
    live: &Value,
    mut outcome: Outcome,
    cache: &mut ObjectCache<P::Watch>,
) -> Outcome {
    let answer = match input.desired.rule(&outcome.record.key) {
        Ok(rule) => {
            let context = readiness::VerdictInputs {
                declares_replicas: input.declares_replicas(),
                change_without_restart: unrolled_change(input, &outcome.record),
                ..Default::default()
            };
            ports.cluster().readiness(&mut cache.watch, ReadinessQuery { kind, live, rule, context }).await
        }
        Err(why) => Err(Error::invalid(why)),
    };
    match answer {
        Ok(answer) => {
            let verdict = answer.verdict;
            outcome.finding.readiness = verdict.readiness;
            outcome.finding.progress = verdict.progress_hash;
            outcome.finding.note(if input.object.secrecy_of_status(live) == Secrecy::Secret {
                &verdict.redacted_message
            } else {
                &verdict.message
            });
            outcome.retry = earlier(outcome.retry, answer.recheck_at);
            if may_have_stuck_pods(live, &outcome.finding) {
                // Boxed, since few objects come here.
                Box::pin(stuck_pods::replace(ports, input.options, live, &mut outcome, cache)).await;
            }
            outcome
        }
        Err(error) => Outcome { finding: outcome.finding.failed(error), ..outcome },
    }
}
