//! The visit to an object of `absent`.

use serde_json::Value;

use super::visit::Visit;
use crate::{
    api::{Mode, Readiness, SyncState},
    plan::{
        live::{is_terminating, uid},
        outcome::Trouble,
    },
};

impl Visit<'_> {
    pub async fn absent(&mut self, live: Option<Value>) -> Result<(), Trouble> {
        let is_applied = self.is_applied(None);
        self.outcome.entry.uid = live.as_ref().map(|live| uid(live).to_owned());
        // The cache may not have caught up with a delete that went through.
        let live = live.filter(|live| is_terminating(live) || self.memory.deleting.as_deref() != Some(uid(live)));
        let Some(live) = live else {
            self.gone();
            return Ok(());
        };
        self.yield_to_owner(&live)?;
        if !is_terminating(&live) {
            "it exists, and must not".clone_into(&mut self.outcome.entry.message);
            if !self.goes_ahead(is_applied, SyncState::Drifted, &[]) {
                if self.outcome.entry.sync == SyncState::Drifted {
                    self.outcome.entry.readiness = Readiness::Ready;
                }
                return Ok(());
            }
            let options = self.pass.spec.delete_options.clone().unwrap_or_default();
            let deleted = self.pass.actor.delete(self.subject.resource, self.subject.key, &live, &options).await;
            let is_gone = deleted.map_err(|error| self.subject.explain(&error))?;
            self.credit(is_applied, "deleted", "it must not exist, and has been deleted", &[]);
            if is_gone {
                self.memory.deleting = Some(uid(&live).to_owned());
                self.gone();
                return Ok(());
            }
        }
        self.outcome.entry.sync = SyncState::Pending;
        "it is being deleted".clone_into(&mut self.outcome.entry.message);
        Ok(())
    }

    fn gone(&mut self) {
        if self.pass.mode != Mode::Observe {
            self.note_applied();
        }
        let entry = &mut self.outcome.entry;
        (entry.sync, entry.readiness, entry.uid) = (SyncState::InSync, Readiness::Ready, None);
        entry.message.clear();
    }
}
