//! Creates and updates an object by server-side apply.
//!
//! An apply can't remove what another manager owns or what nobody does. Where that is needed, an ordinary patch first
//! takes the object to its target in one step, and the apply that follows only records the ownership.

use serde_json::Value;

use super::Subject;
use crate::{
    cluster::{ApiError, Live, Precondition},
    diff::{Comparison, Options, Stance, compare, owners::has_applied, takeover},
    plan::{
        live::annotate,
        outcome::{Severity, Trouble},
    },
};

pub const IMMUTABLE: Severity = Severity::Stalling("Immutable");

impl Subject<'_> {
    /// Never touches an object that exists: that is `Stale`. `manifest` has its stamp.
    pub async fn create(&self, manifest: &Value) -> Result<Live, Trouble> {
        let created = self.actor.apply(self.resource, self.key, manifest.clone(), self.manager, Precondition::Absent);
        created.await.map_err(|error| self.explain_refusal(&error, manifest))
    }

    /// `comparison` is that of `manifest` and `live` under `options`. The annotations of `stamps` are applied along.
    pub async fn update(
        &self,
        manifest: &Value,
        live: &Value,
        options: &Options<'_>,
        comparison: &Comparison,
        stamps: &Value,
    ) -> Result<Live, Trouble> {
        let mut result = self.attempt(live, options, comparison, stamps).await;
        if let Err(error) = &result
            && error.code == 422
            && !error.is_stale()
        {
            let refused = error.refused_fields();
            let cleared = compare(manifest, live, self.kind, &Options { refused: &refused, ..*options });
            if cleared.target != comparison.target {
                result = self.attempt(live, options, &cleared, stamps).await;
            }
        }
        result.map_err(|error| {
            let trouble = self.explain_refusal(&error, manifest);
            match trouble.severity {
                Severity::Stale => trouble,
                _ if error.is_not_found() => Trouble { severity: Severity::Stale, ..trouble },
                _ if error.blames_immutability() => Trouble { severity: IMMUTABLE, ..trouble },
                _ => trouble,
            }
        })
    }

    async fn attempt(
        &self,
        live: &Value,
        options: &Options<'_>,
        comparison: &Comparison,
        stamps: &Value,
    ) -> Result<Live, ApiError> {
        let mut body = comparison.body.clone();
        for (name, value) in stamps["metadata"]["annotations"].as_object().into_iter().flatten() {
            annotate(&mut body, name, value.as_str().map(str::to_owned));
        }
        let takes_over = options.stance == Stance::Adopting || !has_applied(live, self.manager);
        let mut patched = None;
        if comparison.needs_patch || takes_over {
            let mut target = comparison.target.clone();
            if takes_over && let Some(entries) = target.pointer_mut("/metadata/managedFields") {
                *entries = takeover::managed_fields(live, &body, self.kind, self.manager, options.stance).into();
            }
            if target != *live {
                let reply = self.actor.replace(self.resource, self.key, (live, &target), self.manager, false).await?;
                patched = Some(self.resource.parse(reply.json.text())?);
            }
        }
        // A plain apply does not depend on what was read, and must get through however fast the status changes.
        let copies_live = !options.ignore.paths.is_empty() || !options.ignore.managers.is_empty();
        let precondition = match &patched {
            Some(patched) => Precondition::SameObject(patched),
            None if takes_over || copies_live => Precondition::Unchanged(live),
            None => Precondition::SameObject(live),
        };
        self.actor.apply(self.resource, self.key, body, self.manager, precondition).await
    }
}
