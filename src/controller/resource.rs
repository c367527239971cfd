//! The visit to an object of `resources`: create it, adopt it, correct it, or find it in sync.

use serde_json::Value;

use super::visit::Visit;
use crate::{
    api::{Drift, HandEdits, Json, Mode, Origin, PruneOverride, Readiness, SyncState, names},
    diff::{Comparison, Ignore, Options, Secrecy, Stance, compare, owners::has_applied_this_version},
    plan::{
        desired::finish_manifest,
        live::{annotate, hash, is_terminating, job_result, uid},
        outcome::Trouble,
    },
    sync::{Checked, IMMUTABLE},
};

impl Visit<'_> {
    pub async fn resource(&mut self, json: &Json, live: Option<Value>, state: u64) -> Result<(), Trouble> {
        let is_applied = self.is_applied(live.as_ref());
        let ignore = self.round.desired.ignore(self.subject.key).map_err(Trouble::invalid)?;
        let Some(live) = live else { return self.missing(json, &ignore, is_applied).await };
        self.yield_to_owner(&live)?;

        let claimant = self.pass.claimant();
        let entry = &mut self.outcome.entry;
        let origin = claimant.origin(&live, Some(entry));
        let settled = is_applied && origin.is_some() && entry.uid.as_deref() == Some(uid(&live));
        (entry.uid, entry.origin) = (Some(uid(&live).to_owned()), origin);
        entry.finished = job_result(&live).filter(|_| self.item.removes_itself);
        if is_terminating(&live) && !(self.item.removes_itself && is_applied) {
            entry.sync =
                if is_applied || self.pass.mode == Mode::Observe { SyncState::Drifted } else { SyncState::Pending };
            "it is being deleted".clone_into(&mut entry.message);
            return Ok(());
        }

        let may_write = self.may_write(is_applied);
        let stance = match origin {
            Some(_) => Stance::Owned,
            None if may_write => Stance::Adopting,
            None => Stance::Foreign,
        };
        // Without its stamp and its record of an apply, the config could not tell later what is its own.
        let is_recorded = origin.is_some_and(|origin| claimant.has_stamped(&live, origin))
            && has_applied_this_version(&live, self.subject.manager);
        let must_record = may_write && !is_recorded;
        let options = self.options(stance, &ignore, settled);
        let inputs = self.check_inputs(state, &options);
        let recalled = self.recall(inputs).filter(|_| !must_record);
        if let Some(checked) = recalled.as_ref().filter(|checked| self.finds_in_sync(checked, is_applied)) {
            return self.in_sync(checked, &live).await;
        }

        let manifest = finish_manifest(json, self.subject.key, self.subject.kind).map_err(Trouble::invalid)?;
        let comparison = compare(&manifest, &live, self.subject.kind, &options);
        let checked = match recalled {
            Some(checked) => checked,
            None if must_record || (comparison.certainly_differs() && self.would_write(is_applied)) => {
                Checked { drift: comparison.estimate(self.subject.secrecy), doubt: None }
            }
            None => {
                let checked = self.subject.check(&manifest, &live, &options, &comparison).await?;
                self.remember(inputs, &checked);
                checked
            }
        };
        if !must_record && self.finds_in_sync(&checked, is_applied) {
            return self.in_sync(&checked, &live).await;
        }
        self.note_doubt(&checked);
        let sync = if checked.drift.is_empty() { SyncState::InSync } else { SyncState::Drifted };
        if self.goes_ahead(is_applied, sync, &checked.drift) {
            let now = self.update(&manifest, &live, &options, &comparison, is_applied).await?;
            return self.judge_if_there(now).await;
        }
        if self.outcome.entry.sync == SyncState::Pending { Ok(()) } else { self.judge(&live).await }
    }

    fn options<'o>(&self, stance: Stance, ignore: &'o Ignore, settled: bool) -> Options<'o>
    where
        Self: 'o,
    {
        let mutated = self.outcome.entry.mutated;
        Options {
            hand_edits: self.pass.spec.hand_edits == HandEdits::Drift,
            // A requested check asks the server about every doubt, except what admission is known to have changed.
            settled: settled && (mutated || !self.pass.forced),
            mutated,
            ..Options::new(stance, self.subject.manager, ignore)
        }
    }

    fn check_inputs(&self, state: u64, options: &Options) -> u64 {
        hash((state, options.stance, options.ignore, options.hand_edits, self.kind.info.serial))
    }

    async fn in_sync(&mut self, checked: &Checked, live: &Value) -> Result<(), Trouble> {
        self.outcome.entry.sync = SyncState::InSync;
        self.note_doubt(checked);
        if self.outcome.entry.origin.is_some() && checked.doubt.is_none() {
            self.note_applied();
        }
        self.judge(live).await
    }

    async fn judge_if_there(&mut self, live: Option<Value>) -> Result<(), Trouble> {
        match live {
            Some(live) => self.judge(&live).await,
            None => Ok(()),
        }
    }

    async fn missing(&mut self, json: &Json, ignore: &Ignore, mut is_applied: bool) -> Result<(), Trouble> {
        if self.item.removes_itself {
            if self.pass.forced && self.pass.mode != Mode::Observe {
                (self.outcome.entry.applied, self.memory.applied, is_applied) = (None, None, false);
            } else if is_applied || self.pass.spec.mode == Mode::Observe {
                self.expired(is_applied);
                return Ok(());
            }
        }
        "it does not exist".clone_into(&mut self.outcome.entry.message);
        if !self.goes_ahead(is_applied, SyncState::Missing, &[]) {
            return Ok(());
        }
        let manifest = finish_manifest(json, self.subject.key, self.subject.kind).map_err(Trouble::invalid)?;
        let live = self.create(&manifest, ignore).await?;
        self.credit(is_applied, "created", "it was deleted, and has been created again", &[]);
        self.judge(&live).await
    }

    /// A Job that removes itself and is gone keeps its last verdict.
    fn expired(&mut self, has_run: bool) {
        let last_state = self.memory.tracked.as_ref().and_then(|tracked| tracked.last_state()?.json.parse().ok());
        let entry = &mut self.outcome.entry;
        let seen = last_state.filter(|job| entry.uid.as_deref() == Some(uid(job))).and_then(|job| job_result(&job));
        entry.finished = seen.or(entry.finished);
        entry.sync = SyncState::InSync;
        let (readiness, message) = match entry.finished {
            Some(Readiness::Ready) => (Readiness::Ready, "it completed, and its TTL removed it"),
            Some(_) => {
                (Readiness::Failed, "it failed, and its TTL removed it; edit it or request a reconcile to run it again")
            }
            None if has_run => (
                Readiness::Failed,
                "it is gone, and was not seen to finish; edit it or request a reconcile to run it again",
            ),
            None => (Readiness::Ready, "it is gone, as its TTL allows"),
        };
        (entry.readiness, entry.message) = (readiness, message.to_owned());
    }

    fn stamp(&self, object: &mut Value, origin: Origin) {
        self.pass.claimant().stamp(object, origin);
        if self.item.secrecy == Secrecy::Secret {
            annotate(object, names::DIGEST, Some(self.item.salted_digest(self.pass.claimant())));
        }
    }

    async fn create(&mut self, manifest: &Value, ignore: &Ignore) -> Result<Value, Trouble> {
        let mut stamped = manifest.clone();
        self.stamp(&mut stamped, Origin::Created);
        let reply = self.subject.create(&stamped).await?;
        let live = self.wrote(&reply)?;
        self.outcome.entry.finished = None;
        self.settle(manifest, &live, ignore, Origin::Created);
        Ok(live)
    }

    /// The reply to a write is in sync by definition. What still differs in it is the server's or admission's doing.
    fn settle(&mut self, manifest: &Value, reply: &Value, ignore: &Ignore, origin: Origin) {
        let options = Options { settled: true, mutated: false, ..self.options(Stance::Owned, ignore, true) };
        self.outcome.entry.mutated = compare(manifest, reply, self.subject.kind, &options).declared_differs();
        self.outcome.entry.origin = Some(origin);
        let state = self.item.state_beside(Some(reply));
        self.remember(self.check_inputs(state, &options), &Checked::default());
    }

    /// Gives the object as it is now, or nothing while it is on its way out to be recreated.
    async fn update(
        &mut self,
        manifest: &Value,
        live: &Value,
        options: &Options<'_>,
        comparison: &Comparison,
        is_applied: bool,
    ) -> Result<Option<Value>, Trouble> {
        let origin = self.outcome.entry.origin.unwrap_or(Origin::Adopted);
        let mut stamps = serde_json::json!({"metadata": {}});
        self.stamp(&mut stamps, origin);
        let reply = match self.subject.update(manifest, live, options, comparison, &stamps).await {
            Ok(reply) => reply,
            Err(trouble) if trouble.severity == IMMUTABLE => {
                let drift = comparison.estimate(self.subject.secrecy);
                return self.recreate(manifest, live, options.ignore, trouble, is_applied.then_some(&drift)).await;
            }
            Err(trouble) => return Err(trouble),
        };
        let now = self.wrote(&reply)?;
        self.settle(manifest, &now, options.ignore, origin);
        let drift = comparison.confirm(&now, live, self.subject.kind, self.subject.secrecy);
        self.credit(is_applied, if options.stance == Stance::Adopting { "adopted" } else { "updated" }, "", &drift);
        Ok(Some(now))
    }

    async fn recreate(
        &mut self,
        manifest: &Value,
        live: &Value,
        ignore: &Ignore,
        refusal: Trouble,
        drift: Option<&Vec<Drift>>,
    ) -> Result<Option<Value>, Trouble> {
        let (key, directives) = (self.subject.key, self.item.directives);
        let hint = match directives.recreate {
            false => Some(format!("to replace the object, annotate its manifest with {}: \"true\"", names::RECREATE)),
            true if key.of.is_protected() && directives.prune != Some(PruneOverride::Delete) => {
                Some(format!("a {} is replaced only if it is annotated with {}: delete", key.of.kind, names::PRUNE))
            }
            true => None,
        };
        if let Some(hint) = hint {
            return Err(Trouble { message: format!("{hint}. {}", refusal.message), ..refusal });
        }
        // The live object stays unless its replacement would be accepted.
        self.subject.dry_run_create(manifest).await?;
        let options = self.pass.spec.delete_options.clone().unwrap_or_default();
        let is_gone = self
            .pass
            .actor
            .delete(self.subject.resource, key, live, &options)
            .await
            .map_err(|error| self.subject.explain(&error))?;
        if !is_gone {
            "it is being deleted, to be created again".clone_into(&mut self.outcome.entry.message);
            return Ok(None);
        }
        let now = self.create(manifest, ignore).await?;
        self.credit(drift.is_some(), "recreated", "it has been recreated", drift.map_or(&[], Vec::as_slice));
        Ok(Some(now))
    }
}
