//! What a pass's verdict makes of the newest revision.

use std::time::Duration;

use jiff::Timestamp;

use super::history::History;
use crate::{
    api::{OnFailure, READY, RevisionOutcome, STALLED, Spec, Status},
    model::Stall,
};

/// How long a revision must have been failing before it is rolled back. A right, a CRD or a handover that is applied
/// together with it arrives sooner.
const PATIENCE: Duration = Duration::from_secs(5);
const MESSAGE_BYTES: usize = 300;

#[derive(Debug, PartialEq)]
pub enum Next {
    Nothing,
    /// Store a copy of the newest revision.
    Keep,
    /// Look again after this long.
    Wait(Duration),
    /// To this revision, for this cause.
    RollBack(u32, String),
    /// It would roll back, but for this.
    Stay(String),
}

/// Notes the outcome. `status` is that of a pass which enforced the newest revision, with its `dependsOn` holding.
pub fn conclude(history: &mut History, spec: &Spec, status: &Status, now: Timestamp) -> Next {
    let Some(newest) = history.revisions.first_mut() else { return Next::Nothing };
    if status.holds(READY) && newest.outcome != RevisionOutcome::Ready {
        (newest.outcome, newest.message) = (RevisionOutcome::Ready, String::new());
    }
    // Whatever befalls a revision after it was Ready is not its fault.
    if newest.outcome == RevisionOutcome::Ready {
        let is_due =
            status.holds(READY) && newest.kept.is_none() && newest.message.is_empty() && spec.history_limit() > 0;
        return if is_due { Next::Keep } else { Next::Nothing };
    }
    let is = |reason: &str, stall: Stall| reason == format!("{stall:?}");
    let stalled = status.condition(STALLED).filter(|it| it.status == "True" && !is(&it.reason, Stall::InvalidSpec));
    let Some(stalled) = stalled else { return Next::Nothing };
    if newest.outcome != RevisionOutcome::Failed {
        let message = stalled.message.get(..stalled.message.floor_char_boundary(MESSAGE_BYTES)).unwrap_or_default();
        let end = if message.len() < stalled.message.len() { "…" } else { "" };
        (newest.outcome, newest.message) = (RevisionOutcome::Failed, format!("{message}{end}"));
    }
    if spec.on_failure != Some(OnFailure::RollBack) {
        return Next::Nothing;
    }
    let since = stalled.last_transition_time.as_str().max(&newest.time).parse().unwrap_or(now);
    let left = PATIENCE.checked_sub(now.duration_since(since).unsigned_abs()).filter(|left| !left.is_zero());
    let cause = format!("revision {} failed: {}", newest.revision, stalled.message);
    match (history.target(None), left.filter(|_| !is(&stalled.reason, Stall::ProgressDeadlineExceeded))) {
        (Err(why), _) => Next::Stay(why),
        (Ok(_), Some(left)) => Next::Wait(left),
        (Ok(target), None) => Next::RollBack(target.revision, cause),
    }
}
