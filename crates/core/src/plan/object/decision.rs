//! The server's answers that go into a decision, and the decision that comes out.

use std::{sync::Arc, time::Instant};

use serde_json::Value;

use crate::{
    api::Drift,
    compare::{Comparison, Traces},
    model::{Error, Finding, Record, Refusal, Verb},
    plan::write::Write,
};

/// What the caller does next about one object.
#[derive(Debug)]
// RENAME: ObjectAction
pub enum Action {
    InSync,
    /// The object differs, and is left as it is.
    Report,
    /// The object's turn has not come, or it is being deleted.
    Wait,
    /// There is a conflict or an error. The finding says which.
    Fail,
    /// A question: what would the server store if the object were patched into this?
    DryRun(Value),
    /// A question: would the server accept the object in this form?
    // RENAME: Validate
    Trial(Value),
    Write(Write, Verb),
}

/// What the server has said about this very version of the object.
#[derive(Default)]
// RENAME: ServerAnswers
pub struct Answers {
    /// The drift check of an earlier pass, which makes a new comparison unnecessary.
    // RENAME: cached_check
    pub recalled: Option<Checked>,
    /// The answer to each [`ObjectAction::DryRun`], in order.
    pub dry_runs: Vec<Result<Value, Refusal>>,
    /// The refusal of each [`ObjectAction::Write`], in order.
    pub refusals: Vec<Refusal>,
    /// The answer to an [`ObjectAction::Validate`].
    // RENAME: validation
    pub trial: Option<Result<Value, Refusal>>,
}

/// The result of checking an object for drift. It stays valid while only the object's status changes.
#[derive(Clone, Debug, Default)]
// RENAME: DriftCheck
pub struct Checked {
    pub drift: Arc<[Drift]>,
    /// Why the server did not confirm the drift, which is then the local estimate.
    // RENAME: confirmation_error
    pub doubt: Option<Error>,
}

/// The result of [`decide`](super::decide()).
// RENAME: ObjectDecision
pub struct Decision {
    pub action: Action,
    /// The object's inventory record, unless a write changes it.
    pub record: Record,
    /// The object's finding, unless a write changes it.
    pub finding: Finding,
    /// When to decide again, even if nothing changes.
    pub retry: Option<Instant>,
    /// A drift check that the caller may cache.
    // RENAME: drift_check
    pub checked: Option<Checked>,
    /// The manifest, if the action writes one.
    pub(super) manifest: Option<Value>,
    /// How that manifest compared with the live object.
    pub(super) comparison: Option<Comparison>,
    /// What the comparison learned of the object's controller, if the action writes to an existing object.
    pub(super) traces: Option<Traces>,
}

impl Decision {
    pub(super) fn new(action: Action, record: Record, finding: Finding) -> Self {
        Self { action, record, finding, retry: None, checked: None, manifest: None, comparison: None, traces: None }
    }

    pub(super) fn fail(record: Record, finding: Finding, error: Error) -> Self {
        Self::new(Action::Fail, record, finding.failed(error))
    }

    /// Returns the decision to send the next write, or to fail if no write is left to try.
    // RENAME: write_or_fail
    pub(super) fn attempt(record: Record, finding: Finding, write: Result<(Write, Verb), Error>) -> Self {
        match write {
            Ok((write, verb)) => Self::new(Action::Write(write, verb), record, finding),
            Err(error) => Self::fail(record, finding, error),
        }
    }

    pub(super) fn with_drift_check(mut self, check: Checked) -> Self {
        self.finding.doubt.clone_from(&check.doubt);
        self.checked = Some(check);
        self
    }
}
