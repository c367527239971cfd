//! Keeps track of who wants which object, and since when.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    super::{
        server::{OBJECTS, SLOTS, child, index},
        world::World,
    },
    approval::{Approvals, note_pending},
    observed_edit,
};
use crate::{
    api::{READY, SyncState},
    model::Config,
};

#[derive(Default)]
pub struct Intentions {
    /// By slot, and then by object.
    pub(super) of_configs: [[Intention; OBJECTS]; SLOTS],
    /// Since when each slot's config has existed.
    pub(super) exists_since: [Option<Duration>; SLOTS],
    /// When each config was deleted, by its UID.
    pub(super) deleted_at: BTreeMap<Arc<str>, Duration>,
    /// A config created the object, and nothing has given a reason since to leave it behind.
    pub(super) must_not_be_left: [bool; OBJECTS],
    /// The server has refused to let a config take its annotations off the object.
    pub(super) is_given_up: [bool; OBJECTS],
    pub(super) is_a_persons: [bool; OBJECTS],
    pub(super) refused_snapshot_deletes: [usize; SLOTS],
    /// No edit of the run changes an object's wave, so the order of removal is known.
    pub fixed_waves: Option<[i32; OBJECTS]>,
    pub approvals: Approvals,
}

/// What one config's author wants of one object.
#[derive(Default)]
pub(super) struct Intention {
    is_listed: bool,
    /// Since when the author has had the config list the object and write it, without a break.
    pub wanted_since: Option<Duration>,
    /// The drops that the config may still be acting on, since it has not yet said that it has seen anything newer.
    pub drops: Vec<Dropped>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dropped {
    pub at: Duration,
    /// It is `None` for a rollback.
    pub edit: Option<usize>,
}

/// Call this after every edit, and whenever a config comes or goes.
pub fn note_intentions(world: &mut World) {
    let (now, edit, wishes) = (world.elapsed, world.edits.len() - 1, *world.wishes());
    for (slot, wish) in wishes.iter().enumerate() {
        let config = world.server.configs[slot].as_ref();
        let is_meant_to_exist = config.is_none_or(|config| !config.is_deleted)
            && wish.settings.parent.map_or(config.is_some(), |parent| wishes[parent].lists(child(slot)));
        let exists_since = &mut world.intentions.exists_since[slot];
        *exists_since = config.map(|_| exists_since.unwrap_or(now));
        if let Some(config) = config.filter(|config| config.is_deleted) {
            world.intentions.deleted_at.entry(config.owner.uid.clone()).or_insert(now);
        }
        for (object, intention) in world.intentions.of_configs[slot].iter_mut().enumerate() {
            let is_listed = is_meant_to_exist && wish.lists(object);
            if std::mem::replace(&mut intention.is_listed, is_listed) && !is_listed {
                intention.drops.push(Dropped { at: now, edit: Some(edit) });
            }
            let is_wanted = is_listed && wish.settings.writes();
            intention.wanted_since = is_wanted.then(|| intention.wanted_since.unwrap_or(now));
        }
    }
}

pub fn on_requested_rollback(world: &mut World, slot: usize) {
    note_rollback(world, slot);
}

/// A rollback may drop any object.
pub(super) fn note_rollback(world: &mut World, slot: usize) {
    for intention in &mut world.intentions.of_configs[slot] {
        if intention.drops.iter().all(|dropped| dropped.edit.is_some()) {
            intention.drops.push(Dropped { at: world.elapsed, edit: None });
        }
    }
}

/// A config that has stored an object as in sync with one edit must never again act on an earlier drop of it.
pub fn on_stored_status(world: &mut World, slot: usize, config: &Config) {
    let Some(status) = &config.status else { return };
    note_pending(world, slot, status);
    let Some(edit) = observed_edit(status) else { return };
    // The entries of a status that is written ahead of the objects are still those of earlier content.
    let is_written_ahead = status.condition(READY).is_some_and(|ready| ready.reason == "Applying");
    if is_written_ahead || status.rollback.is_some() || status.last_handled_rollback != config.rollback_request {
        return;
    }
    // A set keeps a dropped config in sync until its turn.
    let wish = world.edits[edit].wishes[slot];
    for entry in status.resources.iter().filter(|it| it.sync == SyncState::InSync && wish.lists(index(&it.name))) {
        let drops = &mut world.intentions.of_configs[slot][index(&entry.name)].drops;
        drops.retain(|dropped| dropped.edit.is_some_and(|dropped_in| dropped_in > edit));
    }
}
