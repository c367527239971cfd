//! Lets go of the objects that a config no longer lists: deletes them, releases them or hands them over.
//!
//! An entry leaves the inventory only once the server itself has said that nothing of the config's is left.

use std::{
    cmp::Reverse,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;

use super::{
    BLIND_POLL,
    memory::{Memory, ObjectMemory, track},
    pass::{Pass, carried},
    slot::fail,
    waves::{WIDTH, all_applied},
};
use crate::{
    api::{Entry, Mode, Origin, Policy, Role, SyncState},
    cluster::{ApiError, Resource, Unresolved},
    diff::Secrecy,
    manifest::key::ObjectKey,
    plan::{
        claim::{Claimant, is_deleted, unstamp},
        desired::{Desired, Task},
        live::{is_terminating, uid},
        order::removal_rank,
        outcome::{Action, Findings, Hold, Outcome, Severity, Trouble},
        undo::Undo,
    },
    sync::explain,
};

/// Removal begins this long after the edit, so that an object can move between configs that are applied together.
const GRACE: Duration = Duration::from_secs(1);

enum Step {
    Done(Option<String>),
    /// With what it waits for.
    Terminating(String),
}

/// How to go about one removal.
#[derive(Clone, Copy)]
pub(super) struct Removal {
    pub policy: Policy,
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
            _ if !all_applied(findings) || self.is_superseded() => {
                ("no longer listed; it is pruned once all else is applied", None)
            }
            _ => {
                let removal = Removal { policy: self.spec.prune_policy, cause, persevere: false };
                return self.remove(unlisted, removal, memory, findings).await;
            }
        };
        memory.objects.clear();
        memory.removing_since = None;
        findings.outcomes.extend(unlisted.into_iter().map(|entry| keep(entry, message, hold)));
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
                        if !(removal.persevere && outcome.severity.is_some()) {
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
        let inputs = crate::plan::live::hash(("removal", removal.cause));
        let is_quiet = !known.signal.take() && !self.forced;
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
            Ok(Step::Terminating(message)) => {
                outcome.entry.message = crate::plan::budget::cut_message(&message);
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

    async fn let_go(
        &self,
        entry: &Entry,
        key: &ObjectKey,
        policy: Policy,
        known: &mut ObjectMemory,
    ) -> Result<Step, Trouble> {
        self.follow_group(key);
        let resource = match self.operator.cluster.catalog.resolve_any(&entry.api_version, &entry.kind).await {
            Ok(resource) if resource.namespaced != key.namespace.is_empty() => resource,
            Ok(_) | Err(Unresolved::NotServed { .. }) => return Ok(Step::Done(None)),
            Err(unavailable) => return Err((&unavailable).into()),
        };
        // Only a digest in the inventory shows that its manifest was no secret.
        let is_public = entry.applied.as_ref().is_some_and(|mark| !mark.starts_with('v'));
        let explain =
            |error: &ApiError| explain(error, &self.actor, if is_public { Secrecy::Public } else { Secrecy::Secret });
        let read = async {
            let tracked =
                track(&mut known.tracked, (&self.operator.cache, &self.actor), &resource, key, &known.signal).await?;
            tracked.read(&self.actor, key, true).await?.map(|live| resource.parse(live.json.text())).transpose()
        };
        let live = match read.await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(Step::Done(known.deleting.is_some().then(|| "deleted".to_owned()))),
            // What its identity can't even read, it has not written.
            Err(error) if error.code == 403 && entry.origin.is_none() && entry.applied.is_none() => {
                return Ok(Step::Done(None));
            }
            Err(error) => return Err(explain(&error)),
        };
        let step = match (entry.role, self.claimant().origin(&live, Some(entry))) {
            (Some(Role::Patch), _) => self.unpatch(&resource, key, &live, policy).await,
            (_, Some(origin)) => self.dispose(entry, &resource, &live, origin, policy, known).await,
            (_, None) => Ok(Step::Done(None)),
        };
        step.map_err(|error| explain(&error))
    }

    async fn unpatch(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        policy: Policy,
    ) -> Result<Step, ApiError> {
        let undo = Undo::read(live, self.claimant());
        if undo.is_empty() {
            return Ok(Step::Done(None));
        }
        let mut target = live.clone();
        // An object that has found an owning config since is that one's to write.
        let reverts = policy != Policy::Orphan && self.rival(key, live).is_none();
        if reverts {
            undo.revert(&mut target);
        }
        Undo::default().store(&mut target, self.claimant());
        self.actor.replace(resource, key, (live, &target), &self.manager, false).await?;
        Ok(Step::Done(Some(if reverts { "unpatched" } else { "released" }.to_owned())))
    }

    async fn dispose(
        &self,
        entry: &Entry,
        resource: &Resource,
        live: &Value,
        origin: Origin,
        policy: Policy,
        known: &mut ObjectMemory,
    ) -> Result<Step, ApiError> {
        let key = &ObjectKey::of_entry(entry);
        let mut target = live.clone();
        let verb = match self.heir(resource, key).await? {
            Some(heir) => {
                heir.stamp(&mut target, origin);
                format!("handed over to {}", heir.id)
            }
            None if is_deleted(&key.of, live, entry.prune, origin, policy) => {
                return self.delete(resource, key, live, known).await;
            }
            None => {
                unstamp(&mut target);
                "released".to_owned()
            }
        };
        match self.actor.replace(resource, key, (live, &target), &self.manager, false).await {
            // The stamp stays, and is void once the inventory has forgotten the object.
            Err(error) if !error.is_transient() => Ok(Step::Done(Some("released".to_owned()))),
            result => result.map(|_| Step::Done(Some(verb))),
        }
    }

    async fn delete(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        known: &mut ObjectMemory,
    ) -> Result<Step, ApiError> {
        let options = self.spec.delete_options.clone().unwrap_or_default();
        let is_gone = !is_terminating(live) && self.actor.delete(resource, key, live, &options).await?;
        known.deleting = Some(uid(live).to_owned());
        // A config's own namespace waits for the config, so the config must not wait for it.
        if is_gone || (key.of.is("", "Namespace") && key.name == self.config.id().namespace) {
            return Ok(Step::Done(Some("deleted".to_owned())));
        }
        let finalizers: Vec<_> =
            live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let held =
            if finalizers.is_empty() { String::new() } else { format!("; finalizers: {}", finalizers.join(", ")) };
        Ok(Step::Terminating(format!("it is being deleted{held}")))
    }

    /// Another config that lists the object and may write it.
    async fn heir(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Claimant>, ApiError> {
        for id in self.operator.registry.listers(key) {
            let Some(other) = self
                .operator
                .configs
                .get(&id)
                .filter(|other| id != *self.config.id() && other.wishes.deletion_timestamp.is_none())
            else {
                continue;
            };
            let Some(spec) = other.spec.as_ref().ok().filter(|spec| self.operator.acting_mode(spec) != Mode::Observe)
            else {
                continue;
            };
            match self.operator.actor(&id, spec).require("patch", resource, &key.namespace, &key.name).await {
                Ok(()) => return Ok(Some(other.claimant.clone())),
                Err(error) if error.code == 403 => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}
