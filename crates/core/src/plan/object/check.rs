//! Finds out whether an object has drifted. The server is asked only if the local comparison finds possible drift.

use serde_json::Value;

use super::{decision::DriftCheck, input::ObjectInput};
use crate::{
    compare::{CompareOptions, Comparison, KindSchema, Redaction, Secrecy, compare, first_violation},
    model::{Error, Refusal},
};

/// A manifest, a live object and their comparison.
pub(super) struct Compared<'a> {
    pub manifest: &'a Value,
    pub live: &'a Value,
    pub schema: &'a KindSchema,
    pub options: CompareOptions<'a>,
    pub secrecy: Secrecy,
    redaction: Redaction<'a>,
    pub comparison: Comparison,
}

/// The next step in checking an object for drift.
pub(super) enum CheckStep {
    DryRun(Value),
    Done(DriftCheck),
}

impl<'a> Compared<'a> {
    pub fn new(input: &'a ObjectInput, manifest: &'a Value, live: &'a Value) -> Self {
        let options = input.compare_options();
        let comparison = compare(manifest, live, input.schema, &options);
        let redaction = input.object.redaction(manifest, live);
        Self { manifest, live, schema: input.schema, options, secrecy: input.secrecy(), redaction, comparison }
    }

    /// Returns the drift as far as it is known without the server.
    pub fn estimate(&self) -> DriftCheck {
        DriftCheck { drift: self.comparison.estimated_drift(self.redaction.clone()).into(), confirmation_error: None }
    }

    /// Compares again, and removes the undeclared siblings of the fields that the server rejected. Returns `None` if
    /// that gives the same target.
    pub fn without_clashing_fields(&self, refusal: &Refusal) -> Option<Comparison> {
        if refusal.fields.is_empty() {
            return None;
        }
        let options = CompareOptions { refused_fields: &refusal.fields, ..self.options };
        let comparison = compare(self.manifest, self.live, self.schema, &options);
        if comparison.target == self.comparison.target { None } else { Some(comparison) }
    }

    /// Returns the next step, given the dry runs so far. Fails if the manifest violates its schema.
    pub fn check(&self, dry_runs: &[Result<Value, Refusal>]) -> Result<CheckStep, Error> {
        if self.comparison.is_clean() {
            return Ok(CheckStep::Done(DriftCheck::default()));
        }
        match dry_runs {
            [] => Ok(CheckStep::DryRun(self.comparison.target.clone())),
            [Err(refusal)] if let Some(retry) = self.without_clashing_fields(refusal) => {
                Ok(CheckStep::DryRun(retry.target))
            }
            [.., Ok(reply)] => {
                let drift = self.comparison.confirmed_drift(reply, self.live, self.schema, self.redaction.clone());
                Ok(CheckStep::Done(DriftCheck { drift: drift.into(), confirmation_error: None }))
            }
            [.., Err(refusal)] => {
                let error = self.error_for(refusal);
                if error.blames_the_manifest() && first_violation(self.manifest, self.schema).is_some() {
                    return Err(error);
                }
                Ok(CheckStep::Done(DriftCheck { confirmation_error: Some(error), ..self.estimate() }))
            }
        }
    }

    /// Returns the error to report for a refusal of this manifest.
    pub fn error_for(&self, refusal: &Refusal) -> Error {
        explain_refusal(refusal, self.manifest, self.schema, self.secrecy)
    }
}

/// Returns the error to report for a refusal of `manifest`. The schema names a wrong field better than the server does.
pub(super) fn explain_refusal(refusal: &Refusal, manifest: &Value, schema: &KindSchema, secrecy: Secrecy) -> Error {
    let Error { severity, message } = &refusal.error;
    let violation = if refusal.error.blames_the_manifest() { first_violation(manifest, schema) } else { None };
    match violation {
        Some(violation) if secrecy == Secrecy::Secret => Error::invalid(violation),
        Some(violation) => Error::invalid(format!("{violation} ({message})")),
        None => Error::new(*severity, message),
    }
}
