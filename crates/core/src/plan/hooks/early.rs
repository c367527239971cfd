//! Decides whether Helm's post hooks run before the other objects are ready.
//!
//! Helm runs them as soon as it has applied the rest, and some charts rely on that: their pods wait for a Job that sets up
//! the database. A hook that tests the pods needs the opposite. So the hooks wait for as long as the rollout advances.

use std::{collections::HashMap, time::Duration};

use crate::{
    api::{OnFailure, Readiness, Status, SyncState},
    model::{Findings, ObjectKey, Outcome},
    plan::{
        options::ReconcileOptions,
        pacing::{DEFAULT_DEADLINE, progress_deadline},
        run::Run,
    },
};

/// How long a rollout must have stood still.
pub const STANDSTILL: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub enum EarlyStart {
    /// More is in the way than objects that are not ready.
    NotApplied,
    /// The hooks run only once the rest is ready.
    Never,
    /// Decide again after this long.
    After(Duration),
    /// The rollout stands still. A hook can't mend an image that is not there, so the caller checks for that.
    UnlessAnImageIsMissing,
    /// The first of the hooks has started, so the others follow.
    Begun,
}

/// `findings` has all objects but the hooks, and `previous` is the status that the pass began with.
pub fn decide(options: &ReconcileOptions, previous: &Status, findings: &Findings, run: Run) -> EarlyStart {
    let is_applied = |Outcome { record, finding, .. }: &Outcome| {
        finding.severity.is_none()
            && (matches!(finding.sync, SyncState::InSync | SyncState::Drifted)
                || findings.dropped.contains(&record.key))
    };
    let is_all_applied =
        findings.problems.is_empty() && findings.waiting.is_empty() && findings.outcomes.iter().all(is_applied);
    if !is_all_applied || !options.writes() || options.is_preview {
        return EarlyStart::NotApplied;
    }
    // A hook's work is not undone by a rollback, so it must not be done for a revision that may yet be taken back.
    let may_be_rolled_back = options.spec.on_failure == Some(OnFailure::RollBack) && !run.event.is_of_a_rollback();
    if may_be_rolled_back || findings.outcomes.iter().any(|outcome| outcome.finding.readiness == Readiness::Failed) {
        return EarlyStart::Never;
    }
    let stored_run = Some(run.to_string());
    if previous.resources.iter().any(|entry| entry.hook_run == stored_run) {
        return EarlyStart::Begun;
    }

    // A deadline that does not parse is among the problems.
    let deadline = progress_deadline(options.spec).unwrap_or(DEFAULT_DEADLINE);
    let standstill = if deadline.is_zero() { STANDSTILL } else { STANDSTILL.min(deadline / 2) };
    let last_progress = previous.last_progress_time.as_deref().and_then(|time| time.parse().ok());
    let elapsed = match last_progress {
        Some(time) if Run::due_in(previous) == Some(run) && !has_advanced(previous, findings) => {
            Duration::try_from(options.now.duration_since(time)).unwrap_or_default()
        }
        _ => Duration::ZERO,
    };
    if elapsed < standstill { EarlyStart::After(standstill - elapsed) } else { EarlyStart::UnlessAnImageIsMissing }
}

/// Whether this pass has found a state that the time of the last progress does not account for yet.
fn has_advanced(previous: &Status, findings: &Findings) -> bool {
    let states = previous.resources.iter().map(|entry| (ObjectKey::of_entry(entry), (entry.sync, entry.readiness)));
    let states: HashMap<_, _> = states.collect();
    let is_new =
        |Outcome { record, finding, .. }: &Outcome| states.get(&record.key) != Some(&(finding.sync, finding.readiness));
    findings.outcomes.iter().any(is_new)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::{EarlyStart::*, *};
    use crate::{
        api::{Entry, HookEvent, Mode, Revision},
        model::Finding,
        plan::fixtures::{owner, record, spec},
    };

    #[test]
    fn a_post_hook_starts_early_only_once_an_applied_rollout_has_stood_still() {
        use SyncState::{InSync, Pending};
        let after = |seconds| After(Duration::from_secs(seconds));
        for (fields, second, [before, now], has_begun, expected) in [
            (json!({}), 10, [InSync, InSync], false, after(20)),
            (json!({}), 30, [InSync, InSync], false, UnlessAnImageIsMissing),
            (json!({}), 90, [Pending, InSync], false, after(30)),
            (json!({}), 90, [Pending, Pending], false, NotApplied),
            (json!({}), 0, [InSync, InSync], true, Begun),
            (json!({"progressDeadline": "10s"}), 1, [InSync, InSync], false, after(4)),
            (json!({"progressDeadline": "0s"}), 1, [InSync, InSync], false, after(29)),
            (json!({"onFailure": "RollBack"}), 90, [InSync, InSync], false, Never),
        ] {
            let (us, spec) = (owner("us"), spec(fields.clone()));
            let time = Timestamp::from_second(second).unwrap();
            let options = ReconcileOptions { now: time, ..ReconcileOptions::new(&us, &spec, Mode::Enforce) };
            let revision = Revision { hooks: vec![HookEvent::PostInstall], ..Revision::default() };
            let run = Run::next_of(&revision).unwrap();
            let hook = Entry { hook_run: has_begun.then(|| run.to_string()), ..record("hook").to_entry() };
            let previous = Status {
                resources: vec![Entry { sync: before, ..record("a").to_entry() }, hook],
                last_progress_time: Some(Timestamp::UNIX_EPOCH.to_string()),
                history: vec![revision],
                ..Status::default()
            };
            let outcomes = vec![Outcome::new(record("a"), Finding::new(now, ""))];
            let findings = Findings { outcomes, ..Findings::default() };
            assert_eq!(decide(&options, &previous, &findings, run), expected, "{fields} at {second}");
        }
    }
}
