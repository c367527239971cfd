//! The steps that a visit to a resource, a patch or an absent object is made of.

use std::time::Instant;

use serde_json::Value;

use super::{
    BLIND_POLL,
    memory::{ObjectMemory, RememberedCheck},
    pass::{Pass, carried},
    slot::{Kind, Round},
};
use crate::{
    api::{Correction, Drift, Entry, Mode, SyncState, names},
    cluster::Live,
    diff::Secrecy,
    plan::{
        budget::cut_drift,
        desired::Item,
        live::{annotation, uid},
        outcome::{Action, CONFLICT, Hold, INVALID, Outcome, Trouble},
        pacing::earlier,
        report::{seconds, summarize},
    },
    sync::{Checked, Subject},
};

pub(super) struct Visit<'a> {
    pub round: &'a Round<'a>,
    pub pass: &'a Pass<'a>,
    pub item: &'a Item,
    pub kind: &'a Kind,
    pub subject: Subject<'a>,
    pub memory: &'a mut ObjectMemory,
    /// Why a first apply or an edit has to wait.
    pub gate: Option<&'a str>,
    pub outcome: &'a mut Outcome,
    pub action: &'a mut Option<Action>,
}

impl Visit<'_> {
    /// Whether this very manifest was applied before, so that a difference now is drift and not an edit.
    pub fn is_applied(&mut self, live: Option<&Value>) -> bool {
        let Some(recorded) = &self.outcome.entry.applied else { return false };
        let is_applied = recorded == self.round.mark(self.item)
            || (self.item.secrecy == Secrecy::Secret
                && match &self.memory.applied {
                    Some(digest) => *digest == self.item.digest,
                    None => {
                        live.and_then(|live| annotation(live, names::DIGEST))
                            == Some(&self.item.salted_digest(self.pass.claimant()))
                    }
                });
        if is_applied {
            self.note_applied();
        }
        is_applied
    }

    pub fn note_applied(&mut self) {
        self.outcome.entry.applied = Some(self.round.mark(self.item).to_owned());
        self.memory.applied = (self.item.secrecy == Secrecy::Secret).then(|| self.item.digest.clone());
    }

    pub fn may_write(&self, is_applied: bool) -> bool {
        self.pass.mode == Mode::Enforce || (self.pass.mode == Mode::Apply && !is_applied)
    }

    /// An edit that the server could not vouch for is written, to be safe.
    pub fn finds_in_sync(&self, checked: &Checked, is_applied: bool) -> bool {
        checked.drift.is_empty() && (checked.doubt.is_none() || is_applied || !self.may_write(is_applied))
    }

    /// For an object that differs. Says whether to write it now, and if not, notes why not.
    pub fn goes_ahead(&mut self, is_applied: bool, sync: SyncState, drift: &[Drift]) -> bool {
        let may_write = self.may_write(is_applied);
        let entry = &mut self.outcome.entry;
        if is_applied || !may_write {
            entry.sync = sync;
            (entry.drift, entry.drift_omitted) = cut_drift(drift);
        }
        if !may_write {
            let is_held = !is_applied && self.pass.spec.mode != Mode::Observe;
            self.outcome.hold = Some(if is_held { Hold::Pause } else { Hold::Mode });
            if is_held {
                "a pause holds back its manifest".clone_into(&mut entry.message);
            }
            return false;
        }
        match (self.gate, self.memory.contest.paused_until(Instant::now())) {
            (Some(gate), _) if !is_applied => gate.clone_into(&mut entry.message),
            (_, Some(until)) if is_applied && !self.pass.forced => {
                let what = summarize(drift, 0).unwrap_or_else(|| "its existence".to_owned());
                entry.message = format!("corrections back off, because it keeps being changed: {what}");
                (self.outcome.hold, self.outcome.retry) = (Some(Hold::Contested), Some(until));
            }
            _ => return true,
        }
        false
    }

    /// Whether a write would be made at once, so that its reply can stand in for a dry run.
    pub fn would_write(&self, is_applied: bool) -> bool {
        let is_free =
            if is_applied { self.memory.contest.paused_until(Instant::now()).is_none() } else { self.gate.is_none() };
        is_free && self.may_write(is_applied)
    }

    pub fn recall(&self, inputs: u64) -> Option<Checked> {
        let is_valid =
            |known: &&RememberedCheck| known.inputs == inputs && known.until.is_none_or(|until| Instant::now() < until);
        self.memory
            .comparison
            .as_ref()
            .filter(is_valid)
            .filter(|_| !self.pass.forced)
            .map(|known| known.checked.clone())
    }

    pub fn remember(&mut self, inputs: u64, checked: &Checked) {
        let until = checked.doubt.as_ref().map(|doubt| {
            let is_lasting = doubt.stall_reason().is_some();
            if is_lasting { Instant::now() + BLIND_POLL * 20 } else { self.memory.backoff.fail(BLIND_POLL) }
        });
        self.memory.comparison = Some(RememberedCheck { inputs, checked: checked.clone(), until });
    }

    /// Notes a verdict that the server did not confirm, and when to ask again.
    pub fn note_doubt(&mut self, checked: &Checked) {
        let Some(doubt) = &checked.doubt else { return };
        self.outcome.entry.unconfirmed = doubt.severity != INVALID;
        if doubt.stall_reason().is_none() {
            self.outcome.retry = self.memory.comparison.as_ref().and_then(|known| known.until);
        }
    }

    /// Takes in the reply to a write, and gives the object as it is now.
    pub fn wrote(&mut self, reply: &Live) -> Result<Value, Trouble> {
        self.memory.tracked.iter().for_each(|tracked| tracked.put(reply));
        let live = self.kind.resource.parse(reply.json.text()).map_err(|error| self.subject.explain(&error))?;
        self.note_applied();
        let entry = &mut self.outcome.entry;
        *entry = Entry { sync: SyncState::InSync, uid: Some(uid(&live).to_owned()), ..carried(entry, "") };
        self.outcome.retry = None;
        Ok(live)
    }

    /// A write is a correction if it put an applied manifest back. Otherwise it carried out the spec.
    pub fn credit(&mut self, is_applied: bool, verb: &'static str, message: &str, drift: &[Drift]) {
        let key = self.subject.key;
        if !is_applied {
            *self.action = Some(Action::Applied { verb, object: key.to_string() });
            return;
        }
        self.memory.contest.record(Instant::now());
        let (drift, drift_omitted) = cut_drift(drift);
        *self.action = (!drift.is_empty() || !message.is_empty()).then(|| {
            Action::Corrected(Correction {
                time: seconds(jiff::Timestamp::now()),
                kind: key.of.kind.to_string(),
                namespace: key.namespace.to_string(),
                name: key.name.to_string(),
                message: message.to_owned(),
                drift,
                drift_omitted,
            })
        });
    }

    /// Fails with a conflict if another config owns the object. Observing claims nothing, so it can't conflict.
    pub fn yield_to_owner(&mut self, live: &Value) -> Result<(), Trouble> {
        let Some(owner) = self.pass.rival(self.subject.key, live).filter(|_| self.pass.spec.mode != Mode::Observe)
        else {
            return Ok(());
        };
        let entry = &mut self.outcome.entry;
        (entry.uid, entry.origin, entry.applied) = (Some(uid(live).to_owned()), None, None);
        Err(Trouble::new(CONFLICT, format!("it belongs to the DesiredConfig {owner}")))
    }

    pub async fn judge(&mut self, live: &Value) -> Result<(), Trouble> {
        let rule = self.round.desired.rule(self.subject.key).map_err(Trouble::invalid)?;
        let ObjectMemory { surroundings, signal, .. } = &mut *self.memory;
        let judged = surroundings.judge(self.pass, signal, live, &self.kind.info, rule).await;
        let (verdict, retry) = judged.map_err(|error| self.pass.explain(&error))?;
        let message = if self.subject.secrecy == Secrecy::Secret { verdict.discreet } else { verdict.message };
        let entry = &mut self.outcome.entry;
        entry.readiness = verdict.state;
        entry.message = [entry.message.as_str(), &message]
            .iter()
            .filter(|part| !part.is_empty())
            .copied()
            .collect::<Vec<_>>()
            .join("; ");
        self.outcome.progress = verdict.progress;
        self.outcome.retry = earlier(self.outcome.retry, retry);
        Ok(())
    }
}
