//! A commit reaches a set's configs stage by stage, and one config at a time.

use std::time::Duration;

use serde_json::Value;

use super::super::{server::child, wish::SOAK_SECONDS, world::World};

fn commit_of(config: &Value) -> usize {
    config["spec"]["resourcesFrom"][0]["git"]["commit"].as_str().unwrap().parse().unwrap()
}

fn is_ready(config: &Value) -> bool {
    let status = &config["status"];
    status["observedGeneration"] == config["metadata"]["generation"] && status["conditions"][0]["status"] == "True"
}

/// Returns when the config in this slot first had the commit, in a version that passes the test.
fn first(world: &World, slot: usize, commit: usize, test: fn(&Value) -> bool) -> Option<Duration> {
    let mut versions = world.server.objects[child(slot)].versions();
    versions.find(|(_, config)| commit_of(config) == commit && test(config)).map(|(at, _)| at)
}

/// Checks the whole run of the set in the first slot. `restored` has the commits that a rollback has asked for.
pub fn assert_stages_in_order(world: &World, restored: &[usize]) {
    for commit in (0..world.edits.len()).filter(|commit| !restored.contains(commit)) {
        for (slot, other) in [(2, 3), (3, 2)] {
            let Some(given_at) = first(world, slot, commit, |_| true) else { continue };
            let has_soaked = |since| since + Duration::from_secs(SOAK_SECONDS) <= given_at;
            assert!(
                !world.edits[commit].wishes[0].lists(child(1))
                    || first(world, 1, commit, is_ready).is_some_and(has_soaked),
                "out of order: config {slot} gets commit {commit} before the first stage has soaked with it"
            );
            let was_before =
                |test: fn(&Value) -> bool| first(world, other, commit, test).is_some_and(|at| at < given_at);
            assert!(
                !was_before(|_| true) || was_before(is_ready),
                "out of order: config {slot} gets commit {commit} while config {other} is updating"
            );
        }
    }
}
