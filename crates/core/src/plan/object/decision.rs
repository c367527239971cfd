//! What goes into a decision from the server, and what comes out.

use std::{sync::Arc, time::Instant};

use serde_json::Value;

use crate::{
    api::Drift,
    compare::{Comparison, Traces},
    model::{Error, Finding, Record, Refusal, Verb},
    plan::write::Write,
};

#[derive(Debug)]
pub enum Action {
    InSync,
    /// It differs, and is left so.
    Report,
    /// Its turn has not come, or it is on its way out.
    Wait,
    /// A conflict, or an error. The finding says which.
    Fail,
    /// A question: what would the server store, if the object were patched into this?
    DryRun(Value),
    /// A question: would the server take the object in this form?
    Trial(Value),
    Write(Write, Verb),
}

/// What the server has said of this very version of the object.
#[derive(Default)]
pub struct Answers {
    /// The verdict of an earlier pass, which makes a comparison needless.
    pub recalled: Option<Checked>,
    /// One for each [`Action::DryRun`], in order.
    pub dry_runs: Vec<Result<Value, Refusal>>,
    /// One for each [`Action::Write`], in order.
    pub refusals: Vec<Refusal>,
    /// To an [`Action::Trial`].
    pub trial: Option<Result<Value, Refusal>>,
}

/// A verdict on drift, which status churn does not outdate.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub drift: Arc<[Drift]>,
    /// Why the server did not confirm the verdict, which is then the local one.
    pub doubt: Option<Error>,
}

pub struct Decision {
    pub action: Action,
    /// With `finding`, where the object stands unless a write changes that.
    pub record: Record,
    pub finding: Finding,
    pub retry: Option<Instant>,
    /// A verdict that is worth recalling.
    pub checked: Option<Checked>,
    /// For a write of a manifest: that manifest, and how it compared.
    pub(super) manifest: Option<Value>,
    pub(super) comparison: Option<Comparison>,
    /// For a write to an object that exists.
    pub(super) traces: Option<Traces>,
}

impl Decision {
    pub(super) fn new(action: Action, record: Record, finding: Finding) -> Self {
        Self { action, record, finding, retry: None, checked: None, manifest: None, comparison: None, traces: None }
    }

    pub(super) fn fail(record: Record, finding: Finding, error: Error) -> Self {
        Self::new(Action::Fail, record, finding.failed(error))
    }

    /// Carries out what an attempt at a write has come to: another write, or an error.
    pub(super) fn attempt(record: Record, finding: Finding, write: Result<(Write, Verb), Error>) -> Self {
        match write {
            Ok((write, verb)) => Self::new(Action::Write(write, verb), record, finding),
            Err(error) => Self::fail(record, finding, error),
        }
    }

    pub(super) fn after(mut self, checked: Checked) -> Self {
        self.finding.doubt.clone_from(&checked.doubt);
        Self { checked: Some(checked), ..self }
    }
}
