//! What the findings come to for the config as a whole.

use crate::{
    api::{Rollback, SyncState, and_more, summarize},
    model::{Findings, Hold, Outcome, Stall},
};

pub(super) enum State {
    Ready,
    Working(&'static str, String),
    /// Not ready, and not at work either.
    Idle(&'static str, String),
    Stalled(Stall, String),
}

fn first_of<R>(mut reasons: impl Iterator<Item = (R, String)>) -> Option<(R, String)> {
    let (reason, message) = reasons.next()?;
    Some((reason, and_more(message, reasons.count())))
}

pub(super) fn state(findings: &Findings) -> State {
    if let Some((stall, message)) = first_of(findings.stalls()) {
        return State::Stalled(stall, message);
    }
    let outcomes = findings.checked_outcomes().iter();
    let (idle, mut open): (Vec<_>, Vec<_>) =
        outcomes.filter(|outcome| !outcome.finding.is_done()).partition(|Outcome { finding, .. }| {
            finding.hold == Some(Hold::Pause)
                || (finding.hold == Some(Hold::Mode) && finding.sync == SyncState::Missing)
        });
    // What the others wait for comes first.
    open.sort_by_key(|Outcome { finding, .. }| finding.severity.is_none() && finding.sync == SyncState::Pending);
    let retrying = findings.problems.iter().map(|error| ("Retrying", error.message.clone()));
    let waiting = findings.waiting.iter().map(|waiting| (waiting.reason, waiting.error.message.clone()));
    let open = open.into_iter().map(|outcome| {
        (if outcome.finding.severity.is_some() { "Retrying" } else { "Progressing" }, outcome.describe())
    });
    if let Some((reason, message)) = first_of(retrying.chain(waiting).chain(open)) {
        return State::Working(reason, message);
    }
    let idle = idle.into_iter().map(|outcome| {
        (if outcome.finding.hold == Some(Hold::Pause) { "Paused" } else { "Missing" }, outcome.describe())
    });
    first_of(idle).map_or(State::Ready, |(reason, message)| State::Idle(reason, message))
}

/// `inner` is the state of the revision that is enforced.
pub(super) fn rolled_back(inner: State, Rollback { from, to, cause }: &Rollback) -> State {
    let error = match inner {
        State::Ready => String::new(),
        State::Working(_, message) | State::Idle(_, message) | State::Stalled(_, message) => {
            format!(", which is not ready ({message})")
        }
    };
    State::Stalled(Stall::RolledBack, format!("rolled back from revision {from} to {to}{error}, because {cause}"))
}

/// The status, the reason and the message of the Drifted condition.
pub(super) fn drift(findings: &Findings) -> (&'static str, &'static str, String) {
    if findings.unchecked {
        return ("Unknown", "NotChecked", "the objects were not compared".to_owned());
    }
    let mut drifted: Vec<_> = findings.outcomes.iter().filter(|outcome| outcome.finding.differs()).collect();
    drifted.sort_by_key(|outcome| outcome.finding.hold != Some(Hold::Contested));
    let reasons = drifted.into_iter().map(|outcome| match summarize(&outcome.finding.drift, 0) {
        _ if outcome.finding.hold == Some(Hold::Contested) => ("Contested", outcome.describe()),
        Some(drift) => ("DriftDetected", format!("{}: {drift}", outcome.record.key)),
        None => ("DriftDetected", outcome.describe()),
    });
    match first_of(reasons) {
        Some((reason, message)) => ("True", reason, message),
        None => ("False", "InSync", "no object differs from its manifest".to_owned()),
    }
}
