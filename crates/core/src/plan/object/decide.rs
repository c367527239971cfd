//! The decision for a listed object, whatever the config wants of it.

use super::{
    absent, address_conflict, allowances,
    decision::{ObjectAction, ObjectDecision, ServerAnswers},
    hook,
    input::ObjectInput,
    patched, resource, rolling,
};
use crate::{
    api::SyncState,
    convert::marks,
    model::{Error, Finding, Hold, Record, Stall, live::uid},
    plan::{desired_object::Intent, ownership::is_of_other_home},
};

/// Decides what to do next about one object, given what the server has answered so far.
pub fn decide(input: &ObjectInput, answers: &ServerAnswers) -> ObjectDecision {
    let stored_record = Record { spared: allowances::still_spared(input), ..input.record.clone() };
    let input = &ObjectInput { record: &stored_record, ..*input };
    let mut record = stored_record.clone();
    if input.object.role().is_none()
        && (input.object.directives.is_left_alone
            || input.live.is_some_and(|live| marks::is_left_alone(live, input.options.spec)))
    {
        let finding = Finding::done("it is left alone, as Flux's mark `reconcile: disabled` or `ssa: Ignore` asks");
        return ObjectDecision::new(ObjectAction::InSync, input.with_live_facts(record), finding);
    }
    if (input.options.claims() || input.object.is_shared)
        && let Some(live) = input.live
        && let Some(other_config) = input.claim.other_owner()
    {
        let record = Record { uid: Some(uid(live).to_owned()), origin: None, applied: None, ..record };
        if input.object.is_shared {
            let message = format!("it is left to the DesiredConfig {other_config}, which had it first");
            let finding = Finding { hold: Some(Hold::Shared), ..Finding::new(SyncState::InSync, message) };
            return ObjectDecision::new(ObjectAction::InSync, record, finding);
        }
        // A hook that has not run must not count as done.
        if input.awaits_rollout && input.object.hook.is_none() {
            let message = format!("it is left to the DesiredConfig {other_config} until the rollout has reached that");
            return ObjectDecision::new(ObjectAction::Wait, record, Finding::held(Hold::Rollout, message));
        }
        let mut conflict = Error::new(Stall::Conflict, format!("it belongs to the DesiredConfig {other_config}"));
        if is_of_other_home(input.options.owner, live) {
            conflict.message +=
                " of another cluster's operator; if that config is gone, remove the object's owner annotation";
        }
        return ObjectDecision::fail(record, Finding::default(), conflict);
    }
    if input.is_applied() {
        record.applied = Some(input.manifest_digest().to_owned());
    }
    rolling::record_observed_change(input, &mut record);
    let decision = match &input.object.intent {
        Intent::Apply(manifest) if let Some(hook) = &input.object.hook => {
            hook::decide(input, manifest, hook, record.clone(), answers)
        }
        Intent::Apply(manifest) => resource::decide(input, manifest, record.clone(), answers),
        Intent::Patch(patches) => patched::decide(input, patches, record.clone(), answers),
        Intent::Absent { .. } => Ok(absent::decide(input, record.clone(), answers)),
    };
    let mut decision =
        decision.unwrap_or_else(|error| ObjectDecision::fail(input.with_live_facts(record), Finding::default(), error));
    if let Some(live) = input.live
        && matches!(decision.action, ObjectAction::InSync | ObjectAction::Report)
    {
        decision.finding.note(&allowances::grown_claim_note(input, live));
    }
    address_conflict::diagnose(input, decision, answers)
}
