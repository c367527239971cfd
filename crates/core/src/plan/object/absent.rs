//! An object of `absent`.

use std::sync::Arc;

use super::{
    decision::{Action, Answers, Decision},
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

pub(super) fn decide(input: &ObjectInput, record: Record, answers: &Answers) -> Decision {
    let live = input.live.filter(|live| is_terminating(live) || input.recall.deleted != Some(uid(live)));
    let Some(live) = live else {
        let applied = input.options.writes().then(|| input.mark().to_owned()).or(record.applied.clone());
        return Decision::new(Action::InSync, Record { uid: None, applied, ..record }, Finding::done(""));
    };
    let record = input.identified(record);
    if is_terminating(live) {
        return Decision::new(Action::Wait, record, Finding::pending("it is being deleted"));
    }
    let delete = answers.refusals.first().map_or(Ok((Write::Delete, Verb::Deleted)), |no| Err(no.error.clone()));
    let difference = (SyncState::Drifted, "it exists, and must not", Arc::default());
    let mut decision = input.differs(record, difference, |record, finding| Decision::attempt(record, finding, delete));
    if matches!(decision.action, Action::Report) {
        decision.finding.readiness = Readiness::Ready;
    }
    decision
}
