//! A Service that the server refuses because another Service holds its address or node port.

use super::{
    check::explain_refusal,
    decision::{ObjectAction, ObjectDecision, ServerAnswers},
    input::ObjectInput,
};
use crate::{model::Blame, plan::addresses};

/// Asks whether the server would accept the refused Service without its addresses. If so, the finding lists them, and a
/// dropped Service that holds them may be pruned first. Any other decision is returned as it is.
pub(super) fn diagnose(input: &ObjectInput, mut decision: ObjectDecision, answers: &ServerAnswers) -> ObjectDecision {
    let is_address_taken = answers.refusals.last().is_some_and(|refusal| refusal.blame == Blame::Taken);
    if !is_address_taken || !matches!(decision.action, ObjectAction::Fail) {
        return decision;
    }
    let Some(manifest) = &decision.manifest else { return decision };
    match &answers.validation {
        None => {
            let service = decision.comparison.as_ref().map_or(manifest, |comparison| &comparison.target);
            decision.action = ObjectAction::Validate(addresses::without_addresses(service.clone()));
        }
        Some(Ok(_)) => decision.finding.needed_addresses = addresses::held_by(manifest).into(),
        Some(Err(refusal)) => {
            decision.finding =
                decision.finding.failed(explain_refusal(refusal, manifest, input.schema, input.secrecy()));
        }
    }
    decision
}
