//! What one pass found and did, for one object and for the whole config.

use std::time::{Duration, Instant};

use crate::api::{Correction, Entry, ObservedSource};

/// Why something could not be done. Its message is fit to show.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    /// The object changed under the request. Read it again.
    Stale,
    /// It may well pass by itself.
    Transient,
    /// It needs a person. This is the reason of the Stalled condition.
    Stalling(&'static str),
}

pub const INVALID: Severity = Severity::Stalling("InvalidManifest");
pub const INVALID_SPEC: Severity = Severity::Stalling("InvalidSpec");
pub const FORBIDDEN: Severity = Severity::Stalling("Forbidden");
pub const CONFLICT: Severity = Severity::Stalling("Conflict");

impl Trouble {
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(INVALID, message)
    }

    pub fn stall_reason(&self) -> Option<&'static str> {
        match self.severity {
            Severity::Stalling(reason) => Some(reason),
            Severity::Stale | Severity::Transient => None,
        }
    }

    /// An invalid manifest is mostly mended by an edit, which is noticed at once.
    pub fn longest_delay(&self) -> Duration {
        Duration::from_secs(if self.severity == INVALID { 300 } else { 60 })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub entry: Entry,
    /// Set when an error is what keeps the object from being in sync.
    pub severity: Option<Severity>,
    pub hold: Option<Hold>,
    /// Changes when a rollout advances.
    pub progress: u64,
    /// When to look again even if no watch tells of a change.
    pub retry: Option<Instant>,
}

/// Why the config leaves something undone on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    /// The mode says only to report.
    Mode,
    /// A pause holds back an edit.
    Pause,
    Contested,
    /// Its CRD is in the same config and not served yet.
    Definition,
    /// It is no longer listed, and a config in Observe mode does not prune.
    Unlisted,
}

/// A write that went through.
#[derive(Clone, Debug)]
pub enum Action {
    /// Created, updated, adopted, patched: what the spec asked for.
    Applied {
        verb: &'static str,
        object: String,
    },
    Corrected(Correction),
    /// Deleted, released, handed over: what it no longer lists.
    Removed {
        verb: String,
        object: String,
    },
}

/// An unmet `dependsOn` or `waitFor`, or something else that the whole config waits for.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub trouble: Trouble,
    pub reason: &'static str,
    pub progress: u64,
}

#[derive(Default)]
pub struct Findings {
    pub outcomes: Vec<Outcome>,
    pub waiting: Vec<Waiting>,
    /// Faults of the config as a whole.
    pub problems: Vec<Trouble>,
    pub actions: Vec<Action>,
    pub sources: Vec<ObservedSource>,
    /// The objects were not looked at, so their entries are only the inventory.
    pub unchecked: bool,
    pub retry: Option<Instant>,
}

impl Findings {
    pub fn retry_by(&mut self, at: Option<Instant>) {
        self.retry = super::pacing::earlier(self.retry, at);
    }

    pub fn had_error(&self) -> bool {
        !self.problems.is_empty() || self.outcomes.iter().any(|outcome| outcome.severity.is_some())
    }
}
