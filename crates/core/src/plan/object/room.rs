//! A Service that is refused because another holds its address or node port.

use super::{
    check::explain,
    decision::{Action, Answers, Decision},
    input::ObjectInput,
};
use crate::{model::Blame, plan::addresses};

/// Adds what the Service needs, if the server would take it without. Its predecessor may then go first.
pub(super) fn examine(input: &ObjectInput, mut decision: Decision, answers: &Answers) -> Decision {
    let is_taken =
        matches!(decision.action, Action::Fail) && answers.refusals.last().is_some_and(|no| no.blame == Blame::Taken);
    let Some(manifest) = decision.manifest.as_ref().filter(|_| is_taken) else { return decision };
    match &answers.trial {
        None => {
            let wanted = decision.comparison.as_ref().map_or(manifest, |comparison| &comparison.target);
            decision.action = Action::Trial(addresses::without(wanted.clone()));
        }
        Some(Ok(_)) => decision.finding.needs = addresses::held_by(manifest).into(),
        Some(Err(refusal)) => {
            decision.finding = decision.finding.failed(explain(refusal, manifest, input.kind, input.secrecy()));
        }
    }
    decision
}
