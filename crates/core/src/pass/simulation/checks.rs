//! What must hold. These go by what the users asked for and by what happened, never by the plan's own reasoning.

use std::time::Duration;

use desiredconfig_core::{
    api::{Mode, Policy, READY},
    model::{Config, Owner},
    plan::prune::GRACE,
};
use serde_json::Value;

use super::{
    server::{NAMES, uses_the_config_map},
    state::{State, Wish},
};

/// A config as its pass found it.
pub struct Acting<'a> {
    pub config: &'a Config,
    pub wish: &'a Wish,
    pub edited_at: Duration,
}

fn assert_may_remove(state: &State, Acting { config, wish, edited_at }: &Acting, object: usize, live: &Value) {
    let name = NAMES[object];
    assert!(wish.mode != Mode::Observe, "wrongly removed: {name}, while observing");
    assert!(config.is_deleted || wish.objects[object].is_none(), "wrongly removed: {name}, which is listed");
    assert!(config.is_deleted || !wish.waits_for_dependency, "wrongly removed: {name}, before dependsOn held");
    let names_us = [Owner::of(live), Owner::former_of(live)].contains(&Some(config.owner.clone()));
    assert!(names_us || Owner::of(live).is_none(), "wrongly removed: {name}, which is another's");
    for other in &state.slots {
        let is_heir = other.config.as_ref().is_some_and(|it| !it.is_deleted && it.owner != config.owner)
            && other.wish.objects[object].is_some()
            && other.wish.mode != Mode::Observe;
        assert!(!is_heir || other.edited_at >= *edited_at + GRACE, "wrongly removed: {name}, which another wants");
    }
}

pub fn on_delete(state: &mut State, acting: &Acting, object: usize, live: &Value) {
    assert_may_remove(state, acting, object, live);
    let (policy, stored) = (acting.wish.policy, &state.objects[object]);
    let is_spared = policy == Policy::Orphan || (policy == Policy::DeleteIfCreated && stored.is_a_persons);
    assert!(!is_spared || stored.live() != Some(live), "wrongly deleted: {}, against {policy:?}", NAMES[object]);
    assert_in_order(state, acting, object);
    state.tally.deletes += 1;
}

/// Higher waves go first, and within one the custom resource, then the workload, then the ConfigMap.
fn assert_in_order(state: &State, Acting { config, wish, .. }: &Acting, object: usize) {
    let is_in_use = !config.is_deleted && uses_the_config_map(&state.objects[1]);
    assert!(object != 0 || !is_in_use || wish.objects[1].is_none(), "out of order: x, which a pod uses");
    let Some(waves) = state.waves else { return };
    for earlier in (0..NAMES.len()).filter(|other| (waves[*other], *other) > (waves[object], object)) {
        let is_ours =
            |live: &Value| Owner::of(live).as_ref() == Some(&config.owner) && Owner::former_of(live).is_none();
        let is_recorded = config.status.iter().flat_map(|status| &status.resources).any(|it| it.name == NAMES[earlier]);
        // The ConfigMap may be waiting for the pods of this very workload.
        let must_be_gone = config.is_deleted || (wish.objects[earlier].is_none() && earlier != 0);
        let remains = is_recorded && state.objects[earlier].live().is_some_and(is_ours);
        assert!(!must_be_gone || !remains, "out of order: {} before {}", NAMES[object], NAMES[earlier]);
    }
}

pub fn on_release(state: &mut State, acting: &Acting, object: usize, live: &Value) {
    assert_may_remove(state, acting, object, live);
    let stored = &mut state.objects[object];
    if stored.live() == Some(live) {
        let may_be_left = acting.wish.policy == Policy::Orphan || !stored.must_not_be_left;
        assert!(may_be_left, "orphaned: {} is released, though a config created it", NAMES[object]);
        stored.must_not_be_left = false;
    }
}

/// A config that is deleted while it only observes leaves all that it has, as it is meant to.
pub fn on_finalized(state: &mut State, acting: &Acting) {
    let entries = acting.config.status.iter().flat_map(|status| &status.resources);
    for entry in entries.filter(|_| acting.wish.mode == Mode::Observe) {
        state.objects[NAMES.iter().position(|name| *name == entry.name).unwrap()].must_not_be_left = false;
    }
}

pub fn at_rest(state: &State) {
    for (object, stored) in state.objects.iter().enumerate() {
        let name = NAMES[object];
        let lister = state.slots.iter().find_map(|slot| slot.config.as_ref().zip(slot.wish.objects[object]));
        match (lister, stored.live()) {
            (None, live) => assert!(live.is_none() || !stored.must_not_be_left, "orphaned: {name} is left"),
            (Some(_), None) => panic!("not at rest: {name} is missing"),
            (Some((config, (value, _))), Some(live)) => {
                assert_eq!(live["data"]["key"], value.to_string(), "not at rest: {name} differs");
                assert_eq!(Owner::of(live).as_ref(), Some(&config.owner), "not at rest: {name} is another's");
            }
        }
    }
    for (slot, config) in state.slots.iter().filter_map(|slot| Some((slot, slot.config.as_ref()?))) {
        let (status, listed) = (config.status.as_ref().unwrap(), slot.wish.objects.iter().flatten().count());
        let is_ready = status.observed_generation == config.generation && status.holds(READY);
        assert!(!config.is_deleted && is_ready && status.resources.len() == listed, "not at rest: {status:#?}");
    }
}
