//! Checks and writes `patches`. They are ordinary patches, since an apply could not put an earlier value back.

use serde_json::Value;

use super::{Checked, Subject};
use crate::{
    api::Patch,
    cluster::Live,
    diff::{Ignore, Options, Stance, compare},
    plan::{
        claim::Claimant,
        outcome::{Severity, Trouble},
        patch::{Patched, plan},
        undo::Undo,
    },
};

pub struct PatchPlan<'a> {
    pub patches: &'a [Patch],
    pub ignore: &'a Ignore,
    pub by: &'a Claimant,
    /// The patches are not those that were last applied, so the earlier ones come off first.
    pub edited: bool,
}

impl PatchPlan<'_> {
    /// Whether the edit drops part of the patch, which no comparison of the rest would show. `record` is the new one.
    pub fn takes_something_off(&self, live: &Value, record: &Undo) -> bool {
        let stored = Undo::read(live, self.by);
        self.edited && !stored.is_empty() && !stored.has_same_places(record)
    }
}

impl Subject<'_> {
    /// What the patches make of the object, and the undo record that goes with it.
    pub fn plan_patch(&self, patch: &PatchPlan, live: &Value, refused: &[String]) -> Result<(Patched, Undo), Trouble> {
        let (mut undo, mut base) = (Undo::read(live, patch.by), live.clone());
        if patch.edited {
            std::mem::take(&mut undo).revert(&mut base);
        }
        let patched = plan(patch.patches, &base, self.kind, patch.ignore, refused).map_err(Trouble::invalid)?;
        let undo = patched.record(undo);
        Ok((patched, undo))
    }

    pub async fn check_patch(
        &self,
        patch: &PatchPlan<'_>,
        patched: &Patched,
        live: &Value,
    ) -> Result<Checked, Trouble> {
        let options = Options::new(Stance::Partial, self.manager, patch.ignore);
        self.check(&patched.manifest, live, &options, &compare(&patched.manifest, live, self.kind, &options)).await
    }

    pub async fn write_patch(&self, patch: &PatchPlan<'_>, live: &Value) -> Result<Live, Trouble> {
        let mut refused = Vec::new();
        loop {
            let (Patched { mut target, manifest, .. }, undo) = self.plan_patch(patch, live, &refused)?;
            undo.store(&mut target, patch.by);
            match self.actor.replace(self.resource, self.key, (live, &target), self.manager, false).await {
                Ok(reply) => return Ok(reply),
                Err(error) if error.code == 422 && refused.is_empty() && !error.causes.is_empty() => {
                    refused = error.refused_fields()
                }
                Err(error) if error.is_not_found() => {
                    return Err(Trouble { severity: Severity::Stale, ..self.explain(&error) });
                }
                Err(error) => return Err(self.explain_refusal(&error, &manifest)),
            }
        }
    }
}
