//! Decides whether an object that differs is written now, or only reported.

use std::time::Instant;

use super::{
    decision::{ObjectAction, ObjectDecision},
    input::ObjectInput,
};
use crate::{
    api::{SyncState, summarize},
    model::{Error, Finding, Hold, Record, Verb},
    plan::{waves::Gate, write::Write},
};

/// Why an object that differs is not written now.
enum Blocker {
    /// The mode says only to report.
    Mode,
    /// A pause holds back an edit.
    Pause,
    /// An edit waits for other objects.
    Gate(Gate),
    /// Corrections back off until this time.
    Contested(Instant),
}

fn find_blocker(input: &ObjectInput) -> Option<Blocker> {
    let is_edit = !input.is_applied();
    if !input.may_write() {
        return Some(if is_edit && input.options.claims() { Blocker::Pause } else { Blocker::Mode });
    }
    if is_edit || input.sequencing.gate == Some(Gate::Trial) {
        return input.sequencing.gate.map(Blocker::Gate);
    }
    // A requested reconcile corrects drift even during a backoff.
    if input.options.forced { None } else { input.cached.contested_until.map(Blocker::Contested) }
}

/// Returns whether a difference would be written at once. The reply to the write can then replace a dry run.
pub(super) fn writes_at_once(input: &ObjectInput) -> bool {
    find_blocker(input).is_none()
}

/// Returns the decision for an object that differs as `finding` says. If nothing blocks a write, `next_write` gives
/// that write, or the error if none is left to try.
pub(super) fn write_or_report(
    input: &ObjectInput,
    record: Record,
    mut finding: Finding,
    next_write: impl FnOnce() -> Result<(Write, Verb), Error>,
) -> ObjectDecision {
    // An edit that is about to be written is not drift.
    if input.has_edit_to_write() {
        finding.sync = SyncState::Pending;
    }
    match find_blocker(input) {
        None => ObjectDecision::write_or_fail(record, finding, next_write()),
        Some(Blocker::Mode) => {
            ObjectDecision::new(ObjectAction::Report, record, Finding { hold: Some(Hold::Mode), ..finding })
        }
        Some(Blocker::Pause) => {
            let message = "a pause holds back its manifest".to_owned();
            ObjectDecision::new(ObjectAction::Report, record, Finding { hold: Some(Hold::Pause), message, ..finding })
        }
        Some(Blocker::Gate(gate)) => {
            ObjectDecision::new(ObjectAction::Wait, record, Finding { message: gate.to_string(), ..finding })
        }
        Some(Blocker::Contested(until)) => {
            let changed = summarize(&finding.drift, 0).unwrap_or_else(|| "its existence".to_owned());
            let message = format!("corrections back off, because it keeps being changed: {changed}");
            let finding = Finding { hold: Some(Hold::Contested), message, ..finding };
            ObjectDecision { retry: Some(until), ..ObjectDecision::new(ObjectAction::Report, record, finding) }
        }
    }
}
