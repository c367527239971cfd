//! Finds out whether an object differs, asking the server only when the local comparison leaves a doubt.

use serde_json::Value;

use super::Subject;
use crate::{
    cluster::ApiError,
    diff::{Comparison, Difference, Options, compare, first_violation},
    plan::outcome::{Severity, Trouble},
};

#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub drift: Vec<Difference>,
    /// Why the server did not confirm the verdict, which is then the local one.
    pub doubt: Option<Trouble>,
}

impl Subject<'_> {
    /// `comparison` is that of `manifest` and `live` under `options`. Fails if `live` is out of date, or the
    /// manifest breaks its schema.
    pub async fn check(
        &self,
        manifest: &Value,
        live: &Value,
        options: &Options<'_>,
        comparison: &Comparison,
    ) -> Result<Checked, Trouble> {
        if comparison.is_clean() {
            return Ok(Checked::default());
        }
        let mut answer = self.dry_run(live, &comparison.target).await;
        if let Err(error) = &answer
            && error.code == 422
        {
            let refused = error.refused_fields();
            let cleared = compare(manifest, live, self.kind, &Options { refused: &refused, ..*options });
            if cleared.target != comparison.target {
                answer = self.dry_run(live, &cleared.target).await;
            }
        }
        match answer {
            Ok(answer) => {
                Ok(Checked { drift: comparison.confirm(&answer, live, self.kind, self.secrecy), doubt: None })
            }
            Err(error) if error.is_stale() || error.is_not_found() => {
                Err(Trouble { severity: Severity::Stale, ..self.explain(&error) })
            }
            Err(error) if error.is_invalid() && first_violation(manifest, self.kind).is_some() => {
                Err(self.explain_refusal(&error, manifest))
            }
            Err(error) => Ok(Checked {
                drift: comparison.estimate(self.secrecy),
                doubt: Some(self.explain_refusal(&error, manifest)),
            }),
        }
    }

    async fn dry_run(&self, live: &Value, target: &Value) -> Result<Value, ApiError> {
        let answer = self.actor.replace(self.resource, self.key, (live, target), self.manager, true).await?;
        self.resource.parse(answer.json.text())
    }

    /// What the server would make of the manifest if the object did not exist. `None` if only the name is taken.
    pub async fn dry_run_create(&self, manifest: &Value) -> Result<Option<Value>, Trouble> {
        match self.actor.dry_run_create(self.resource, &self.key.namespace, manifest).await {
            Ok(created) => Ok(Some(created)),
            // Storage is the last to be asked, after validation and admission.
            Err(error) if error.code == 409 => Ok(None),
            Err(error) => Err(self.explain_refusal(&error, manifest)),
        }
    }
}
