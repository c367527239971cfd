//! Sums up a pass's findings as the state of the whole config, from which its conditions are written.

use crate::{
    api::{Rollback, SyncState, and_more, summarize},
    model::{Finding, Findings, Hold, Outcome, Stall},
};

/// Decides the Ready, Reconciling and Stalled conditions, of which at most one is true.
pub(super) enum ConfigState {
    Ready,
    Reconciling {
        reason: &'static str,
        message: String,
    },
    /// The config is not ready, and the operator is not working on it either.
    Idle {
        reason: &'static str,
        message: String,
    },
    /// The config's cluster does not answer, so nobody knows whether it is ready.
    Unreachable {
        message: String,
    },
    Stalled {
        reason: Stall,
        message: String,
    },
}

/// The content of the Drifted condition.
pub(super) struct DriftState {
    pub status: &'static str,
    pub reason: &'static str,
    pub message: String,
}

impl ConfigState {
    pub fn from_findings(findings: &Findings) -> Self {
        if let Some(message) = findings.outage.clone() {
            return Self::Unreachable { message };
        }
        if let Some((reason, message)) = first_and_count(findings.stalls()) {
            return Self::Stalled { reason, message };
        }
        let unfinished = findings.checked_outcomes().iter().filter(|outcome| !outcome.finding.is_done());
        let (idle, mut active): (Vec<_>, Vec<_>) = unfinished.partition(|outcome| is_left_alone(&outcome.finding));
        // The message should name an object that others wait for, so those that merely wait come last.
        active.sort_by_key(|Outcome { finding, .. }| finding.severity.is_none() && finding.sync == SyncState::Pending);

        // A set's stage already names and counts the configs that it waits for.
        if findings.rollout.is_some() && !findings.waiting.is_empty() {
            active.retain(|outcome| outcome.finding.severity.is_some());
        }

        let retrying = findings.problems.iter().map(|error| ("Retrying", error.message.clone()));
        let waiting = findings.waiting.iter().map(|waiting| (waiting.reason, waiting.error.message.clone()));
        let active = active.into_iter().map(|outcome| {
            let reason = if outcome.finding.severity.is_some() { "Retrying" } else { "Progressing" };
            (reason, outcome.describe())
        });
        if let Some((reason, message)) = first_and_count(retrying.chain(waiting).chain(active)) {
            return Self::Reconciling { reason, message };
        }

        let idle = idle.into_iter().map(|outcome| {
            let reason = if outcome.finding.hold == Some(Hold::Pause) { "Paused" } else { "Missing" };
            (reason, outcome.describe())
        });
        match first_and_count(idle) {
            Some((reason, message)) => Self::Idle { reason, message },
            None => Self::Ready,
        }
    }

    /// Turns the state of the revision that a rollback enforces into the state of the config, which is Stalled.
    pub fn rolled_back(self, Rollback { from, to, cause }: &Rollback) -> Self {
        let not_ready = match self {
            Self::Unreachable { .. } => return self,
            Self::Ready => String::new(),
            Self::Reconciling { message, .. } | Self::Idle { message, .. } | Self::Stalled { message, .. } => {
                format!(", which is not ready ({message})")
            }
        };
        let message = format!("rolled back from revision {from} to {to}{not_ready}, because {cause}");
        Self::Stalled { reason: Stall::RolledBack, message }
    }
}

impl DriftState {
    pub fn from_findings(findings: &Findings) -> Self {
        if findings.unchecked || findings.outage.is_some() {
            let message = "the objects were not compared".to_owned();
            return Self { status: "Unknown", reason: "NotChecked", message };
        }
        let mut drifted: Vec<_> = findings.outcomes.iter().filter(|outcome| outcome.finding.differs()).collect();
        drifted.sort_by_key(|outcome| outcome.finding.hold != Some(Hold::Contested));
        let reasons = drifted.into_iter().map(|outcome| match summarize(&outcome.finding.drift, 0) {
            _ if outcome.finding.hold == Some(Hold::Contested) => ("Contested", outcome.describe()),
            Some(drift) => ("DriftDetected", format!("{}: {drift}", outcome.record.key)),
            None => ("DriftDetected", outcome.describe()),
        });
        match first_and_count(reasons) {
            Some((reason, message)) => Self { status: "True", reason, message },
            None => {
                Self { status: "False", reason: "InSync", message: "no object differs from its manifest".to_owned() }
            }
        }
    }
}

/// Returns whether a pause or the mode keeps the operator from making the object ready.
fn is_left_alone(finding: &Finding) -> bool {
    finding.hold == Some(Hold::Pause) || (finding.hold == Some(Hold::Mode) && finding.sync == SyncState::Missing)
}

/// Returns the first reason and its message, to which the number of the others is added.
fn first_and_count<Reason>(mut reasons: impl Iterator<Item = (Reason, String)>) -> Option<(Reason, String)> {
    let (reason, message) = reasons.next()?;
    Some((reason, and_more(message, reasons.count())))
}
