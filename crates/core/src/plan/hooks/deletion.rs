//! Decides whether deleting a config runs its delete hooks.
//!
//! Such a hook may wipe what the workloads use. So it runs only if they all go, which a trial of their removal shows.

use serde_json::Value;

use crate::{
    api::{HookEvent, Policy, Spec},
    manifest::hook::is_marked_as_hook,
    model::{AppliedChange, Finding, Hold, Outcome, Record, Stall, Verb},
    plan::{desired::Desired, disposal::Disposal, pods::may_have_pods},
};

/// Returns the events for `status.deleteHooks`. If there is any delete hook, `pre-delete` is among them, since that step
/// holds the trial.
pub fn events(desired: &Desired) -> Vec<HookEvent> {
    if desired.has_hooks_for(HookEvent::PostDelete) {
        vec![HookEvent::PreDelete, HookEvent::PostDelete]
    } else if desired.has_hooks_for(HookEvent::PreDelete) {
        vec![HookEvent::PreDelete]
    } else {
        Vec::new()
    }
}

/// Whether the spec rules the hooks out. An edit to that effect is how a person gets past one that fails.
pub fn are_turned_off(spec: &Spec) -> bool {
    !spec.runs_hooks() || spec.deletion_policy == Policy::Orphan
}

/// Whether the record is of a manifest that may have pods, and not of a patch or of what a hook has left.
pub fn is_workload(record: &Record) -> bool {
    record.role.is_none() && record.hook_run.is_none() && may_have_pods(&record.key.of)
}

/// Turns the next step for an object that exists into what a trial says of it. A hook is no workload, even if it is a
/// Job that something else has left behind.
pub fn in_trial(disposal: Disposal, live: &Value) -> Disposal {
    if is_marked_as_hook(live) {
        return Disposal::Forget;
    }
    let hold = match disposal {
        // A wait without a hold is for an object that is terminating.
        Disposal::Write(_, Verb::Deleted) | Disposal::Wait(Finding { hold: None, .. }) => Hold::WouldBeDeleted,
        Disposal::Write(..) | Disposal::Forget => Hold::WouldStay,
        undecided => return undecided,
    };
    Disposal::Wait(Finding::held(hold, "to be removed after the delete hooks"))
}

#[derive(Debug, PartialEq)]
pub enum Trial {
    AllWorkloadsGo,
    AWorkloadStays,
    /// A workload could not be read, or another config may yet take it over.
    Undecided,
}

/// Reads the outcomes of a trial. A workload that is gone has none.
pub fn verdict(outcomes: &[Outcome]) -> Trial {
    let has_hold = |hold| move |outcome: &Outcome| outcome.finding.hold == Some(hold);
    if outcomes.iter().any(has_hold(Hold::WouldStay)) {
        Trial::AWorkloadStays
    } else if outcomes.iter().all(has_hold(Hold::WouldBeDeleted)) {
        Trial::AllWorkloadsGo
    } else {
        Trial::Undecided
    }
}

/// Whether the removal has let a workload live on after all.
pub fn has_released_a_workload(records: &[Record], changes: &[AppliedChange]) -> bool {
    let mut released = changes.iter().filter(|change| matches!(change.verb, Verb::Released | Verb::HandedOver(_)));
    released.any(|change| records.iter().any(|record| record.key == change.key && is_workload(record)))
}

/// Whether the finding says that a right is missing. In a namespace that is being deleted, it never comes back.
pub fn is_refused(outcome: &Outcome) -> bool {
    outcome.finding.stalls(Stall::Forbidden)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Error,
        plan::{
            Write,
            fixtures::{owner, record},
        },
    };

    #[test]
    fn the_hooks_run_only_once_every_workload_is_known_to_go() {
        let deleted = || Disposal::Write(Write::Delete, Verb::Deleted);
        let patched = |verb| Disposal::Write(Write::Patch(Value::Null), verb);
        for (about, other, expected) in [
            ("deleted", deleted(), Trial::AllWorkloadsGo),
            ("terminating", Disposal::Wait(Finding::pending("")), Trial::AllWorkloadsGo),
            ("released", patched(Verb::Released), Trial::AWorkloadStays),
            ("handed over", patched(Verb::HandedOver(owner("heir").id)), Trial::AWorkloadStays),
            ("another's", Disposal::Forget, Trial::AWorkloadStays),
            ("perhaps moving", Disposal::Wait(Finding::held(Hold::Move, "")), Trial::Undecided),
            ("unreadable", Disposal::Fail(Error::new(Stall::Forbidden, "")), Trial::Undecided),
        ] {
            let outcomes = [deleted(), other].map(|disposal| match in_trial(disposal, &Value::Null) {
                Disposal::Wait(finding) => Outcome::new(record("a"), finding),
                Disposal::Fail(error) => Outcome::new(record("a"), Finding::default().failed(error)),
                other => panic!("a trial must not {other:?}"),
            });
            assert_eq!(verdict(&outcomes), expected, "{about}");
        }
    }
}
