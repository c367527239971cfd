//! The server's answers that go into a decision, and the decision that comes out.

use std::{sync::Arc, time::Instant};

use serde_json::Value;

use crate::{
    api::Drift,
    compare::{Comparison, WriteBackFields},
    model::{Error, Finding, Record, Refusal, Verb},
    plan::{patch::undo_secret::UndoSecret, write::Write},
};

/// What the caller does next about one object.
#[derive(Debug)]
pub enum ObjectAction {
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
    Validate(Value),
    /// A question: what does the undo Secret of this patch hold?
    ReadUndoSecret,
    /// The patch can be written once its undo Secret has been.
    WriteUndoSecret(Write),
    Write(Write, Verb),
}

/// What the server has said about this very version of the object.
#[derive(Default)]
pub struct ServerAnswers {
    /// The drift check of an earlier pass, which makes a new comparison unnecessary.
    pub cached_check: Option<DriftCheck>,
    /// The answer to each [`ObjectAction::DryRun`], in order.
    pub dry_runs: Vec<Result<Value, Refusal>>,
    /// The refusal of each [`ObjectAction::Write`], in order.
    pub refusals: Vec<Refusal>,
    /// The answer to an [`ObjectAction::Validate`].
    pub validation: Option<Result<Value, Refusal>>,
    /// The answer to the last [`ObjectAction::ReadUndoSecret`] or [`ObjectAction::WriteUndoSecret`].
    pub undo_secret: Option<UndoSecret>,
    /// Whether that was a write.
    pub has_written_undo_secret: bool,
}

/// The result of checking an object for drift. It stays valid while only the object's status changes.
#[derive(Clone, Debug, Default)]
pub struct DriftCheck {
    pub drift: Arc<[Drift]>,
    /// Why the server did not confirm the drift, which is then the local estimate.
    pub confirmation_error: Option<Error>,
}

/// The result of [`decide`](super::decide()).
pub struct ObjectDecision {
    pub action: ObjectAction,
    /// The object's inventory record, unless a write changes it.
    pub record: Record,
    /// The object's finding, unless a write changes it.
    pub finding: Finding,
    /// When to decide again, even if nothing changes.
    pub retry: Option<Instant>,
    /// A drift check that the caller may cache.
    pub drift_check: Option<DriftCheck>,
    /// The manifest, if the action writes one.
    pub(super) manifest: Option<Value>,
    /// How that manifest compared with the live object.
    pub(super) comparison: Option<Comparison>,
    /// What the comparison learned of the object's controller, if the action writes to an existing object.
    pub(super) traces: Option<WriteBackFields>,
}

impl ObjectDecision {
    pub(super) fn new(action: ObjectAction, record: Record, finding: Finding) -> Self {
        Self { action, record, finding, retry: None, drift_check: None, manifest: None, comparison: None, traces: None }
    }

    pub(super) fn fail(record: Record, finding: Finding, error: Error) -> Self {
        Self::new(ObjectAction::Fail, record, finding.failed(error))
    }

    /// Returns the decision to send the next write, or to fail if no write is left to try.
    pub(super) fn write_or_fail(record: Record, finding: Finding, write: Result<(Write, Verb), Error>) -> Self {
        match write {
            Ok((write, verb)) => Self::new(ObjectAction::Write(write, verb), record, finding),
            Err(error) => Self::fail(record, finding, error),
        }
    }

    pub(super) fn with_drift_check(mut self, check: DriftCheck) -> Self {
        self.finding.confirmation_error.clone_from(&check.confirmation_error);
        self.drift_check = Some(check);
        self
    }
}
