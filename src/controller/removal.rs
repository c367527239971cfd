//! When, and in which order, a config lets go of the objects that it no longer lists.
//!
//! An entry leaves the inventory only once the server itself has said that nothing of the config's is left.

use std::{
    cmp::Reverse,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    BLIND_POLL,
    disposal::{HELD_BACK, Step},
    memory::{Memory, ObjectMemory},
    pass::{Pass, carried},
    registry::Topic,
    slot::fail,
    waves::all_applied,
};
use crate::{
    api::{Entry, Mode, Policy, Role, SyncState},
    manifest::key::ObjectKey,
    plan::{
        budget::cut_message,
        desired::{Desired, Task},
        live::hash,
        order::removal_rank,
        outcome::{Action, Findings, Hold, Outcome, Severity, Trouble},
    },
    sync::WIDTH,
};

/// Removal begins this long after the edit, so that an object can move between configs that are applied together.
const GRACE: Duration = Duration::from_secs(1);

/// How to go about one removal.
#[derive(Clone, Copy)]
pub(super) struct Removal {
    /// Without one, objects are only handed over.
    pub policy: Option<Policy>,
    /// The version of the spec that calls for it.
    pub cause: u64,
    /// Go on to the next wave even though a delete was refused.
    pub persevere: bool,
}

fn keep(entry: &Entry, message: &str, hold: Option<Hold>) -> Outcome {
    Outcome { entry: carried(entry, message), hold, ..Outcome::default() }
}

/// Whether the config may have written the object. A pass that crashed leaves an entry that does not say.
fn may_be_written(entry: &Entry) -> bool {
    entry.role != Some(Role::Absent)
        && (entry.origin.is_some() || entry.applied.is_some() || entry.sync == SyncState::Pending)
}

impl Pass<'_> {
    pub async fn prune(
        &self,
        desired: &Desired,
        cause: u64,
        mut unlisted: Vec<&Entry>,
        memory: &mut Memory,
        findings: &mut Findings,
    ) {
        let has_written = self.mode != Mode::Observe || self.config.has_finalizer();
        unlisted.retain(|entry| {
            has_written && entry.role != Some(Role::Absent) && (self.mode != Mode::Observe || may_be_written(entry))
        });
        let is_emptied = !self.spec.allow_empty
            && unlisted.iter().any(|entry| entry.origin.is_some())
            && !desired.items.iter().any(|item| matches!(item.task, Task::Apply(_)));
        let (message, hold) = match self.mode {
            _ if unlisted.is_empty() => ("", None),
            Mode::Observe if self.spec.mode == Mode::Observe => {
                ("no longer listed; Observe mode does not prune", Some(Hold::Unlisted))
            }
            Mode::Observe => ("no longer listed; a pause holds back its removal", Some(Hold::Pause)),
            _ if is_emptied && desired.problems.is_empty() => {
                let message = "the config had objects and now has none, so nothing is pruned; set allowEmpty: true if that is meant";
                findings.problems.push(Trouble::new(Severity::Stalling("Empty"), message));
                ("no longer listed; not pruned from an empty config", None)
            }
            _ if !desired.problems.is_empty() || self.is_superseded() => (HELD_BACK, None),
            // What this config waits for may be the very config that waits for one of these objects.
            _ if !all_applied(findings) => {
                let (wanted, held): (Vec<_>, Vec<_>) = unlisted.into_iter().partition(|entry| self.is_wanted(entry));
                findings.outcomes.extend(held.into_iter().map(|entry| keep(entry, HELD_BACK, None)));
                return self.remove(wanted, Removal { policy: None, cause, persevere: true }, memory, findings).await;
            }
            _ => {
                let removal = Removal { policy: Some(self.spec.prune_policy), cause, persevere: false };
                return self.remove(unlisted, removal, memory, findings).await;
            }
        };
        memory.objects.clear();
        memory.removing_since = None;
        findings.outcomes.extend(unlisted.into_iter().map(|entry| keep(entry, message, hold)));
    }

    /// Whether another config lists an object that this one owns.
    fn is_wanted(&self, entry: &Entry) -> bool {
        let (registry, key) = (&self.operator.registry, ObjectKey::of_entry(entry));
        registry.follow(Topic::Listed(key.clone()), self.config.id());
        entry.origin.is_some() && !registry.listers(&key).is_empty()
    }

    /// Goes from the highest wave down, and adds the entries that remain to the findings.
    pub async fn remove(
        &self,
        mut entries: Vec<&Entry>,
        removal: Removal,
        memory: &mut Memory,
        findings: &mut Findings,
    ) {
        let now = Instant::now();
        let since = memory.removing_since.filter(|(cause, _)| *cause == removal.cause).map_or(now, |(_, since)| since);
        memory.removing_since = Some((removal.cause, since));
        let mut blocker = (now < since + GRACE || self.operator.registry.has_unread_before(since + GRACE)).then(|| {
            findings.retry_by(Some((since + GRACE).max(now + GRACE / 10)));
            "about to be removed".to_owned()
        });
        let turn = |entry: &Entry| (Reverse(entry.wave), removal_rank(&ObjectKey::of_entry(entry).of));
        entries.sort_by_cached_key(|entry| turn(entry));
        let groups: Vec<_> = entries.chunk_by(|one, other| turn(one) == turn(other)).collect();
        let mut former = std::mem::take(&mut memory.objects);
        for group in groups {
            if let Some(message) = &blocker {
                findings.outcomes.extend(group.iter().map(|entry| keep(entry, message, None)));
                continue;
            }
            let mut results = Vec::new();
            let mut running = FuturesUnordered::new();
            for entry in group {
                if running.len() >= WIDTH {
                    results.extend(running.next().await);
                }
                let key = ObjectKey::of_entry(entry);
                let known = former.remove(&key).unwrap_or_else(|| ObjectMemory::new(&memory.wake));
                running.push(self.remove_one(entry, key, removal, known));
            }
            results.extend(running.collect::<Vec<_>>().await);
            results.sort_by(|one, other| one.0.cmp(&other.0));
            for (key, known, result) in results {
                match result {
                    Ok(verb) => {
                        findings.actions.extend(verb.map(|verb| Action::Removed { verb, object: key.to_string() }))
                    }
                    Err(outcome) => {
                        if removal.policy.is_some() && !(removal.persevere && outcome.severity.is_some()) {
                            blocker.get_or_insert_with(|| format!("to be removed after {key}"));
                        }
                        findings.outcomes.push(*outcome);
                        memory.objects.insert(key, known);
                    }
                }
            }
        }
        // What has yet to have its turn stays tracked, or its watch would stop and start again.
        memory.objects.extend(former.into_iter().filter(|_| blocker.is_some()));
    }

    /// Gives what was done, or the outcome of an object that remains.
    async fn remove_one(
        &self,
        entry: &Entry,
        key: ObjectKey,
        removal: Removal,
        mut known: Box<ObjectMemory>,
    ) -> (ObjectKey, Box<ObjectMemory>, Result<Option<String>, Box<Outcome>>) {
        let inputs = hash(("removal", removal.cause, removal.policy.is_some()));
        let is_quiet = !known.signal.take() && !self.forced && removal.policy.is_some();
        let last = known
            .last
            .as_ref()
            .filter(|(before, last)| is_quiet && *before == inputs && last.retry.is_none_or(|at| Instant::now() < at));
        if let Some((_, last)) = last.cloned() {
            return (key, known, Err(last.into()));
        }
        let mut outcome = keep(entry, "", None);
        match self.let_go(entry, &key, removal.policy, &mut known).await {
            Ok(Step::Done(verb)) => return (key, known, Ok(verb)),
            Ok(Step::Waits(message)) => {
                outcome.entry.message = cut_message(&message);
                outcome.retry = known
                    .tracked
                    .as_ref()
                    .is_none_or(|tracked| !tracked.is_watched())
                    .then(|| known.backoff.fail(BLIND_POLL));
            }
            Err(trouble) => {
                outcome.retry = Some(known.backoff.fail(BLIND_POLL * 2));
                fail(&mut outcome, &Trouble { message: format!("cannot remove it: {}", trouble.message), ..trouble });
            }
        }
        known.last = Some((inputs, outcome.clone()));
        (key, known, Err(outcome.into()))
    }
}
