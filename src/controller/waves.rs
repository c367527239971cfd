//! Goes through a config's objects wave by wave and stage by stage, and then prunes.

use std::{
    collections::{BTreeSet, HashMap, HashSet, hash_map},
    sync::Arc,
};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    memory::Memory,
    pass::Pass,
    registry::Topic,
    slot::{Kind, Round, Slot},
};
use crate::{
    api::{Entry, Mode, Status, SyncState},
    cluster::{ApiError, Unresolved},
    manifest::key::ObjectKey,
    plan::{
        budget,
        desired::{Desired, Item, Task},
        live::hash,
        order::{Stage, stage},
        outcome::{Findings, Hold, INVALID_SPEC, Severity, Trouble},
    },
    sync::WIDTH,
};

/// A pass that creates or edits more objects than this takes long enough to say first, in the status, that it has begun.
const QUICK_PASS: usize = 20;
/// A config of this size is far from the 256 KiB that all its annotations may take.
const ROOM_FOR_AN_ANNOTATION: usize = 128 << 10;

impl Pass<'_> {
    pub async fn run_waves(
        &self,
        desired: &Desired,
        revision: &str,
        memory: &mut Memory,
    ) -> Result<Findings, ApiError> {
        let mut inventory: HashMap<_, _> =
            self.previous.resources.iter().map(|entry| (ObjectKey::of_entry(entry), entry)).collect();
        let mut slots = self.slots(desired, &mut inventory, memory).await;
        let listed = || slots.iter().filter(|slot| matches!(slot.item.task, Task::Apply(_))).map(|slot| &slot.key);
        if memory.listing.as_ref().is_none_or(|listing| !listing.keys().iter().eq(listed())) {
            memory.listing = Some(self.operator.registry.list(self.config.id(), listed().cloned().collect()));
        }
        self.operator.registry.note_read(self.config.id(), self.config.generation);
        let unlisted: Vec<_> = self
            .previous
            .resources
            .iter()
            .filter(|entry| !inventory.is_empty() && inventory.contains_key(&ObjectKey::of_entry(entry)))
            .collect();

        let round = Round { pass: self, desired, revision };
        let findings = async {
            if let Some(refusal) = self.too_large(&slots, &unlisted) {
                return Ok(self.unchecked(vec![refusal]));
            }
            self.prepare_to_write(&round, &slots, memory).await?;
            let mut findings = Findings::default();
            findings.problems.extend(desired.problems.iter().map(|problem| Trouble::new(INVALID_SPEC, problem)));
            self.go_through(&round, &mut slots, memory, &mut findings).await;
            let is_unhindered = findings.problems.is_empty() && findings.waiting.is_empty();
            if is_unhindered && !self.was_ready() && slots.iter().all(Slot::is_done) {
                self.confirm(&round, &mut slots).await;
            }
            for slot in &mut slots {
                findings.outcomes.extend(slot.outcome().cloned());
                findings.actions.extend(slot.action.take());
            }
            self.prune(desired, hash(revision), unlisted, memory, &mut findings).await;
            Ok(findings)
        }
        .await;
        memory.objects.extend(slots.into_iter().map(|slot| (slot.key, slot.memory)));
        findings
    }

    /// One slot for each object. Those that it finds in `inventory` it takes out.
    async fn slots<'a>(
        &self,
        desired: &'a Desired,
        inventory: &mut HashMap<ObjectKey, &'a Entry>,
        memory: &mut Memory,
    ) -> Vec<Slot<'a>> {
        let mut kinds = HashMap::new();
        let mut slots: Vec<Slot> = Vec::with_capacity(desired.items.len());
        let mut positions: HashMap<ObjectKey, usize> = HashMap::with_capacity(desired.items.len());
        for item in &desired.items {
            let id = (&item.api_version, &item.key.of.kind, item.role());
            let kind = match kinds.entry(id) {
                hash_map::Entry::Occupied(known) => Result::clone(known.get()),
                hash_map::Entry::Vacant(new) => new.insert(self.resolve(item).await).clone(),
            };
            let cluster_wide = || ObjectKey { namespace: "".into(), ..item.key.clone() };
            let namespaced = match (&kind, desired.provider(item)) {
                (Ok(kind), _) => kind.resource.namespaced,
                (Err(_), Some(provided)) => provided.namespaced,
                (Err(_), None) => !inventory.contains_key(&cluster_wide()),
            };
            let key = if namespaced { item.key.clone() } else { cluster_wide() };
            match positions.get(&key).and_then(|position| slots.get_mut(*position)) {
                Some(first) => first.listed_twice = true,
                None => {
                    positions.insert(key.clone(), slots.len());
                    let (previous, memory) = (inventory.remove(&key), memory.take_object(&key));
                    slots.push(Slot {
                        item,
                        key,
                        kind,
                        previous,
                        memory,
                        listed_twice: false,
                        is_visited: false,
                        action: None,
                    });
                }
            }
        }
        slots
    }

    async fn resolve(&self, item: &Item) -> Result<Kind, Arc<Unresolved>> {
        self.follow_group(&item.key);
        let (resource, info) = self.operator.cluster.catalog.look_up(item).await?;
        Ok(Kind { resource, info })
    }

    pub fn follow_group(&self, key: &ObjectKey) {
        // Only a group with a dot can have CRDs.
        if key.of.group.contains('.') {
            self.operator.registry.follow(Topic::Group(key.of.group.clone()), self.config.id());
        }
    }

    fn too_large(&self, slots: &[Slot], unlisted: &[&Entry]) -> Option<Trouble> {
        let listed = slots.iter().map(|Slot { item, key, .. }| {
            budget::entry_bytes(&item.api_version, &key.of.kind, &key.namespace, &key.name)
        });
        let inventory = listed.sum::<usize>() + budget::inventory_bytes(unlisted.iter().copied());
        budget::room(self.config.bytes, inventory).is_none().then(|| {
            let message = format!(
                "its inventory of {} objects would not fit in the DesiredConfig, so nothing is applied; split it, or move manifests to resourcesFrom",
                slots.len() + unlisted.len()
            );
            Trouble::new(Severity::Stalling("TooLarge"), message)
        })
    }

    async fn prepare_to_write(
        &self,
        round: &Round<'_>,
        slots: &[Slot<'_>],
        memory: &mut Memory,
    ) -> Result<(), ApiError> {
        if self.mode == Mode::Observe {
            return Ok(());
        }
        let added: Vec<_> = slots.iter().filter(|slot| slot.previous.is_none()).map(Slot::bare_entry).collect();
        let is_first = !self.config.has_finalizer() && **self.previous == Status::default();
        if is_first && added.len() <= QUICK_PASS && self.config.bytes <= ROOM_FOR_AN_ANNOTATION {
            return self.operator.hold(self.config, &added).await;
        }
        self.operator.hold(self.config, &[]).await?;
        let is_unsaved = self.config.status.as_ref().is_some_and(|stored| {
            !Arc::ptr_eq(stored, self.previous) && {
                let stored: HashSet<_> = stored.resources.iter().map(ObjectKey::of_entry).collect();
                slots.iter().any(|slot| !stored.contains(&slot.key))
            }
        });
        let is_new_spec = self.previous.observed_generation != self.config.generation;
        let is_edited =
            |slot: &&Slot| slot.previous.and_then(|entry| entry.applied.as_deref()) != Some(round.mark(slot.item));
        if !added.is_empty() || is_unsaved || (is_new_spec && slots.iter().filter(is_edited).count() > QUICK_PASS) {
            self.write_ahead(added, memory).await?;
        }
        Ok(())
    }

    async fn go_through(
        &self,
        round: &Round<'_>,
        slots: &mut [Slot<'_>],
        memory: &mut Memory,
        findings: &mut Findings,
    ) {
        let desired = round.desired;
        self.check_dependencies(memory, findings).await;
        let mut gate = (!findings.waiting.is_empty()).then(|| "waiting for dependsOn".to_owned());
        let of_waits = desired.waits.iter().map(|wait| wait.wave).chain(desired.broken_waves.iter().copied());
        let waves: BTreeSet<i32> = slots.iter().map(Slot::wave).chain(of_waits).collect();
        let mut ordered: Vec<&mut Slot> = slots.iter_mut().collect();
        ordered.sort_by_key(|slot| (slot.wave(), stage(&slot.key.of)));
        let mut rest = ordered.as_mut_slice();
        for wave in waves {
            let members;
            (members, rest) = rest.split_at_mut(rest.partition_point(|slot| slot.wave() == wave));
            let mut lacks_definition = false;
            let groups: Vec<_> =
                members.chunk_by_mut(|one, other| stage(&one.key.of) == stage(&other.key.of)).collect();
            for group in groups {
                let intercepts = group.first().is_some_and(|slot| stage(&slot.key.of) == Stage::Interceptors);
                let late = (intercepts && lacks_definition).then_some("waiting for the custom resources of its wave");
                self.visit_all(round, group, gate.as_deref().or(late)).await;
                lacks_definition |=
                    group.iter().any(|slot| slot.outcome().is_some_and(|o| o.hold == Some(Hold::Definition)));
            }
            let waits_hold =
                self.check_waits(round, wave, memory, findings).await && !desired.broken_waves.contains(&wave);
            if gate.is_none() && !(waits_hold && members.iter().all(|slot| slot.is_done())) {
                gate = Some(format!("waiting for wave {wave}"));
            }
        }
        memory.waits.truncate(desired.waits.len());
    }

    /// Looks again at what may have changed unseen. Only before a config turns Ready, as each look is a request.
    async fn confirm(&self, round: &Round<'_>, slots: &mut [Slot<'_>]) {
        let mut doubtful: Vec<_> = slots.iter_mut().filter(|slot| slot.may_be_outdated()).collect();
        doubtful.iter().for_each(|slot| slot.memory.signal.raise_quietly());
        self.visit_all(round, &mut doubtful, None).await;
    }

    async fn visit_all(&self, round: &Round<'_>, group: &mut [&mut Slot<'_>], gate: Option<&str>) {
        let mut running = FuturesUnordered::new();
        for slot in group {
            if slot.is_current(round, gate) {
                continue;
            }
            if running.len() >= WIDTH {
                running.next().await;
            }
            let gate = gate.or_else(|| self.is_superseded().then_some("the spec has changed again"));
            running.push(slot.visit(round, gate));
        }
        while running.next().await.is_some() {}
    }
}

/// Whether every listed object is as the spec wants it written, so that nothing which is still needed gets pruned.
pub(super) fn all_applied(findings: &Findings) -> bool {
    !findings.had_error() && findings.outcomes.iter().all(|outcome| outcome.entry.sync != SyncState::Pending)
}
