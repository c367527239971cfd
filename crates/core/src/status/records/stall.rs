//! Describes a stall without its message, which may quote any value.

use super::PassResult;
use crate::{
    api::{Readiness, and_more},
    model::{ConfigId, Outcome},
    status::culprit::{is_applied_child, is_queued},
};

/// Names the revisions of a rollback, or else the objects at fault, and then the command that shows the cause.
pub(super) fn describe_without_values(config: &ConfigId, pass: PassResult) -> String {
    let subject = match &pass.status.rollback {
        Some(rollback) => Some(format!("from revision {} to {}", rollback.from, rollback.to)),
        None => objects_at_fault(pass),
    };
    let advice = format!("see desiredconfig status {} -n {}", config.command_name(), config.namespace);
    match subject {
        Some(subject) => format!("{subject}; {advice}"),
        None => advice,
    }
}

fn objects_at_fault(PassResult { findings, .. }: PassResult) -> Option<String> {
    if findings.problems.iter().any(|error| error.stall().is_some()) {
        return None;
    }
    let is_at_fault = |outcome: &&Outcome| !outcome.finding.is_done() && !is_queued(outcome, findings);
    let mut outcomes: Vec<_> = findings.checked_outcomes().iter().filter(is_at_fault).collect();
    // A child config has a notification of its own, so the config's other objects come first.
    outcomes.sort_by_key(|outcome| (is_applied_child(outcome), outcome.finding.readiness != Readiness::Failed));
    Some(and_more(outcomes.first()?.record.key.to_string(), outcomes.len() - 1))
}
