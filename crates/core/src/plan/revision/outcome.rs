//! Decides from a pass's findings whether the newest revision is Ready or has failed, and whether to roll it back.

use std::time::Duration;

use jiff::Timestamp;

use super::history::History;
use crate::{
    api::{OnFailure, READY, RevisionOutcome, STALLED, Spec, Status, and_more},
    model::{Findings, Stall},
    plan::pacing::{DEFAULT_DEADLINE, progress_deadline},
};

/// How long a revision must have been failing before it is rolled back. A right or a CRD that is applied together with
/// it arrives sooner.
const ROLLBACK_DELAY: Duration = Duration::from_secs(5);
/// How long a rollback waits for the failed revision's `SyncFail` hooks. One that hangs must not prolong an outage.
const FAILURE_HOOKS_TIMEOUT: Duration = Duration::from_secs(60);
const MESSAGE_BYTES: usize = 300;

/// What follows from the newest revision's outcome.
#[derive(Debug, PartialEq)]
pub enum Next {
    Nothing,
    /// The revision is failing. Decide again after this long.
    Wait(Duration),
    RollBack {
        to: u32,
        cause: String,
    },
    /// The revision would be rolled back, but there is none to go back to, for this reason.
    Stay(String),
}

/// A revision whose sources the config's identity may not read.
pub struct Unreadable {
    pub revision: u32,
    pub why: String,
}

/// What this operator has seen for itself. The times in a status run on while the operator or the API server is down, and
/// the Stalled condition may be older than the failure, so neither shows how long a revision has really been failing.
#[derive(Default)]
pub struct Observation {
    /// Since when the config has been watched without a gap.
    since: Option<Timestamp>,
    /// The revision that every pass has found failing, and since when.
    failure: Option<(u32, Timestamp)>,
}

impl Observation {
    /// Notes that nothing was seen, and perhaps nothing could progress, until this time.
    pub fn note_gap(&mut self, until: Timestamp) {
        self.since = self.since.max(Some(until));
    }

    /// Notes a pass that does not show how the revision fares.
    pub fn forget_failure(&mut self) {
        self.failure = None;
    }
}

/// Records the newest revision's outcome. `findings` and `status` are those of a pass that enforced that revision, with
/// its `dependsOn` holding.
pub fn conclude(
    history: &mut History,
    unreadable: &[Unreadable],
    spec: &Spec,
    findings: &Findings,
    status: &Status,
    observation: &mut Observation,
    now: Timestamp,
) -> Next {
    let watched_since = *observation.since.get_or_insert(now);
    let earlier_failure = observation.failure.take();
    let left_of = |period: Duration, since: Timestamp| period.saturating_sub(now.duration_since(since).unsigned_abs());
    let Some(newest) = history.revisions.first_mut() else { return Next::Nothing };
    if status.holds(READY) && newest.outcome != RevisionOutcome::Ready {
        newest.outcome = RevisionOutcome::Ready;
        newest.message.clear();
    }
    // A revision that has been Ready is not blamed for any later failure.
    if newest.outcome == RevisionOutcome::Ready {
        return Next::Nothing;
    }
    let Some(stalled) = status.condition(STALLED).filter(|stalled| stalled.status == "True") else {
        return Next::Nothing;
    };
    let is_past_deadline = stalled.reason == Stall::ProgressDeadlineExceeded.reason();
    let failure = if !is_past_deadline {
        own_failure(findings)
    } else if findings.only_waits_for_other_configs() {
        None
    } else {
        Some(stalled.message.clone())
    };
    let Some(failure) = failure else { return Next::Nothing };
    let unwatched = left_of(progress_deadline(spec).unwrap_or(DEFAULT_DEADLINE), watched_since);
    if is_past_deadline && !unwatched.is_zero() {
        return Next::Wait(unwatched);
    }
    let first_seen = earlier_failure.filter(|(revision, _)| *revision == newest.revision).map_or(now, |(_, at)| at);
    observation.failure = Some((newest.revision, first_seen));
    if newest.outcome != RevisionOutcome::Failed {
        newest.outcome = RevisionOutcome::Failed;
        newest.message = shorten(&failure);
    }
    if spec.on_failure != Some(OnFailure::RollBack) {
        return Next::Nothing;
    }

    // While a change waits, the stored status is not Stalled, and so does not say since when the revision has been.
    let stalled_since = if history.pending.is_some() { "" } else { stalled.last_transition_time.as_str() };
    let failing_since = stalled_since.parse().unwrap_or(first_seen).max(first_seen).max(watched_since);
    let delay = match newest.failure_hooks {
        true => FAILURE_HOOKS_TIMEOUT,
        false if is_past_deadline => Duration::ZERO,
        false => ROLLBACK_DELAY,
    };
    let time_left = left_of(delay, failing_since);
    let cause = format!("revision {} failed: {failure}", newest.revision);
    let target = match (
        history.restorable().find(|it| unreadable.iter().all(|other| other.revision != it.revision)),
        unreadable.first(),
    ) {
        (Some(target), _) => Ok(target),
        (None, Some(Unreadable { revision, why })) => Err(format!("revision {revision} can't be restored: {why}")),
        (None, None) => history.target(None),
    };
    match target {
        Err(why) => Next::Stay(why),
        Ok(_) if !time_left.is_zero() => Next::Wait(time_left),
        Ok(target) => Next::RollBack { to: target.revision, cause },
    }
}

/// Describes the failures that a rollback might cure. A conflict is not one, since every move between configs begins
/// with a conflict. Nor is an invalid spec, which every revision shares.
fn own_failure(findings: &Findings) -> Option<String> {
    if findings.stalls().any(|(stall, _)| stall == Stall::InvalidSpec) {
        return None;
    }
    let mut failures = findings.stalls().filter(|(stall, _)| *stall != Stall::Conflict);
    let (_, first) = failures.next()?;
    Some(and_more(first, failures.count()))
}

fn shorten(message: &str) -> String {
    match message.get(..message.floor_char_boundary(MESSAGE_BYTES)) {
        Some(start) if start.len() < message.len() => format!("{start}…"),
        _ => message.to_owned(),
    }
}
