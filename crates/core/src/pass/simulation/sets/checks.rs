//! What must hold of a rollout.

use serde_json::Value;

use super::world::{PERMANENT, STAGES, World, commit_of, stage_of};

pub fn on_write(world: &World, cluster: usize, config: &Value) {
    let (stage, commit) = (stage_of(cluster), commit_of(config));
    let before = world.configs.get(&cluster).map(|config| commit_of(&config.live));
    world.say(format_args!("{cluster} goes from commit {before:?} to {commit}"));
    assert!(stage == 0 || !world.is_bad[commit], "the bad commit {commit} has reached {cluster}");
    if before == Some(commit) || world.rolled_back_to.contains(&commit) {
        return;
    }
    assert!(before < Some(commit), "{cluster} goes back to {commit}, and nobody has asked for that");
    for earlier in 0..stage {
        let soaked = (0..PERMANENT).filter(|index| world.soaked.contains(&(earlier + index * STAGES, commit))).count();
        assert!(
            soaked + world.max_unavailable >= PERMANENT,
            "{cluster} gets {commit} before stage {earlier} has soaked"
        );
    }
    // A tolerated config gives up its slot, and may come back at any time.
    if stage + 1 < STAGES && world.max_unavailable == 0 {
        let mut others =
            world.configs.iter().filter(|(other, _)| stage_of(**other) == stage && world.clusters.contains(other));
        let busy = others
            .find(|(other, it)| it.is_updating && commit_of(&it.live) == commit && !world.have_left.contains(other));
        assert!(busy.is_none() || cluster >= STAGES * PERMANENT, "{cluster} is the second of its stage to update");
    }
}

pub fn on_delete(world: &World, cluster: usize) {
    world.say(format_args!("{cluster} is deleted"));
    let may_be_undone = cluster >= STAGES * PERMANENT && !world.rolled_back_to.is_empty();
    assert!(world.have_left.contains(&cluster) || may_be_undone, "{cluster} is deleted, and has never left");
}

pub fn at_rest(world: &World) {
    assert!(world.configs.keys().eq(&world.clusters));
    for config in world.configs.values() {
        assert_eq!(commit_of(&config.live), world.is_bad.len() - 1);
        assert_eq!(config.live["spec"]["resourcesFrom"][0]["path"], "app");
    }
    let summary = world.status().summary.unwrap();
    assert_eq!((summary.total as usize, summary.updated), (world.clusters.len(), Some(summary.ready)));
}
