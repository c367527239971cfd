//! A hook: start it when it is due, see how it ends, and afterwards do what its delete policy says. It is never compared.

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

/// It is held back until the run is recorded: a Job that removed itself would look like one that never ran.
const TTL: &str = "ttlSecondsAfterFinished";

pub(super) fn decide(
    input: &ObjectInput,
    (json, hook): (&Json, &Hook),
    record: Record,
    answers: &ServerAnswers,
) -> Result<ObjectDecision, Error> {
    let live = input.live.filter(|live| is_terminating(live) || input.cached.deleted_uid != Some(uid(live)));
    let input = &ObjectInput { live, ..*input };
    let mut record = Record { finished: record.finished, ..input.with_live_facts(record) };
    // One that is deleted before its end was recorded is on its way to be run again.
    let counts = |live: &&Value| record.origin.is_some() && (!is_terminating(live) || record.finished.is_some());
    let its_run = live.filter(counts).and_then(|live| annotation(live, names::HOOK_RUN));
    if let Some((live, run)) = live.zip(its_run) {
        (record.hook_run, record.finished) = (Some(run.to_owned()), result(&record.key.of, live));
    }
    let manifest = || finish_manifest(json, input.key(), input.schema).map_err(Error::invalid);
    let Some(run) = input.sequencing.hook_run else {
        return Ok(tidy(input, (hook, &manifest()?), (record, Finding::done("")), answers));
    };
    let has_started = record.hook_run == Some(run.to_string()) && (its_run.is_some() || record.finished.is_some());
    let is_repeated = record.finished == Some(Readiness::Failed) && input.options.forced;
    Ok(match record.finished {
        _ if !has_started || is_repeated => start(input, run, manifest()?, record, answers),
        Some(Readiness::Ready) => ObjectDecision::new(ObjectAction::Wait, record, Finding::done("")),
        Some(_) => tidy(input, (hook, &manifest()?), (record, failure(input, hook, run)), answers),
        None if runs_to_an_end(&record.key.of) => ObjectDecision::new(
            ObjectAction::Wait,
            record,
            Finding::new(SyncState::InSync, format!("the {} hook is running", run.event)),
        ),
        // Any other kind is done once it is ready.
        None => ObjectDecision::new(ObjectAction::InSync, record, Finding::new(SyncState::InSync, "")),
    })
}

fn runs_to_an_end(of: &GroupKind) -> bool {
    of.is("batch", "Job") || of.is("", "Pod")
}

fn result(of: &GroupKind, live: &Value) -> Option<Readiness> {
    runs_to_an_end(of).then(|| job_result(live).or_else(|| pod_result(live))).flatten()
}

fn may_delete(input: &ObjectInput, record: &Record, live: &Value) -> bool {
    let is_kept = prune_override(record, live, Occasion::Prune) == Some(PruneOverride::Keep);
    input.origin() == Some(Origin::Created) && !record.key.of.is_protected() && !is_kept
}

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
    manifest
        .get_mut("spec")
        .and_then(Value::as_object_mut)
        .filter(|_| input.object.removes_itself)
        .map(|spec| spec.remove(TTL));
    annotate(&mut manifest, names::HOOK_RUN, Some(run.to_string()));
    let body = |origin| with_owner_annotations(input, manifest.clone(), origin);
    let write = match (input.live, answers.refusals.first()) {
        (_, Some(refusal)) => Err(explain_refusal(refusal, &manifest, input.schema, input.secrecy())),
        (None, _) => Ok((Write::Create(body(Origin::Created)), Verb::Created)),
        (Some(live), _) if may_delete(input, &record, live) => {
            Ok((Write::Recreate(body(Origin::Created)), Verb::Recreated))
        }
        (Some(_), _) if runs_to_an_end(&record.key.of) => Err(Error::new(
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

fn failure(input: &ObjectInput, hook: &Hook, run: Run) -> Finding {
    let (key, config) = (input.key(), &input.options.owner.id);
    let mut log =
        format!("read its log with `kubectl logs -n {} {}/{}`", key.namespace, key.of.kind.to_lowercase(), key.name);
    if hook.deletes_on_failure {
        log = format!("its delete policy removes it; without that you could {log}");
    }
    let again = format!("`desiredconfig reconcile {} -n {}` runs it again", config.name, config.namespace);
    Finding { readiness: Readiness::Failed, ..Finding::done(format!("the {} hook failed; {log}. {again}", run.event)) }
}

/// Deletes a hook that has ended if its policy says so, or else gives a Job its TTL. A lasting refusal holds nothing up.
fn tidy(
    input: &ObjectInput,
    (hook, manifest): (&Hook, &Value),
    (record, mut finding): (Record, Finding),
    answers: &ServerAnswers,
) -> ObjectDecision {
    let stored = input.record;
    let is_recorded =
        input.sequencing.is_record_saved && (&stored.hook_run, stored.finished) == (&record.hook_run, record.finished);
    let has_ended = record.hook_run.is_some() && (record.finished.is_some() || !runs_to_an_end(&record.key.of));
    let is_due = is_recorded && has_ended && input.options.writes();
    let live = input.live.filter(|live| is_due && !is_terminating(live) && annotation(live, names::HOOK_RUN).is_some());
    let deletes =
        if record.finished == Some(Readiness::Failed) { hook.deletes_on_failure } else { hook.deletes_on_success };
    let action = match (live.filter(|live| may_delete(input, &record, live)), answers.refusals.first()) {
        (Some(_), Some(refusal)) if refusal.error.stall().is_none() => {
            return ObjectDecision::fail(record, finding, refusal.error.clone());
        }
        (Some(_), Some(refusal)) => {
            finding.note(&format!("it could not be cleaned up: {}", refusal.error.message));
            ObjectAction::Wait
        }
        (Some(_), None) if deletes => ObjectAction::Write(Write::Delete, Verb::Deleted),
        (Some(live), None) if input.object.removes_itself && live["spec"][TTL].is_null() => {
            let mut target = live.clone();
            target
                .get_mut("spec")
                .and_then(Value::as_object_mut)
                .map(|spec| spec.insert(TTL.into(), manifest["spec"][TTL].clone()));
            ObjectAction::Write(Write::Patch(target), Verb::Patched)
        }
        _ => ObjectAction::Wait,
    };
    ObjectDecision::new(action, record, finding)
}
