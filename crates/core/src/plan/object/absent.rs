//! The decision for an object in `spec.absent`, which must not exist.

use super::{
    decision::{ObjectAction, ObjectDecision, ServerAnswers},
    difference::write_or_report,
    input::ObjectInput,
};
use crate::{
    api::{Readiness, SyncState},
    model::{
        Finding, Record, Verb,
        live::{is_terminating, uid},
    },
    plan::write::Write,
};

pub(super) fn decide(input: &ObjectInput, mut record: Record, answers: &ServerAnswers) -> ObjectDecision {
    // The watch cache may still have an object that an earlier pass has deleted.
    let live = input.live.filter(|live| is_terminating(live) || input.cached.deleted_uid != Some(uid(live)));
    let Some(live) = live else {
        record.uid = None;
        if input.options.writes() {
            record.applied = Some(input.manifest_digest().to_owned());
        }
        return ObjectDecision::new(ObjectAction::InSync, record, Finding::done(""));
    };
    let record = input.with_live_facts(record);
    if is_terminating(live) {
        return ObjectDecision::new(ObjectAction::Wait, record, Finding::pending("it is being deleted"));
    }
    let finding = Finding::new(SyncState::Drifted, "it exists, and must not");
    let mut decision = write_or_report(input, record, finding, || match answers.refusals.first() {
        None => Ok((Write::Delete, Verb::Deleted)),
        Some(refusal) => Err(refusal.error.clone()),
    });
    if matches!(decision.action, ObjectAction::Report) {
        decision.finding.readiness = Readiness::Ready;
    }
    decision
}
