//! The decision for a listed object, whatever the config wants of it.

use super::{
    absent, allowances,
    decision::{Action, Answers, Decision},
    hook, patched, resource, rolling, room,
    situation::Situation,
};
use crate::{
    model::{Finding, Record, Stall, Trouble, live::uid},
    plan::item::Task,
};

pub fn decide(situation: &Situation, answers: &Answers) -> Decision {
    let situation = &Situation {
        record: &Record { spared: allowances::still_spared(situation), ..situation.record.clone() },
        ..*situation
    };
    let mut record = situation.record.clone();
    if let Some((live, owner)) = situation.live.zip(situation.claim.rival()).filter(|_| situation.terms.claims()) {
        let record = Record { uid: Some(uid(live).to_owned()), origin: None, applied: None, ..record };
        let conflict = Trouble::new(Stall::Conflict, format!("it belongs to the DesiredConfig {owner}"));
        return Decision::fail(record, Finding::default(), conflict);
    }
    if situation.is_applied() {
        record.applied = Some(situation.mark().to_owned());
    }
    rolling::account_for_look(situation, &mut record);
    let decision = match &situation.item.task {
        Task::Apply(manifest) if let Some(hook) = &situation.item.hook => {
            hook::decide(situation, (manifest, hook), record.clone(), answers)
        }
        Task::Apply(manifest) => resource::decide(situation, manifest, record.clone(), answers),
        Task::Patch(patches) => patched::decide(situation, patches, record.clone(), answers),
        Task::Absent { .. } => Ok(absent::decide(situation, record.clone(), answers)),
    };
    let mut decision =
        decision.unwrap_or_else(|trouble| Decision::fail(situation.identified(record), Finding::default(), trouble));
    if let (Action::InSync | Action::Report, Some(live)) = (&decision.action, situation.live) {
        decision.finding.note(&allowances::remark(situation, live));
    }
    room::examine(situation, decision, answers)
}
