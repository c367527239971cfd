//! All that is known of one listed object, and what follows from it for any kind of task.

use std::{sync::Arc, time::Instant};

use serde_json::Value;

use super::decision::{Action, Checked, Decision};
use crate::{
    api::{Drift, HandEdits, Mode, Origin, SyncState, names, summarize},
    compare::{Ignore, KindSchema, Options, Secrecy, Stance, owners::manager_at, path::Path},
    model::{
        Finding, Hold, ObjectKey, Owner, Record,
        hash::hash,
        live::{annotation, job_result, uid},
    },
    plan::{
        desired::Desired,
        item::{DesiredObject, Task},
        options::ReconcileOptions,
        ownership::{Claim, restored_origin},
        restart::{self, Change},
        run::Run,
        waves::Gate,
    },
};

#[derive(Clone, Copy)]
pub struct ObjectInput<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub desired: &'a Desired,
    pub item: &'a DesiredObject,
    pub kind: &'a KindSchema,
    /// What `ignore` says of this object.
    pub ignore: &'a Ignore,
    pub record: &'a Record,
    pub live: Option<&'a Value>,
    pub claim: &'a Claim,
    /// The other configs that have a patch on it, and still exist.
    pub patchers: &'a [Owner],
    pub turn: Turn<'a>,
    pub recall: CachedFacts<'a>,
}

/// What the config's other objects mean for this one.
#[derive(Clone, Copy, Default, Hash)]
pub struct Turn<'a> {
    /// Why a first apply or an edit has to wait.
    pub gate: Option<Gate>,
    /// For a workload: the latest change to the settings that it uses.
    pub change: Option<Change<'a>>,
    /// For a hook that is due.
    pub run: Option<Run>,
    /// For a hook: the record is stored as it is, so the object need not be there to tell of its run.
    pub is_saved: bool,
}

/// What earlier passes saw. A restart loses it, which costs requests and nothing else.
#[derive(Clone, Copy, Default)]
pub struct CachedFacts<'a> {
    /// The digest of a secret manifest that is known to be applied.
    pub applied: Option<&'a str>,
    /// The UID of the object that a delete removed. The cache may not have caught up.
    pub deleted: Option<&'a str>,
    /// The object as it was when it was deleted.
    pub last_seen: Option<&'a Value>,
    /// Corrections back off until then.
    pub contested_until: Option<Instant>,
    /// An update broke off, perhaps between its patch and its apply.
    pub owes_apply: bool,
}

/// Why an object that differs is not written now.
#[derive(Clone, Copy)]
enum Obstacle {
    Mode,
    Pause,
    Gate(Gate),
    Contested(Instant),
}

impl ObjectInput<'_> {
    pub(super) fn key(&self) -> &ObjectKey {
        &self.record.key
    }

    pub fn secrecy(&self) -> Secrecy {
        self.live.map_or(self.item.secrecy, |live| self.item.secrecy_beside(live))
    }

    pub(super) fn mark(&self) -> &str {
        self.desired.mark(self.item)
    }

    /// Whether this very manifest was applied before, so that a difference now is drift and not an edit.
    pub(super) fn is_applied(&self) -> bool {
        let Some(recorded) = &self.record.applied else { return false };
        if self.item.hook.is_some() || self.restart_due().is_some() {
            return false;
        }
        let by_digest = || match self.recall.applied {
            Some(digest) => digest == self.item.digest,
            None => {
                self.live.and_then(|live| annotation(live, names::DIGEST))
                    == Some(&self.item.salted_digest(self.options.owner))
            }
        };
        !self.runs_again() && (self.desired.is_marked(self.item, recorded) || (self.item.is_secret() && by_digest()))
    }

    /// The change to its settings that the workload is to be rolled for.
    pub(super) fn restart_due(&self) -> Option<&str> {
        restart::due(self.item, self.record, self.live?, self.turn.change)
    }

    /// The origin that the live object has, or is about to get back.
    pub(super) fn origin(&self) -> Option<Origin> {
        self.claim.origin().or_else(|| restored_origin(self.options.owner, self.live?))
    }

    /// A requested reconcile runs a Job again that has removed itself.
    pub(super) fn runs_again(&self) -> bool {
        self.item.removes_itself && self.live.is_none() && self.options.forced && self.options.writes()
    }

    pub(super) fn may_write(&self) -> bool {
        self.options.mode == Mode::Enforce || (self.options.mode == Mode::Apply && !self.is_applied())
    }

    /// The record, with what the live object says of itself.
    pub(super) fn identified(&self, record: Record) -> Record {
        let Some(live) = self.live else { return record };
        Record {
            uid: Some(uid(live).to_owned()),
            origin: self.claim.origin().filter(|_| record.role.is_none()),
            finished: job_result(live).filter(|_| self.item.removes_itself),
            ..record
        }
    }

    pub(super) fn stance(&self) -> Stance {
        match (&self.item.task, self.claim) {
            (Task::Patch(_) | Task::Absent { .. }, _) => Stance::Partial,
            (_, Claim::Ours(_)) => Stance::Owned,
            _ if self.may_write() && !self.options.is_plain => Stance::Adopting,
            _ => Stance::Foreign,
        }
    }

    pub(super) fn options(&self) -> Options<'_> {
        let (stance, mutated) = (self.stance(), self.record.mutated);
        let options = Options {
            people: &self.options.spec.hand_edit_managers,
            take_over: self.options.spec.take_over,
            spared: self.record.spared.as_deref().unwrap_or_default(),
            restored: &self.record.restored,
            lent: &self.record.lent,
            edited: self.may_write() && !self.is_applied(),
            ..Options::new(stance, &self.options.manager, self.ignore)
        };
        if stance == Stance::Partial {
            return options;
        }
        let is_same_object = self.live.is_some_and(|live| self.record.uid.as_deref() == Some(uid(live)));
        let settled = stance == Stance::Owned && is_same_object && self.is_applied();
        Options {
            hand_edits: self.options.spec.hand_edits == HandEdits::Drift,
            // A requested check asks the server about every doubt, except what admission is known to have changed.
            settled: settled && (mutated || !self.options.forced),
            mutated,
            ..options
        }
    }

    /// Changes with anything that a [`Checked`] depends on, beside the manifest, the live object and the schema.
    pub fn comparison_rules(&self) -> u64 {
        let spec = self.options.spec;
        let hand_edits = (spec.hand_edits == HandEdits::Drift, &spec.hand_edit_managers);
        hash((self.stance(), self.ignore, hand_edits, spec.take_over, &self.record.restored, self.restart_due()))
    }

    /// Whether the number of replicas is the manifest's to say, and not an autoscaler's.
    pub fn declares_replicas(&self) -> bool {
        let replicas = Path::of_fields(&["spec", "replicas"]);
        let is_ignored_manager = |live| {
            !self.ignore.managers.is_empty()
                && manager_at(live, self.kind, &replicas).is_some_and(|manager| self.ignore.managers.contains(&manager))
        };
        self.item.declares_replicas
            && !self.ignore.paths.iter().any(|ignored| replicas.0.starts_with(&ignored.0))
            && !self.live.is_some_and(is_ignored_manager)
    }

    /// An edit that the server could not vouch for is written, to be safe.
    pub(super) fn finds_in_sync(&self, checked: &Checked) -> bool {
        checked.drift.is_empty() && (checked.doubt.is_none() || self.is_applied() || !self.may_write())
    }

    fn obstacle(&self) -> Option<Obstacle> {
        match (self.may_write(), self.is_applied()) {
            (false, false) if self.options.claims() => Some(Obstacle::Pause),
            (false, _) => Some(Obstacle::Mode),
            (true, false) => self.turn.gate.map(Obstacle::Gate),
            (true, true) => self.recall.contested_until.filter(|_| !self.options.forced).map(Obstacle::Contested),
        }
    }

    /// Whether a difference would be written at once, so that the reply can stand in for a dry run.
    pub(super) fn writes_at_once(&self) -> bool {
        self.obstacle().is_none()
    }

    /// The decision for an object that differs: `write`, unless something is in the way.
    pub(super) fn differs(
        &self,
        record: Record,
        (sync, message, drift): (SyncState, &str, Arc<[Drift]>),
        write: impl FnOnce(Record, Finding) -> Decision,
    ) -> Decision {
        // An edit that is about to be written is no drift.
        let sync = if self.may_write() && !self.is_applied() { SyncState::Pending } else { sync };
        let finding = Finding { drift, ..Finding::new(sync, message) };
        let (action, hold, message, retry) = match self.obstacle() {
            None => return write(record, finding),
            Some(Obstacle::Mode) => (Action::Report, Some(Hold::Mode), message.to_owned(), None),
            Some(Obstacle::Pause) => {
                (Action::Report, Some(Hold::Pause), "a pause holds back its manifest".into(), None)
            }
            Some(Obstacle::Gate(gate)) => (Action::Wait, None, gate.to_string(), None),
            Some(Obstacle::Contested(until)) => {
                let what = summarize(&finding.drift, 0).unwrap_or_else(|| "its existence".to_owned());
                let message = format!("corrections back off, because it keeps being changed: {what}");
                (Action::Report, Some(Hold::Contested), message, Some(until))
            }
        };
        Decision { retry, ..Decision::new(action, record, Finding { hold, message, ..finding }) }
    }
}
