//! Where a write that went through leaves an object.

use std::sync::Arc;

use serde_json::Value;

use super::{allowances::grown_claim_note, decision::ObjectDecision, input::ObjectInput, rolling};
use crate::{
    api::{Drift, Origin, SyncState},
    compare::{CompareOptions, ObjectRelation, compare},
    model::{AppliedChange, Cause, Finding, Outcome, Record, Verb, live::uid},
    plan::write::{WriteResult, format_warnings},
};

/// `decision` is the one that asked for the write.
pub fn conclude(
    input: &ObjectInput,
    decision: &ObjectDecision,
    verb: &Verb,
    reply: &WriteResult,
) -> (Outcome, Option<AppliedChange>) {
    let before = &decision.record;
    let mut applied = Record { applied: Some(input.manifest_digest().to_owned()), ..before.clone() };
    rolling::record_written_change(input, reply, &mut applied);
    let expected = decision.finding.drift.clone();
    let (record, finding, drift) = match reply {
        _ if is_tidying(input, verb) => (before.clone(), decision.finding.clone(), expected),
        WriteResult::Written(now, warnings) => {
            let record = Record { warning: format_warnings(warnings, input.secrecy()), ..applied };
            let record = match &decision.traces {
                Some(traces) => {
                    Record { restored: traces.restored_empty_fields(&before.restored, input.is_applied()), ..record }
                }
                None => record,
            };
            let drift = changes(input, decision, verb, now).unwrap_or(expected);
            (
                written(input, decision, verb, now, record),
                Finding::new(SyncState::InSync, grown_claim_note(input, now)),
                drift,
            )
        }
        WriteResult::Gone => (Record { uid: None, ..applied }, Finding::done(""), expected),
        WriteResult::Terminating if *verb == Verb::Deleted => {
            (before.clone(), Finding::pending("it is being deleted"), expected)
        }
        WriteResult::Terminating => {
            let message = "it is being deleted, to be created again".to_owned();
            return (Outcome::new(before.clone(), Finding { message, ..decision.finding.clone() }), None);
        }
        WriteResult::Assumed(doubt) => {
            let was_in_doubt = decision.comparison.as_ref().is_none_or(|comparison| !comparison.is_clean());
            (
                applied,
                Finding { confirmation_error: doubt.clone().filter(|_| was_in_doubt), ..Finding::done("") },
                expected,
            )
        }
    };
    let cause = match input.sequencing.hook_run.filter(|_| !is_tidying(input, verb)) {
        Some(run) => Cause::Hook(run.event),
        None if input.is_applied() => Cause::Drift,
        None => Cause::Edit,
    };
    let applied_change = AppliedChange {
        api_version: record.api_version.clone(),
        key: record.key.clone(),
        verb: verb.clone(),
        cause,
        drift,
    };
    (Outcome::new(record, finding), Some(applied_change))
}

/// Whether the write cleans up after a hook. What that came to outlasts it.
pub fn is_tidying(input: &ObjectInput, verb: &Verb) -> bool {
    input.object.hook.is_some() && matches!(verb, Verb::Deleted | Verb::Patched)
}

/// The reply to an update says what it really changed.
fn changes(input: &ObjectInput, decision: &ObjectDecision, verb: &Verb, now: &Value) -> Option<Arc<[Drift]>> {
    let comparison = decision.comparison.as_ref().filter(|_| matches!(verb, Verb::Updated | Verb::Adopted))?;
    Some(comparison.confirmed_drift(now, input.live?, input.schema, input.secrecy()).into())
}

/// The reply is in sync by definition. What still differs in it is the server's or admission's doing.
fn written(input: &ObjectInput, decision: &ObjectDecision, verb: &Verb, now: &Value, record: Record) -> Record {
    let record = Record { uid: Some(uid(now).to_owned()), lent: String::new(), ..record };
    let Some(manifest) = &decision.manifest else { return record };
    let options = CompareOptions {
        relation: ObjectRelation::Owned,
        already_applied: true,
        apply_was_mutated: false,
        ..input.compare_options()
    };
    let mutated = compare(manifest, now, input.schema, &options).declared_differs();
    match verb {
        Verb::Created | Verb::Recreated => {
            Record { mutated, origin: Some(Origin::Created), finished: None, spared: Some(String::new()), ..record }
        }
        _ => Record { mutated, origin: input.origin().or(Some(Origin::Adopted)), ..record },
    }
}
