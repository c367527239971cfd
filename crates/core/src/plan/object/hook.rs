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
    manifest::hook::{Hook, is_marked_as_hook},
    model::{
        Error, Finding, GroupKind, Hold, Record, Stall, Verb,
        live::{annotate, annotation, is_terminating, job_result, pod_result, uid},
    },
    plan::{desired_object::finish_manifest, disposal::prune_override, run::Run, write::Write},
};

/// A Job gets this field only once its run is recorded. A Job that had removed itself would look like one that never
/// ran.
const TTL: &str = "ttlSecondsAfterFinished";
/// Stands for the run of a hook that `reconcile --rerun` starts, if none of its own is recorded.
const REQUESTED_RUN: &str = "requested";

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
    let rerun = input.requested_rerun().filter(|_| record.finished.is_some() || live.is_some_and(has_ended));
    let is_rerun = rerun.is_some();
    record.rerun_for = rerun.or(record.rerun_for);
    let Some(run) = input.sequencing.hook_run else {
        if is_rerun && !input.object.is_dormant_hook() {
            let last_run = record.hook_run.clone().unwrap_or_else(|| REQUESTED_RUN.to_owned());
            return Ok(start(input, &last_run, manifest()?, record, answers));
        }
        // A revision that is past a hook's event does not wait for that hook again.
        let message = if record.finished == Some(Readiness::Failed) { "its last run failed" } else { "" };
        return Ok(clean_up(input, hook, &manifest()?, record, Finding::done(message), answers));
    };

    let has_started = record.hook_run == Some(run.to_string()) && (live_run.is_some() || record.finished.is_some());
    let is_retry = record.finished == Some(Readiness::Failed) && input.options.forced;
    if !has_started || is_retry || is_rerun {
        return Ok(start(input, &run.to_string(), manifest()?, record, answers));
    }
    Ok(match record.finished {
        Some(Readiness::Ready) => ObjectDecision::new(ObjectAction::Wait, record, Finding::done("")),
        Some(_) => clean_up(input, hook, &manifest()?, record, failure_finding(input, hook, run), answers),
        None if record.key.of.runs_to_completion() => {
            let finding = Finding::new(SyncState::InSync, format!("the {} hook is running", run.event));
            ObjectDecision::new(ObjectAction::Wait, record, finding)
        }
        // A claim may be bound only once a pod uses it, and that pod is waiting for this hook.
        None if record.key.of.is("", "PersistentVolumeClaim") => {
            ObjectDecision::new(ObjectAction::Wait, record, Finding::done(""))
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

fn has_ended(live: &Value) -> bool {
    job_result(live).is_some()
}

/// Returns how a Job or a Pod ended, or `None` if it has not or is of another kind.
fn completion(of: &GroupKind, live: &Value) -> Option<Readiness> {
    if of.runs_to_completion() { job_result(live).or_else(|| pod_result(live)) } else { None }
}

fn may_delete(input: &ObjectInput, record: &Record, live: &Value) -> bool {
    // The record also keeps a hook Secret from being pruned, which is no reason to disobey its delete policy.
    let as_declared = Record { prune: input.object.directives.prune, ..record.clone() };
    let is_kept = prune_override(&as_declared, live, Occasion::Prune) == Some(PruneOverride::Keep);
    let is_created = input.origin() == Some(Origin::Created);
    let is_disposable = if record.key.of.runs_to_completion() {
        // Helm and Argo CD leave their hooks behind, and so does the deletion of a config.
        is_created || is_marked_as_hook(live)
    } else {
        // Pods may be using the ordinary object of the same name.
        is_created && !input.object.is_hook_and_ordinary
    };
    is_disposable && !record.key.of.is_protected() && !is_kept
}

/// Creates the hook, and replaces the object of an earlier run if there is one. `run` is in its stored form.
fn start(
    input: &ObjectInput,
    run: &str,
    mut manifest: Value,
    record: Record,
    answers: &ServerAnswers,
) -> ObjectDecision {
    let wait = |record, message: String, hold| {
        ObjectDecision::new(ObjectAction::Wait, record, Finding { hold, ..Finding::pending(message) })
    };
    if !input.options.writes() {
        return wait(record, "a pause holds back this hook".to_owned(), Some(Hold::Pause));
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
    annotate(&mut manifest, names::HOOK_RUN, Some(run.to_owned()));
    let body = |origin| with_owner_annotations(input, manifest.clone(), origin);
    let write = match (input.live, answers.refusals.first()) {
        (_, Some(refusal)) => Err(explain_refusal(refusal, &manifest, input.schema, input.secrecy())),
        (None, _) => Ok((Write::Create(body(Origin::Created)), Verb::Created)),
        (Some(live), _) if may_delete(input, &record, live) => {
            Ok((Write::Recreate(body(Origin::Created)), Verb::Recreated))
        }
        (Some(_), _) if record.key.of.runs_to_completion() => Err(Error::new(
            Stall::Immutable,
            "the hook can't run, since an object of its name exists that is no hook or is to be kept; delete that once \
             you no longer need its log",
        )),
        (Some(_), _) => {
            let body = body(input.origin().unwrap_or(Origin::Adopted));
            Ok((Write::Update { patch: None, body, has_live_values: false }, Verb::Updated))
        }
    };
    let record = Record { hook_run: Some(run.to_owned()), finished: None, ..record };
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
    let is_over = record.hook_run.is_some() && (record.finished.is_some() || !record.key.of.runs_to_completion());
    let is_live_hook = !is_terminating(live) && annotation(live, names::HOOK_RUN).is_some();
    is_recorded && is_over && is_live_hook && input.options.writes() && may_delete(input, record, live)
}
