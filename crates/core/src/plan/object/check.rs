//! Finds out whether an object has drifted. The server is asked only if the local comparison finds possible drift.

use serde_json::Value;

use super::{decision::Checked, input::ObjectInput};
use crate::{
    compare::{Comparison, KindSchema, Options, Secrecy, compare, first_violation},
    model::{Error, Refusal},
};

/// A manifest, a live object and their comparison.
pub(super) struct Compared<'a> {
    pub manifest: &'a Value,
    pub live: &'a Value,
    pub schema: &'a KindSchema,
    pub options: Options<'a>,
    pub secrecy: Secrecy,
    pub comparison: Comparison,
}

/// The next step in checking an object for drift.
pub(super) enum CheckStep {
    DryRun(Value),
    Done(Checked),
}

impl<'a> Compared<'a> {
    pub fn new(input: &'a ObjectInput, manifest: &'a Value, live: &'a Value) -> Self {
        let options = input.options();
        let comparison = compare(manifest, live, input.kind, &options);
        Self { manifest, live, schema: input.kind, options, secrecy: input.secrecy(), comparison }
    }

    /// Returns the drift as far as it is known without the server.
    pub fn estimate(&self) -> Checked {
        Checked { drift: self.comparison.estimate(self.secrecy).into(), doubt: None }
    }

    /// Compares again, and removes the undeclared siblings of the fields that the server rejected. Returns `None` if
    /// that gives the same target.
    pub fn without_clashing_fields(&self, refusal: &Refusal) -> Option<Comparison> {
        if refusal.fields.is_empty() {
            return None;
        }
        let options = Options { refused: &refusal.fields, ..self.options };
        let comparison = compare(self.manifest, self.live, self.schema, &options);
        if comparison.target == self.comparison.target { None } else { Some(comparison) }
    }

    /// Returns the next step, given the dry runs so far. Fails if the manifest violates its schema.
    pub fn check(&self, dry_runs: &[Result<Value, Refusal>]) -> Result<CheckStep, Error> {
        if self.comparison.is_clean() {
            return Ok(CheckStep::Done(Checked::default()));
        }
        match dry_runs {
            [] => Ok(CheckStep::DryRun(self.comparison.target.clone())),
            [Err(refusal)] if let Some(retry) = self.without_clashing_fields(refusal) => {
                Ok(CheckStep::DryRun(retry.target))
            }
            [.., Ok(reply)] => {
                let drift = self.comparison.confirm(reply, self.live, self.schema, self.secrecy);
                Ok(CheckStep::Done(Checked { drift: drift.into(), doubt: None }))
            }
            [.., Err(refusal)] => {
                let error = self.error_for(refusal);
                if error.blames_the_manifest() && first_violation(self.manifest, self.schema).is_some() {
                    return Err(error);
                }
                Ok(CheckStep::Done(Checked { doubt: Some(error), ..self.estimate() }))
            }
        }
    }

    /// Returns the error to report for a refusal of this manifest.
    pub fn error_for(&self, refusal: &Refusal) -> Error {
        explain(refusal, self.manifest, self.schema, self.secrecy)
    }
}

/// Returns the error to report for a refusal of `manifest`. The schema names a wrong field better than the server does.
// RENAME: explain_refusal
pub(super) fn explain(refusal: &Refusal, manifest: &Value, schema: &KindSchema, secrecy: Secrecy) -> Error {
    let Error { severity, message } = &refusal.error;
    let violation = if refusal.error.blames_the_manifest() { first_violation(manifest, schema) } else { None };
    match violation {
        Some(violation) if secrecy == Secrecy::Secret => Error::invalid(violation),
        Some(violation) => Error::invalid(format!("{violation} ({message})")),
        None => Error::new(*severity, message),
    }
}
