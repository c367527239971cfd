//! The decision for a hook: start it when it is due, watch how it ends, and then do what its delete policy says. A hook
//! is never compared with its manifest.

use serde_json::Value;

use super::{
    check::explain_refusal,
    decision::{ObjectAction, ObjectDecision, ServerAnswers},
    input::ObjectInput,
    resource::with_owner_annotations,
};
use crate::{
    api::{Json, Occasion, Origin, PruneOverride, Readiness, SyncState, names},
    manifest::hook::Hook,
    model::{
        Error, Finding, GroupKind, Hold, Record, Stall, Verb,
        live::{annotate, annotation, is_terminating, job_result, pod_result, uid},
    },
    plan::{desired_object::finish_manifest, disposal::prune_override, run::Run, write::Write},
};

/// A Job gets this field only once its run is recorded. A Job that had removed itself would look like one that never
/// ran.
const TTL: &str = "ttlSecondsAfterFinished";

pub(super) fn decide(
    input: &ObjectInput,
    json: &Json,
    hook: &Hook,
    record: Record,
    answers: &ServerAnswers,
) -> Result<ObjectDecision, Error> {
    // The cache may still have an object that the config has deleted.
    let live = input.live.filter(|live| is_terminating(live) || input.cached.deleted_uid != Some(uid(live)));
    let input = &ObjectInput { live, ..*input };
    let mut record = Record { finished: record.finished, ..input.with_live_facts(record) };
    let live_run = live.and_then(|live| run_of_live_hook(live, &record));
    if let (Some(live), Some(run)) = (live, live_run) {
        record.hook_run = Some(run.to_owned());
        record.finished = completion(&record.key.of, live);
    }
    let manifest = || finish_manifest(json, input.key(), input.schema).map_err(Error::invalid);
    let Some(run) = input.sequencing.hook_run else {
        return Ok(clean_up(input, hook, &manifest()?, record, Finding::done(""), answers));
    };

    let has_started = record.hook_run == Some(run.to_string()) && (live_run.is_some() || record.finished.is_some());
    let is_retry = record.finished == Some(Readiness::Failed) && input.options.forced;
    if !has_started || is_retry {
        return Ok(start(input, run, manifest()?, record, answers));
    }
    Ok(match record.finished {
        Some(Readiness::Ready) => ObjectDecision::new(ObjectAction::Wait, record, Finding::done("")),
        Some(_) => clean_up(input, hook, &manifest()?, record, failure_finding(input, hook, run), answers),
        None if runs_to_completion(&record.key.of) => {
            let finding = Finding::new(SyncState::InSync, format!("the {} hook is running", run.event));
            ObjectDecision::new(ObjectAction::Wait, record, finding)
        }
        // A hook of any other kind is done once it is ready.
        None => ObjectDecision::new(ObjectAction::InSync, record, Finding::new(SyncState::InSync, "")),
    })
}

/// Returns the run that the live hook is annotated with, if the config owns it. A hook that is being deleted before its
/// end was recorded does not count, since it is about to be run again.
fn run_of_live_hook<'a>(live: &'a Value, record: &Record) -> Option<&'a str> {
    let is_being_replaced = is_terminating(live) && record.finished.is_none();
    if record.origin.is_none() || is_being_replaced {
        return None;
    }
    annotation(live, names::HOOK_RUN)
}

fn runs_to_completion(of: &GroupKind) -> bool {
    of.is("batch", "Job") || of.is("", "Pod")
}

/// Returns how a Job or a Pod ended, or `None` if it has not or is of another kind.
fn completion(of: &GroupKind, live: &Value) -> Option<Readiness> {
    if runs_to_completion(of) { job_result(live).or_else(|| pod_result(live)) } else { None }
}

fn may_delete(input: &ObjectInput, record: &Record, live: &Value) -> bool {
    let is_kept = prune_override(record, live, Occasion::Prune) == Some(PruneOverride::Keep);
    input.origin() == Some(Origin::Created) && !record.key.of.is_protected() && !is_kept
}

/// Creates the hook for this run, and replaces the object of an earlier run if there is one.
fn start(
    input: &ObjectInput,
    run: Run,
    mut manifest: Value,
    record: Record,
    answers: &ServerAnswers,
) -> ObjectDecision {
    let wait = |record, message: String, hold| {
        ObjectDecision::new(ObjectAction::Wait, record, Finding { hold, ..Finding::pending(message) })
    };
    if !input.options.writes() {
        return wait(record, format!("a pause holds back this {} hook", run.event), Some(Hold::Pause));
    } else if let Some(gate) = input.sequencing.gate {
        return wait(record, gate.to_string(), None);
    } else if input.live.is_some_and(is_terminating) {
        return wait(record, "its last run is being deleted".to_owned(), None);
    }
    if input.object.removes_itself
        && let Some(Value::Object(spec)) = manifest.get_mut("spec")
    {
        spec.remove(TTL);
    }
    annotate(&mut manifest, names::HOOK_RUN, Some(run.to_string()));
    let body = |origin| with_owner_annotations(input, manifest.clone(), origin);
    let write = match (input.live, answers.refusals.first()) {
        (_, Some(refusal)) => Err(explain_refusal(refusal, &manifest, input.schema, input.secrecy())),
        (None, _) => Ok((Write::Create(body(Origin::Created)), Verb::Created)),
        (Some(live), _) if may_delete(input, &record, live) => {
            Ok((Write::Recreate(body(Origin::Created)), Verb::Recreated))
        }
        (Some(_), _) if runs_to_completion(&record.key.of) => Err(Error::new(
            Stall::Immutable,
            format!(
                "the {} hook can't run, since one of its name exists that the config did not create or is to keep; \
                 delete that once you no longer need its log",
                run.event
            ),
        )),
        (Some(_), _) => {
            let body = body(input.origin().unwrap_or(Origin::Adopted));
            Ok((Write::Update { patch: None, body, has_live_values: false }, Verb::Updated))
        }
    };
    let record = Record { hook_run: Some(run.to_string()), finished: None, ..record };
    ObjectDecision { manifest: Some(manifest), ..ObjectDecision::write_or_fail(record, Finding::default(), write) }
}

fn failure_finding(input: &ObjectInput, hook: &Hook, run: Run) -> Finding {
    let (key, config) = (input.key(), &input.options.owner.id);
    let mut log =
        format!("read its log with `kubectl logs -n {} {}/{}`", key.namespace, key.of.kind.to_lowercase(), key.name);
    if hook.deletes_on_failure {
        log = format!("its delete policy removes it; without that you could {log}");
    }
    let again = format!("`desiredconfig reconcile {} -n {}` runs it again", config.name, config.namespace);
    Finding { readiness: Readiness::Failed, ..Finding::done(format!("the {} hook failed; {log}. {again}", run.event)) }
}

/// Deletes a hook that has ended if its policy says so, or else gives a Job its TTL. If the server refuses that for good,
/// the finding says so and the revision goes on.
fn clean_up(
    input: &ObjectInput,
    hook: &Hook,
    manifest: &Value,
    record: Record,
    mut finding: Finding,
    answers: &ServerAnswers,
) -> ObjectDecision {
    let live = match input.live {
        Some(live) if may_clean_up(input, &record, live) => live,
        _ => return ObjectDecision::new(ObjectAction::Wait, record, finding),
    };
    if let Some(refusal) = answers.refusals.first() {
        if refusal.error.stall().is_none() {
            return ObjectDecision::fail(record, finding, refusal.error.clone());
        }
        finding.note(&format!("it could not be cleaned up: {}", refusal.error.message));
        return ObjectDecision::new(ObjectAction::Wait, record, finding);
    }
    let has_failed = record.finished == Some(Readiness::Failed);
    let policy_deletes = if has_failed { hook.deletes_on_failure } else { hook.deletes_on_success };
    let action = if policy_deletes {
        ObjectAction::Write(Write::Delete, Verb::Deleted)
    } else if input.object.removes_itself && live["spec"][TTL].is_null() {
        let mut target = live.clone();
        if let Some(Value::Object(spec)) = target.get_mut("spec") {
            spec.insert(TTL.into(), manifest["spec"][TTL].clone());
        }
        ObjectAction::Write(Write::Patch(target), Verb::Patched)
    } else {
        ObjectAction::Wait
    };
    ObjectDecision::new(action, record, finding)
}

/// Returns whether the hook has ended, the stored status says so, and the config may delete it.
fn may_clean_up(input: &ObjectInput, record: &Record, live: &Value) -> bool {
    let stored = input.record;
    let is_recorded =
        input.sequencing.is_record_saved && stored.hook_run == record.hook_run && stored.finished == record.finished;
    let has_ended = record.hook_run.is_some() && (record.finished.is_some() || !runs_to_completion(&record.key.of));
    let is_live_hook = !is_terminating(live) && annotation(live, names::HOOK_RUN).is_some();
    is_recorded && has_ended && is_live_hook && input.options.writes() && may_delete(input, record, live)
}
