//! Keeps track of what may be left behind, and checks what a config leaves when it goes.

use serde_json::Value;

use super::super::{
    server::{NAMES, edit_of, value_of},
    tally::Seen,
    wish::OF_FLAWED_CONTENT,
    world::World,
};
use crate::model::{Config, Owner};

/// An operator that may not delete a config's snapshots lets the config go after this many attempts.
const REFUSALS_THAT_END_A_DELETION: usize = 4;

/// Call this just before the operator's write lands.
pub fn on_write(world: &mut World, object: usize, result: &Value) {
    assert!(value_of(result) != OF_FLAWED_CONTENT, "refused content is applied to {}", NAMES[object]);
    super::approval::assert_write_approved(world, object, result);
    if world.server.live(object).is_none() {
        world.intentions.must_not_be_left[object] = true;
        world.intentions.is_given_up[object] = false;
        world.intentions.is_a_persons[object] = false;
    }
}

pub fn on_created_by_person(world: &mut World, object: usize) {
    world.intentions.must_not_be_left[object] = false;
    world.intentions.is_a_persons[object] = true;
}

/// A config that may not release an object or hand it over leaves it as it is.
pub fn on_refused_handover(world: &mut World, object: usize) {
    world.intentions.must_not_be_left[object] = false;
    world.intentions.is_given_up[object] = true;
}

pub fn on_refused_snapshot_delete(world: &mut World, acting: &super::Acting) {
    world.intentions.refused_snapshot_deletes[acting.slot] += usize::from(acting.config.is_deleted);
}

/// Without its inventory, a config can't know of an object that it drops before it has looked at it again.
pub fn on_lost_status(world: &mut World, slot: usize) {
    if let Some(config) = world.server.configs[slot].clone() {
        allow_leaving_all(world, &config);
    }
}

pub fn on_config_gone(world: &mut World, slot: usize, config: &Config) {
    let refusals = std::mem::take(&mut world.intentions.refused_snapshot_deletes[slot]);
    if config.orphans() && refusals < REFUSALS_THAT_END_A_DELETION {
        let left = world.server.snapshots.iter().find(|stored| stored.owner_uid == config.owner.uid);
        assert!(left.is_none(), "an orphaning delete of config {slot} leaves a snapshot");
        world.tally.note(Seen::OrphaningDelete);
    }
    if config.orphans() || !world.edits[edit_of(config)].wishes[slot].settings.writes() {
        allow_leaving_all(world, config);
    }
}

fn allow_leaving_all(world: &mut World, config: &Config) {
    let recorded = config.status.iter().flat_map(|status| &status.resources);
    for (object, name) in NAMES.into_iter().enumerate() {
        let is_stamped = |live| [Owner::of(live), Owner::former_of(live)].contains(&Some(config.owner.clone()));
        if recorded.clone().any(|entry| entry.name == name) || world.server.live(object).is_some_and(is_stamped) {
            world.intentions.must_not_be_left[object] = false;
        }
    }
}
