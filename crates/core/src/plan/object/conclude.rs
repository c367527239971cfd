//! Works out an object's record and finding after a write that went through.

use std::sync::Arc;

use serde_json::Value;

use super::{allowances::grown_claim_note, decision::ObjectDecision, input::ObjectInput, rolling};
use crate::{
    api::{Drift, Origin, SyncState},
    compare::{CompareOptions, ObjectRelation, compare},
    model::{AppliedChange, Cause, Finding, Outcome, Record, Verb, live::uid},
    plan::write::{WriteResult, format_warnings},
};

/// Returns the object's outcome, and the change to report. `decision` is the one that asked for the write. There is no
/// change to report while a recreation still waits for the old object to go.
pub fn conclude(
    input: &ObjectInput,
    decision: &ObjectDecision,
    verb: &Verb,
    reply: &WriteResult,
) -> (Outcome, Option<AppliedChange>) {
    let before = &decision.record;
    let mut change = AppliedChange {
        api_version: before.api_version.clone(),
        key: before.key.clone(),
        verb: verb.clone(),
        cause: cause(input, verb),
        drift: decision.finding.drift.clone(),
    };
    if is_tidying(input, verb) {
        return (Outcome::new(before.clone(), decision.finding.clone()), Some(change));
    }
    let mut record = Record { applied: Some(input.manifest_digest().to_owned()), ..before.clone() };
    let target = decision.comparison.as_ref().map(|comparison| &comparison.target);
    rolling::record_written_change(input, target, reply, &mut record);
    let outcome = match reply {
        WriteResult::Written(written, warnings) => {
            record.warning = format_warnings(warnings, input.secrecy());
            if let Some(traces) = &decision.traces {
                record.restored = traces.restored_empty_fields(&before.restored, input.is_applied());
            }
            if let Some(drift) = changed_fields(input, decision, verb, written) {
                change.drift = drift;
            }
            let record = record_written_object(input, decision, verb, written, record);
            Outcome::new(record, Finding::new(SyncState::InSync, grown_claim_note(input, written)))
        }
        WriteResult::Gone => Outcome::new(Record { uid: None, ..record }, Finding::done("")),
        WriteResult::Terminating if *verb == Verb::Deleted => {
            Outcome::new(before.clone(), Finding::pending("it is being deleted"))
        }
        WriteResult::Terminating => {
            let message = "it is being deleted, to be created again".to_owned();
            return (Outcome::new(before.clone(), Finding { message, ..decision.finding.clone() }), None);
        }
        WriteResult::Assumed(error) => {
            let needs_confirmation = decision.comparison.as_ref().is_none_or(|comparison| !comparison.is_clean());
            let confirmation_error = if needs_confirmation { error.clone() } else { None };
            Outcome::new(record, Finding { confirmation_error, ..Finding::done("") })
        }
    };
    (outcome, Some(change))
}

fn cause(input: &ObjectInput, verb: &Verb) -> Cause {
    match input.sequencing.hook_run {
        Some(run) if !is_tidying(input, verb) => Cause::Hook(run.event),
        _ if input.is_applied() && input.requested_rerun().is_none() => Cause::Drift,
        _ => Cause::Edit,
    }
}

/// Returns whether the write cleans up after a hook. Such a write leaves the hook's record and finding as they are.
pub fn is_tidying(input: &ObjectInput, verb: &Verb) -> bool {
    input.object.hook.is_some() && matches!(verb, Verb::Deleted | Verb::Patched)
}

/// Returns the fields that an update really changed, according to the server's reply.
fn changed_fields(
    input: &ObjectInput,
    decision: &ObjectDecision,
    verb: &Verb,
    written: &Value,
) -> Option<Arc<[Drift]>> {
    if !matches!(verb, Verb::Updated | Verb::Adopted) {
        return None;
    }
    let comparison = decision.comparison.as_ref()?;
    let live = input.live?;
    let redaction = input.object.redaction(decision.manifest.as_ref().unwrap_or(written), live);
    Some(comparison.confirmed_drift(written, live, input.schema, redaction).into())
}

/// Completes the record from the server's reply. The reply is in sync by definition, so a declared value that differs
/// in it was changed by the server or by admission.
fn record_written_object(
    input: &ObjectInput,
    decision: &ObjectDecision,
    verb: &Verb,
    written: &Value,
    record: Record,
) -> Record {
    let record = Record { uid: Some(uid(written).to_owned()), lent: String::new(), ..record };
    let Some(manifest) = &decision.manifest else { return record };
    let options = CompareOptions {
        relation: ObjectRelation::Owned,
        already_applied: true,
        apply_was_mutated: false,
        ..input.compare_options()
    };
    let mutated = compare(manifest, written, input.schema, &options).declared_differs();
    match verb {
        Verb::Created | Verb::Recreated => {
            Record { mutated, origin: Some(Origin::Created), finished: None, spared: Some(String::new()), ..record }
        }
        _ => Record { mutated, origin: input.origin().or(Some(Origin::Adopted)), ..record },
    }
}
