//! The decision for a listed object, whatever the config wants of it.

use super::{
    absent, allowances,
    decision::{Action, Answers, Decision},
    hook,
    input::ObjectInput,
    patched, resource, rolling, room,
};
use crate::{
    model::{Error, Finding, Record, Stall, live::uid},
    plan::item::Task,
};

pub fn decide(input: &ObjectInput, answers: &Answers) -> Decision {
    let input =
        &ObjectInput { record: &Record { spared: allowances::still_spared(input), ..input.record.clone() }, ..*input };
    let mut record = input.record.clone();
    if let Some((live, owner)) = input.live.zip(input.claim.rival()).filter(|_| input.options.claims()) {
        let record = Record { uid: Some(uid(live).to_owned()), origin: None, applied: None, ..record };
        let conflict = Error::new(Stall::Conflict, format!("it belongs to the DesiredConfig {owner}"));
        return Decision::fail(record, Finding::default(), conflict);
    }
    if input.is_applied() {
        record.applied = Some(input.mark().to_owned());
    }
    rolling::account_for_look(input, &mut record);
    let decision = match &input.item.task {
        Task::Apply(manifest) if let Some(hook) = &input.item.hook => {
            hook::decide(input, (manifest, hook), record.clone(), answers)
        }
        Task::Apply(manifest) => resource::decide(input, manifest, record.clone(), answers),
        Task::Patch(patches) => patched::decide(input, patches, record.clone(), answers),
        Task::Absent { .. } => Ok(absent::decide(input, record.clone(), answers)),
    };
    let mut decision =
        decision.unwrap_or_else(|error| Decision::fail(input.identified(record), Finding::default(), error));
    if let (Action::InSync | Action::Report, Some(live)) = (&decision.action, input.live) {
        decision.finding.note(&allowances::remark(input, live));
    }
    room::examine(input, decision, answers)
}
