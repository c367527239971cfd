//! Finds out whether an object differs, with a question for the server only where the local comparison leaves a doubt.

use serde_json::Value;

use super::decision::Checked;
use crate::{
    compare::{Comparison, KindSchema, Options, Secrecy, compare, first_violation},
    model::{Error, Refusal},
};

/// A manifest, a live object and their comparison.
pub(super) struct Compared<'a> {
    pub manifest: &'a Value,
    pub live: &'a Value,
    pub kind: &'a KindSchema,
    pub options: Options<'a>,
    pub secrecy: Secrecy,
    pub comparison: Comparison,
}

pub(super) enum Check {
    DryRun(Value),
    Done(Checked),
}

impl<'a> Compared<'a> {
    pub fn new(
        manifest: &'a Value,
        live: &'a Value,
        kind: &'a KindSchema,
        options: Options<'a>,
        secrecy: Secrecy,
    ) -> Self {
        Self { comparison: compare(manifest, live, kind, &options), manifest, live, kind, options, secrecy }
    }

    pub fn estimate(&self) -> Checked {
        Checked { drift: self.comparison.estimate(self.secrecy).into(), doubt: None }
    }

    /// The comparison without the undeclared siblings of what the server objected to, if that gives another target.
    pub fn cleared(&self, refusal: &Refusal) -> Option<Comparison> {
        let options = (!refusal.fields.is_empty()).then_some(Options { refused: &refusal.fields, ..self.options })?;
        Some(compare(self.manifest, self.live, self.kind, &options)).filter(|new| new.target != self.comparison.target)
    }

    /// Fails if the manifest breaks its schema.
    pub fn check(&self, dry_runs: &[Result<Value, Refusal>]) -> Result<Check, Error> {
        if self.comparison.is_clean() {
            return Ok(Check::Done(Checked::default()));
        }
        let answer = match dry_runs {
            [] => return Ok(Check::DryRun(self.comparison.target.clone())),
            [Err(refusal)] if let Some(cleared) = self.cleared(refusal) => return Ok(Check::DryRun(cleared.target)),
            [.., last] => last,
        };
        Ok(Check::Done(match answer {
            Ok(answer) => Checked {
                drift: self.comparison.confirm(answer, self.live, self.kind, self.secrecy).into(),
                doubt: None,
            },
            Err(refusal) => {
                let error = explain(refusal, self.manifest, self.kind, self.secrecy);
                if error.blames_the_manifest() && first_violation(self.manifest, self.kind).is_some() {
                    return Err(error);
                }
                Checked { doubt: Some(error), ..self.estimate() }
            }
        }))
    }
}

/// For a refusal that sending `manifest` caused. The schema names a wrong field better than the server does.
pub(super) fn explain(refusal: &Refusal, manifest: &Value, kind: &KindSchema, secrecy: Secrecy) -> Error {
    let Error { severity, message } = &refusal.error;
    match first_violation(manifest, kind).filter(|_| refusal.error.blames_the_manifest()) {
        Some(violation) if secrecy == Secrecy::Secret => Error::invalid(violation),
        Some(violation) => Error::invalid(format!("{violation} ({message})")),
        None => Error::new(*severity, message),
    }
}
