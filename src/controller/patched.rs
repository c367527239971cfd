//! The visit to the target of `patches`.

use serde_json::Value;

use super::visit::Visit;
use crate::{
    api::{Mode, Patch, SyncState},
    plan::{
        live::{hash, uid},
        outcome::{CONFLICT, Hold, Trouble},
        undo::Undo,
    },
    sync::{Checked, PatchPlan},
};

impl Visit<'_> {
    pub async fn patched(&mut self, patches: &[Patch], live: Option<Value>, state: u64) -> Result<(), Trouble> {
        let is_applied = self.is_applied(None);
        let Some(live) = live else {
            let entry = &mut self.outcome.entry;
            entry.sync =
                if is_applied || self.pass.mode == Mode::Observe { SyncState::Missing } else { SyncState::Pending };
            "it does not exist, and a patch never creates it".clone_into(&mut entry.message);
            self.outcome.hold = (self.pass.mode == Mode::Observe).then_some(Hold::Mode);
            return Ok(());
        };
        self.outcome.entry.uid = Some(uid(&live).to_owned());
        self.yield_to_owner(&live)?;
        let ignore = self.round.desired.ignore(self.subject.key).map_err(Trouble::invalid)?;
        let plan = PatchPlan { patches, ignore: &ignore, by: self.pass.claimant(), edited: !is_applied };
        let (patched, record) = self.subject.plan_patch(&plan, &live, &[])?;
        if self.pass.spec.mode != Mode::Observe {
            self.yield_to_other_patches(&patched.changes, &live)?;
        }

        let inputs = |state| hash((state, &ignore));
        let checked = match self.recall(inputs(state)) {
            Some(checked) => checked,
            None => {
                let checked = self.subject.check_patch(&plan, &patched, &live).await?;
                self.remember(inputs(state), &checked);
                checked
            }
        };
        self.note_doubt(&checked);
        if self.finds_in_sync(&checked, is_applied) && !plan.takes_something_off(&live, &record) {
            self.outcome.entry.sync = SyncState::InSync;
            if self.pass.mode != Mode::Observe {
                self.note_applied();
            }
            return self.judge(&live).await;
        }
        if !self.goes_ahead(is_applied, SyncState::Drifted, &checked.drift) {
            return if self.outcome.entry.sync == SyncState::Pending { Ok(()) } else { self.judge(&live).await };
        }
        let reply = self.subject.write_patch(&plan, &live).await?;
        let now = self.wrote(&reply)?;
        self.remember(inputs(self.item.state_beside(Some(&now))), &Checked::default());
        self.credit(is_applied, "patched", "", &checked.drift);
        self.judge(&now).await
    }

    fn yield_to_other_patches(&self, changes: &Undo, live: &Value) -> Result<(), Trouble> {
        let clash = |(other, undo): (_, Undo)| {
            Some((changes.overlap(&undo).filter(|_| self.pass.is_other_living(&other))?, other))
        };
        match Undo::all(live).find_map(clash) {
            Some((what, other)) => {
                Err(Trouble::new(CONFLICT, format!("{what} is patched by the DesiredConfig {}", other.id)))
            }
            None => Ok(()),
        }
    }
}
