//! Nothing is deleted or released that somebody wants, against its policy, or before its turn.

use std::time::Duration;

use serde_json::Value;

use super::{
    super::{
        operator::LONGEST_LAG,
        server::{CONFIG_MAP, CRD, NAMES, SLOTS, STORE, WORKLOAD, edit_of, value_of},
        tally::Seen,
        wish::USES_CONFIG_MAP,
        world::World,
    },
    Acting,
    approval::assert_delete_approved,
};
use crate::{
    api::{Policy, names},
    model::{
        Owner,
        live::{annotation, uid},
    },
    plan::prune::GRACE,
};

#[derive(Clone, Copy, PartialEq)]
enum Removal {
    Delete,
    Release,
}

pub fn is_config_map_in_use(world: &World) -> bool {
    world.server.live(WORKLOAD).is_some_and(|live| value_of(live) == USES_CONFIG_MAP)
}

fn is_marked_to_keep(live: &Value) -> bool {
    [names::PRUNE, "helm.sh/resource-policy"].iter().any(|name| annotation(live, name) == Some("keep"))
}

pub fn on_delete(world: &mut World, acting: &Acting, object: usize, live: &Value) {
    let name = NAMES[object];
    world.say(|_| format!("  config {} decides to delete {name}", acting.slot));
    assert!(!is_marked_to_keep(live), "wrongly deleted: {name}, which is marked to be kept");
    // A hook is deleted to run again. What must hold for it has checks of its own.
    if annotation(live, names::HOOK_RUN).is_some() {
        return;
    }
    // Such a config acts on what was approved, and not on what its author wants by now.
    if acting.wish.settings.needs_approval {
        assert_delete_approved(world, object);
        return world.tally.note(Seen::Delete);
    }
    assert_may_remove(world, acting, object, live, Removal::Delete);
    let policy = acting.wish.settings.policy;
    let is_spared =
        policy == Policy::Orphan || (policy == Policy::DeleteIfCreated && world.intentions.is_a_persons[object]);
    assert!(!is_spared || world.server.live(object) != Some(live), "wrongly deleted: {name}, against {policy:?}");
    assert!(
        !is_dropped_only_by_rollback(world, acting, object) || !had_other_owner(world, acting, object, live),
        "wrongly deleted: {name}, which the revision that is rolled back took from another config"
    );
    if object == CRD {
        assert_takes_nothing_along(world);
        world.tally.note(Seen::CrdDeleted);
    }
    assert_in_order(world, acting, object);
    world.tally.note(Seen::Delete);
}

pub fn on_release(world: &mut World, acting: &Acting, object: usize, live: &Value) {
    world.say(|_| format!("  config {} decides to release {}", acting.slot, NAMES[object]));
    assert_may_remove(world, acting, object, live, Removal::Release);
    if world.server.live(object) != Some(live) {
        return;
    }
    let may_be_rolled_back = world.intentions.of_configs[acting.slot][object].drops.iter().any(|it| it.edit.is_none());
    let mut manifests = world.edits.iter().filter_map(|edit| edit.wishes[acting.slot].manifests[object]);
    let may_be_left = !world.intentions.must_not_be_left[object]
        || acting.wish.settings.policy == Policy::Orphan
        || is_marked_to_keep(live)
        || manifests.any(|manifest| manifest.is_kept)
        || (may_be_rolled_back && had_other_owner(world, acting, object, live))
        || (object == CRD && world.server.live(STORE).is_some());
    assert!(may_be_left, "orphaned: {} is released, though a config created it", NAMES[object]);
    world.intentions.must_not_be_left[object] = false;
}

fn assert_may_remove(world: &World, acting: &Acting, object: usize, live: &Value, removal: Removal) {
    let (name, config, settings) = (NAMES[object], &acting.config, acting.wish.settings);
    assert!(settings.writes(), "wrongly removed: {name}, while observing or suspended");
    assert!(!config.is_deleted || !config.orphans(), "wrongly removed: {name}, by an orphaning delete");
    assert!(config.is_deleted || !settings.waits_for_dependency, "wrongly removed: {name}, before dependsOn held");
    let names_us = [Owner::of(live), Owner::former_of(live)].contains(&Some(config.owner.clone()));
    assert!(names_us || Owner::of(live).is_none(), "wrongly removed: {name}, which is another's");

    let Some(dropped_at) = dropped_at(world, acting, object) else {
        panic!("wrongly removed: {name}, which is listed")
    };
    for other in (0..SLOTS).filter(|other| *other != acting.slot) {
        let Some(wanted_since) = world.intentions.of_configs[other][object].wanted_since else { continue };
        let other_settings = world.wishes()[other].settings;
        let is_owed = match other_settings.repository {
            // Specs that are applied together arrive within the grace.
            None => wanted_since + LONGEST_LAG < dropped_at + GRACE,
            // A release loses nothing, so it need not wait for a remote.
            Some(_) => {
                removal == Removal::Delete && wanted_since <= dropped_at && is_related(world, acting, other, dropped_at)
            }
        };
        assert!(!is_owed, "wrongly removed: {name}, which config {other} wants");
    }
}

/// Returns the earliest time from which the acting config can have had a reason to remove the object, if it has any.
fn dropped_at(world: &World, acting: &Acting, object: usize) -> Option<Duration> {
    let drops = &world.intentions.of_configs[acting.slot][object].drops;
    let has_only_its_spec = acting.wish.settings.repository.is_none() && drops.iter().all(|it| it.edit.is_some());
    if has_only_its_spec && !acting.config.is_deleted {
        return (!acting.wish.lists(object)).then(|| world.edits[edit_of(&acting.config)].at);
    }
    // The deletion of a config counts from when it began, whatever edits have followed.
    if has_only_its_spec {
        return world.intentions.deleted_at.get(&acting.config.owner.uid).copied();
    }
    drops.first().map(|dropped| dropped.at)
}

/// Whether one change can move an object from the acting config to the other.
fn is_related(world: &World, acting: &Acting, other: usize, dropped_at: Duration) -> bool {
    let (own, others) = (acting.wish.settings, world.wishes()[other].settings);
    let follows_own_repository = |slot: usize| world.wishes()[slot].settings.repository == own.repository;
    let are_siblings = own.parent.is_some() && own.parent == others.parent;
    if world.intentions.exists_since[other].is_some_and(|since| since <= dropped_at) {
        return follows_own_repository(other) || are_siblings;
    }
    // A config that has yet to be created is known through its parent's repository, or by its parent's deleting this one.
    are_siblings && (others.parent.is_some_and(follows_own_repository) || acting.config.is_deleted)
}

fn is_dropped_only_by_rollback(world: &World, acting: &Acting, object: usize) -> bool {
    let drops = &world.intentions.of_configs[acting.slot][object].drops;
    !drops.is_empty() && drops.iter().all(|dropped| dropped.edit.is_none())
}

fn had_other_owner(world: &World, acting: &Acting, object: usize, live: &Value) -> bool {
    let earlier = world.server.objects[object].versions().filter(|(_, version)| uid(version) == uid(live));
    earlier.filter_map(|(_, version)| Owner::of(version)).any(|owner| owner != acting.config.owner)
}

fn assert_takes_nothing_along(world: &World) {
    let Some(store) = world.server.live(STORE) else { return };
    let is_wanted = world.intentions.of_configs.iter().any(|intentions| intentions[STORE].wanted_since.is_some());
    assert!(!is_marked_to_keep(store), "wrongly deleted: a CRD, and with it a resource that is marked to be kept");
    assert!(!is_wanted, "wrongly deleted: a CRD, and with it a resource that a config wants");
}

/// Higher waves go first, and within one the custom resource, then the workload, then the ConfigMap.
fn assert_in_order(world: &World, acting: &Acting, object: usize) {
    let Acting { config, wish, .. } = acting;
    let is_in_use =
        !config.is_deleted && wish.settings.repository.is_none() && wish.lists(WORKLOAD) && is_config_map_in_use(world);
    assert!(object != CONFIG_MAP || !is_in_use, "out of order: the ConfigMap goes while a pod uses it");
    let Some(waves) = world.intentions.fixed_waves else { return };
    for earlier in
        [CONFIG_MAP, WORKLOAD, STORE].into_iter().filter(|other| (waves[*other], *other) > (waves[object], object))
    {
        let is_ours =
            |live: &Value| Owner::of(live).as_ref() == Some(&config.owner) && Owner::former_of(live).is_none();
        let is_recorded = config.status.iter().flat_map(|status| &status.resources).any(|it| it.name == NAMES[earlier]);
        // The ConfigMap may be waiting for the pods of this very workload.
        let must_be_gone = config.is_deleted || (!wish.lists(earlier) && earlier != CONFIG_MAP);
        let remains =
            is_recorded && !world.intentions.is_given_up[earlier] && world.server.live(earlier).is_some_and(is_ours);
        assert!(!must_be_gone || !remains, "out of order: {} before {}", NAMES[object], NAMES[earlier]);
    }
}
