//! Once the faults have ended, everything converges, and then nothing more is written.

use std::time::Duration;

use super::{
    super::{
        run::Run,
        server::{NAMES, edit_of, is_ready, value_of},
        world::World,
    },
    observed_edit,
};
use crate::{
    api::READY,
    model::{Config, Owner, SetHold},
    source::SnapshotLocation,
};

/// Checks a run in which nothing is listed twice and no config has a reason not to be Ready.
pub fn assert_converged(world: &World) {
    let configs =
        || world.server.configs.iter().enumerate().filter_map(|(slot, config)| Some((slot, config.as_ref()?)));
    for (object, name) in NAMES.iter().enumerate() {
        let lister = configs().find_map(|(slot, config)| Some((config, world.wishes()[slot].manifests[object]?)));
        match (lister, world.server.live(object)) {
            (None, None) => {}
            (None, Some(_)) => assert!(!world.intentions.must_not_be_left[object], "orphaned: {name} is left"),
            (Some((_, manifest)), _) if manifest.hook.is_some() => {}
            (Some(_), None) => panic!("not at rest: {name} is missing"),
            (Some((config, manifest)), Some(live)) => {
                assert!(value_of(live) == manifest.value && is_ready(object, live), "not at rest: {name} differs");
                assert!(Owner::of(live).as_ref() == Some(&config.owner), "not at rest: {name} is another's");
            }
        }
    }
    for (slot, config) in configs() {
        assert_config_converged(world, slot, config);
    }
}

fn assert_config_converged(world: &World, slot: usize, config: &Config) {
    let (wish, status) = (&world.wishes()[slot], config.status.as_ref().unwrap());
    let newest_edit = wish.settings.repository.map_or(edit_of(config), |it| world.repositories[it].head);
    assert!(!config.is_deleted, "not at rest: config {slot} is still being deleted");
    assert!(config.set_hold() == SetHold::Nothing, "not at rest: config {slot} has a hold");
    assert!(status.holds(READY), "not at rest: config {slot} is not Ready");
    let is_current = status.observed_generation == config.generation && observed_edit(status) == Some(newest_edit);
    assert!(is_current, "not at rest: the status of config {slot} is out of date");
    assert!(status.resources.len() == wish.listed().count(), "not at rest: config {slot} has another inventory");

    let is_stored = |location: &SnapshotLocation| world.server.snapshot(&config.owner.uid, location.slot).is_some();
    let stored = SnapshotLocation::in_use(status).filter(is_stored).count();
    assert!(
        stored
            == 1 + usize::from(wish.settings.repository.is_some())
                + usize::from(wish.settings.needs_approval || wish.settings.is_set),
        "not at rest: config {slot} lacks a snapshot"
    );
}

/// Checks that neither time, nor another pass, nor a restart brings a write.
pub fn assert_quiet(run: &mut Run) {
    let writes = run.world().server.writes;
    run.wait(Duration::from_secs(3600));
    run.world().operator.configs.iter_mut().for_each(|known| known.is_queued = true);
    run.settle();
    assert!(run.world().server.writes == writes, "not at rest: another pass writes");
    if run.one_in(4) {
        run.crash();
        run.settle();
        assert!(run.world().server.writes == writes, "not at rest: a restart writes");
    }
}
