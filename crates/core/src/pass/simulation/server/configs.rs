//! The stored configs. A child is also an object of its parent, and the two are kept in step here.

use std::sync::Arc;

use serde_json::json;

use super::{
    super::{checks, world::World},
    NAMES, NAMESPACE, SLOTS, child,
    objects::is_of_set,
};
use crate::{
    api::{READY, STALLED},
    model::{Config, ConfigId, Owner, SetHold},
};

pub struct ConfigChange {
    pub slot: usize,
    pub expected_version: u64,
    pub result: Config,
}

pub fn slot_of(id: &ConfigId) -> Option<usize> {
    id.object_name().parse().ok().filter(|slot| *slot < SLOTS)
}

/// Returns the number of the edit that wrote this spec.
pub fn edit_of(config: &Config) -> usize {
    config.generation as usize
}

/// Returns the commit that the config's set has pinned.
pub fn pin_of(config: &Config) -> Option<usize> {
    config.spec.as_ref().ok()?.resources_from.first()?.git.as_ref()?.commit.as_ref()?.parse().ok()
}

impl World {
    pub(super) fn land_on_config(&mut self, change: ConfigChange) -> bool {
        let is_current = |stored: &Arc<Config>| stored.version() == change.expected_version;
        if !self.server.configs[change.slot].as_ref().is_some_and(is_current) {
            self.say(|_| format!("  a write to config {} is out of date", change.slot));
            return false;
        }
        checks::on_stored_status(self, change.slot, &change.result);
        self.store_config(change.slot, change.result);
        true
    }

    /// Creates the config or changes its spec, to what this edit asks for.
    pub fn apply_config(&mut self, slot: usize, edit: usize) {
        let spec = Arc::new(self.edits[edit].wishes[slot].spec(slot));
        let config = match &self.server.configs[slot] {
            Some(stored) => Config { spec: Ok(spec), ..Config::clone(stored) },
            None => {
                let id = if spec.set.is_some() { ConfigId::of_set } else { ConfigId::new };
                let id = id(NAMESPACE, NAMES[child(slot)]);
                let parent = self.server.live(child(slot)).and_then(Owner::of).map(|owner| owner.id);
                Config { parent, ..Config::new(Owner::new(id, format!("{slot}-{edit}")), spec) }
            }
        };
        self.store_config(slot, Config { generation: edit as i64, ..config });
    }

    /// Creates the config that its parent has written. Its spec changes only if that parent is a set.
    pub(super) fn apply_child(&mut self, slot: usize) {
        let live = self.server.live(child(slot)).unwrap();
        if is_of_set(live) {
            let written = Config::decode(&live.to_string(), None).unwrap();
            let stored = self.server.configs[slot].as_deref().cloned();
            let generation = match &stored {
                Some(stored) if pin_of(stored) == pin_of(&written) => stored.generation,
                _ => self.record_edit(*self.wishes()) as i64,
            };
            let owner = Owner::new(written.id().clone(), format!("{slot}-{generation}"));
            let stored = stored.unwrap_or_else(|| Config::new(owner, Arc::default()));
            let Config { spec, parent, mut set_marks, .. } = written;
            if let Some(marks) = set_marks.as_mut().filter(|_| self.server.drops_holds) {
                marks.hold = SetHold::Nothing;
            }
            self.store_config(slot, Config { generation, spec, parent, set_marks, ..stored });
        } else if self.server.configs[slot].is_none() {
            let edit = self.record_edit(*self.wishes());
            self.apply_config(slot, edit);
        }
    }

    pub fn delete_config(&mut self, slot: usize) {
        if self.server.configs[slot].as_ref().is_some_and(|stored| !stored.is_deleted) {
            let generation = self.record_edit(*self.wishes()) as i64;
            self.change_config(slot, |config| {
                config.is_deleted = true;
                config.generation = generation;
            });
        }
    }

    /// Changes the config, if it exists.
    pub fn change_config(&mut self, slot: usize, change: impl FnOnce(&mut Config)) {
        if let Some(mut config) = self.server.configs[slot].as_deref().cloned() {
            change(&mut config);
            self.store_config(slot, config);
        }
    }

    fn store_config(&mut self, slot: usize, mut config: Config) {
        config.resource_version = self.next_serial().to_string();
        if config.is_deleted && config.finalizers.is_empty() {
            self.say(|_| format!("  config {slot} is gone"));
            self.server.configs[slot] = None;
            checks::on_config_gone(self, slot, &config);
            // The garbage collector deletes what the config owned.
            self.delete_snapshots(|stored| stored.owner_uid == config.owner.uid);
        } else {
            self.say(|_| format!("  config {slot} is stored: {}", describe(&config)));
            self.server.configs[slot] = Some(config.into());
        }
        self.update_child_object(slot);
        self.send_config_event(slot);
        checks::note_intentions(self);
    }

    fn update_child_object(&mut self, slot: usize) {
        let Some(live) = self.server.live(child(slot)) else { return };
        let Some(config) = &self.server.configs[slot] else { return self.store_object(child(slot), None) };
        let conditions = [READY, STALLED].map(|name| {
            let holds = config.status.as_ref().is_some_and(|status| status.holds(name));
            json!({"type": name, "status": if holds { "True" } else { "False" }})
        });
        let mut status = json!({"conditions": conditions});
        if is_of_set(live) {
            let is_current = config.status.as_ref().is_some_and(|it| it.observed_generation == config.generation);
            status["observedGeneration"] = if is_current { live["metadata"]["generation"].clone() } else { 0.into() };
        }
        if live["status"] != status {
            let mut next = live.clone();
            next["status"] = status;
            self.store_object(child(slot), Some(next));
        }
    }
}

fn describe(config: &Config) -> String {
    let Some(status) = &config.status else { return String::new() };
    let ready = status.condition(READY).map(|ready| format!("{}: {}", ready.reason, ready.message));
    let entries = status.resources.iter().map(|entry| format!("{} {:?} {:?}", entry.name, entry.sync, entry.origin));
    let revisions = status.history.iter().map(|revision| {
        let kept = if revision.kept.is_some() { " kept" } else { "" };
        format!("{} {:?}{kept} {:?}", revision.revision, revision.outcome, revision.hooks)
    });
    format!(
        "generation {} ({} observed), commit {:?}, revision {:?} of [{}], [{}], {}",
        config.generation,
        status.observed_generation,
        status.observed_sources.first().map(|source| &source.revision),
        status.revision,
        Vec::from_iter(revisions).join(", "),
        Vec::from_iter(entries).join(", "),
        ready.unwrap_or_default(),
    )
}
