//! One listed object in a pass: skip it if nothing changed, else read it, visit it, and turn an error into a retry.

use std::{sync::Arc, time::Instant};

use super::{
    BLIND_POLL,
    memory::{ObjectMemory, track},
    pass::{Pass, carried},
    visit::Visit,
};
use crate::{
    api::{Entry, Mode, Readiness, SyncState},
    cluster::{KindInfo, Resource, Unresolved},
    diff::Secrecy,
    manifest::key::ObjectKey,
    plan::{
        budget::cut_message,
        desired::{Desired, Item, Task},
        live::hash,
        outcome::{Action, CONFLICT, Hold, Outcome, Severity, Trouble},
        pacing::earlier,
        report::is_done,
    },
    sync::{ATTEMPTS, Subject},
};

/// What all objects of a pass share.
pub(super) struct Round<'a> {
    pub pass: &'a Pass<'a>,
    pub desired: &'a Desired,
    pub revision: &'a str,
}

impl Round<'_> {
    /// What the inventory notes of an applied manifest. For a secret one, only where it came from.
    pub fn mark<'a>(&'a self, item: &'a Item) -> &'a str {
        if item.secrecy == Secrecy::Secret && !matches!(item.task, Task::Absent { .. }) {
            self.revision
        } else {
            &item.digest
        }
    }
}

#[derive(Clone)]
pub(super) struct Kind {
    pub resource: Arc<Resource>,
    pub info: Arc<KindInfo>,
}

pub(super) struct Slot<'a> {
    pub item: &'a Item,
    pub key: ObjectKey,
    pub kind: Result<Kind, Arc<Unresolved>>,
    pub previous: Option<&'a Entry>,
    pub memory: Box<ObjectMemory>,
    pub listed_twice: bool,
    /// Whether the outcome is of this pass.
    pub is_visited: bool,
    pub action: Option<Action>,
}

impl Slot<'_> {
    pub fn wave(&self) -> i32 {
        self.item.directives.wave
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.memory.last.as_ref().map(|(_, outcome)| outcome)
    }

    pub fn is_done(&self) -> bool {
        self.outcome().is_some_and(is_done)
    }

    /// Whether the outcome is of an earlier pass, and due to be made again because no watch keeps it current.
    pub fn may_be_outdated(&self) -> bool {
        !self.is_visited && self.outcome().is_some_and(|outcome| outcome.retry.is_some())
    }

    /// The entry before this pass has found anything out.
    pub fn bare_entry(&self) -> Entry {
        let known = self.previous.filter(|entry| entry.role == self.item.role());
        let entry = known.map(|entry| carried(entry, "")).unwrap_or_default();
        // Annotations that can't be trusted must not undo an earlier `keep`.
        let is_sound = self.item.invalid.is_none() && !self.listed_twice;
        Entry {
            api_version: self.item.api_version.to_string(),
            kind: self.key.of.kind.to_string(),
            namespace: self.key.namespace.to_string(),
            name: self.key.name.to_string(),
            role: self.item.role(),
            wave: if is_sound { self.wave() } else { entry.wave },
            prune: if is_sound { self.item.directives.prune } else { entry.prune },
            ..entry
        }
    }

    fn inputs(&self, round: &Round, gate: Option<&str>) -> u64 {
        let kind = self.kind.as_ref().ok().map(|kind| kind.info.serial);
        hash((round.revision, &self.item.digest, round.pass.mode, gate, kind))
    }

    /// Whether the last outcome still stands. A conflict depends on another config, so it never does.
    pub fn is_current(&self, round: &Round, gate: Option<&str>) -> bool {
        let is_quiet = !self.memory.signal.take() && !round.pass.forced;
        let stands = |(inputs, outcome): &(u64, Outcome)| {
            *inputs == self.inputs(round, gate)
                && outcome.severity != Some(CONFLICT)
                && outcome.retry.is_none_or(|at| Instant::now() < at)
        };
        is_quiet && self.memory.last.as_ref().is_some_and(stands)
    }

    pub async fn visit(&mut self, round: &Round<'_>, gate: Option<&str>) {
        tokio::task::coop::consume_budget().await;
        self.is_visited = true;
        let inputs = self.inputs(round, gate);
        if self.memory.last.as_ref().is_none_or(|(before, _)| *before != inputs) || round.pass.forced {
            self.memory.backoff.reset();
            self.memory.failed_with = None;
        }
        let mut outcome = Outcome { entry: self.bare_entry(), ..Outcome::default() };
        match self.attempt(round, gate, &mut outcome).await {
            Ok(Attempt::TooSoon) => return,
            Ok(Attempt::Made) => {
                self.memory.failed_with = None;
                if outcome.retry.is_none() {
                    self.memory.backoff.reset();
                }
            }
            Err(trouble) => {
                let is_lasting = trouble.severity == CONFLICT || self.item.invalid.is_some() || self.listed_twice;
                outcome.retry = (!is_lasting).then(|| self.memory.backoff.fail(trouble.longest_delay()));
                fail(&mut outcome, &trouble);
            }
        }
        if self.memory.tracked.as_ref().is_some_and(|tracked| !tracked.is_watched()) {
            outcome.retry = earlier(outcome.retry, Some(Instant::now() + BLIND_POLL));
        }
        outcome.entry.message = cut_message(&outcome.entry.message);
        self.memory.last = Some((inputs, outcome));
    }

    async fn attempt(
        &mut self,
        round: &Round<'_>,
        gate: Option<&str>,
        outcome: &mut Outcome,
    ) -> Result<Attempt, Trouble> {
        let pass = round.pass;
        if self.listed_twice {
            return Err(Trouble::invalid("it is listed twice, so neither manifest is applied"));
        }
        if let Some(invalid) = &self.item.invalid {
            return Err(Trouble::invalid(invalid));
        }
        let kind = match &self.kind {
            Ok(kind) => kind,
            Err(unresolved) => return self.unserved(round, gate, &unresolved.clone(), outcome).map(|()| Attempt::Made),
        };
        let (key, secrecy) = (&self.key, self.item.secrecy);
        let subject = Subject {
            actor: &pass.actor,
            resource: &kind.resource,
            kind: &kind.info.schema,
            key,
            secrecy,
            manager: &pass.manager,
        };
        let bare = outcome.entry.clone();
        for attempt in 1.. {
            let memory = &mut *self.memory;
            let read = async {
                let tracked = track(
                    &mut memory.tracked,
                    (&pass.operator.cache, &pass.actor),
                    &kind.resource,
                    key,
                    &memory.signal,
                )
                .await?;
                let live = tracked.read(&pass.actor, key, pass.forced || attempt > 1).await?;
                live.map(|live| kind.resource.parse(live.json.text())).transpose()
            };
            let live = read.await.map_err(|error| subject.explain(&error))?;
            let state = self.item.state_beside(live.as_ref());
            let is_backing_off =
                memory.last.as_ref().and_then(|(_, last)| last.retry).is_some_and(|at| Instant::now() < at);
            if is_backing_off && memory.failed_with == Some(state) {
                return Ok(Attempt::TooSoon);
            }
            let secrecy = live.as_ref().map_or(secrecy, |live| self.item.secrecy_beside(live));
            let subject = Subject { secrecy, ..subject };
            let mut visit =
                Visit { round, pass, item: self.item, kind, subject, memory, gate, outcome, action: &mut self.action };
            let result = match &self.item.task {
                Task::Apply(manifest) => visit.resource(manifest, live, state).await,
                Task::Patch(patches) => visit.patched(patches, live, state).await,
                Task::Absent { .. } => visit.absent(live).await,
            };
            match result {
                Ok(()) => break,
                Err(trouble) if trouble.severity == Severity::Stale && attempt < ATTEMPTS => {
                    *outcome = Outcome { entry: bare.clone(), ..Outcome::default() };
                }
                Err(trouble) => {
                    self.memory.failed_with = (trouble.severity != CONFLICT).then_some(state);
                    return Err(trouble);
                }
            }
        }
        Ok(Attempt::Made)
    }

    fn unserved(
        &mut self,
        round: &Round,
        gate: Option<&str>,
        why: &Unresolved,
        outcome: &mut Outcome,
    ) -> Result<(), Trouble> {
        if matches!(why, Unresolved::Unavailable { .. }) {
            return Err(why.into());
        }
        self.memory.tracked = None;
        let entry = &mut outcome.entry;
        match (&self.item.task, gate, round.desired.provider(self.item)) {
            (Task::Absent { .. }, ..) => {
                (entry.sync, entry.readiness) = (SyncState::InSync, Readiness::Ready);
                return Ok(());
            }
            (_, None, None) => return Err(why.into()),
            _ if round.pass.mode == Mode::Observe => {
                (entry.sync, entry.message, outcome.hold) = (SyncState::Missing, why.to_string(), Some(Hold::Mode));
            }
            (_, Some(gate), _) => gate.clone_into(&mut entry.message),
            (_, None, Some(_)) => {
                (entry.message, outcome.hold) = ("waiting for its CRD to be served".to_owned(), Some(Hold::Definition))
            }
        }
        // Discovery follows the CRD with a delay, and tells nobody.
        outcome.retry = Some(self.memory.backoff.fail(BLIND_POLL));
        Ok(())
    }
}

enum Attempt {
    Made,
    /// The same has just failed, and the last outcome stands until its retry is due.
    TooSoon,
}

pub(super) fn fail(outcome: &mut Outcome, trouble: &Trouble) {
    let entry = &mut outcome.entry;
    (entry.sync, entry.readiness) = match trouble.severity {
        CONFLICT => (SyncState::Conflict, Readiness::Failed),
        Severity::Stalling(_) => (SyncState::Failed, Readiness::Failed),
        _ if entry.differs() => (entry.sync, Readiness::Progressing),
        _ => (SyncState::Pending, Readiness::Progressing),
    };
    entry.message = cut_message(&trouble.message);
    outcome.severity = Some(trouble.severity);
}
