//! A set rolls commits out to its configs in stages. The commits move objects between those configs, add configs, drop them
//! and rename them. Often the configs are in another cluster, and so run on another replica than the set.

use std::time::Duration;

use super::{
    super::{
        checks,
        run::Run,
        seeds::Scenario,
        server::{CONFIG_MAP, SLOTS, WORKLOAD, child},
        tally::Seen::*,
        users,
        wish::{BROKEN, Flaw, Manifest},
        world::World,
    },
    ORDINARY_OBJECTS, children, finish, pick, status,
};
use crate::plan::revision::History;

const SET: usize = 0;
const CONFIGS: [usize; 3] = [1, 2, 3];

#[test]
fn a_commit_goes_out_in_stages_and_what_it_moves_is_never_deleted() {
    let must_see = &[ChildDeleted, Delete, Halt, Handover, HeldForRollout, Outage, Rename, ReplicaKilled];
    Scenario { play: |run| play(run, false), runs: 40, must_see }.check();
}

#[test]
fn a_rollback_takes_back_all_stages() {
    Scenario { play: |run| play(run, true), runs: 10, must_see: &[Halt, RequestedRollback] }.check();
}

#[test]
#[should_panic(expected = "wrongly removed: settings, which config 2 wants")]
fn without_holds_an_object_that_moves_to_a_later_stage_is_deleted() {
    let mut run = Run::new(0);
    begin(&mut run.world(), false);
    users::edit_together(&mut run.world(), &[SET], |wishes| {
        CONFIGS.iter().for_each(|slot| wishes[SET].manifests[child(*slot)] = Some(Manifest::default()));
    });
    users::move_object(&mut run.world(), CONFIG_MAP, 1, Manifest::of(1));
    run.settle();
    run.world().server.drops_holds = true;
    users::move_object(&mut run.world(), CONFIG_MAP, 2, Manifest::of(1));
    run.settle();
}

/// The checks of removals go by the newest commit, so a run either moves objects or rolls back.
fn play(run: &mut Run, rolls_back: bool) {
    let has_cluster = !run.one_in(3);
    begin(&mut run.world(), has_cluster);
    run.settle();
    let mut restored = Vec::new();
    for _ in 0..run.roll(1..4) {
        disturb(&mut run.world(), has_cluster);
        if rolls_back {
            edit(&mut run.world())
        } else {
            rearrange(&mut run.world())
        }
        for _ in 0..run.roll(1..5) {
            run.stumble(120);
            if has_cluster && run.one_in(3) {
                run.kill_replica(if run.one_in(2) { SET..SET + 1 } else { SET + 1..SLOTS });
            }
            run.wait(Duration::from_secs(run.roll(..12) as u64));
        }
        if rolls_back {
            restored.extend(roll_back(run));
            run.stumble(120);
        }
    }
    users::set_cluster_down(&mut run.world(), false);
    finish(run);
    checks::assert_stages_in_order(&run.world(), &restored);
}

fn begin(world: &mut World, has_cluster: bool) {
    let mut wishes = *world.wishes();
    for (slot, wish) in wishes.iter_mut().enumerate() {
        wish.settings.repository = Some(0);
        wish.settings.has_cluster = has_cluster;
        wish.settings.is_set = slot == SET;
        wish.settings.parent = (slot != SET).then_some(SET);
    }
    for object in ORDINARY_OBJECTS {
        let slot = pick(world, &CONFIGS);
        wishes[slot].manifests[object] = Some(Manifest::of(1));
        wishes[SET].manifests[child(slot)] = Some(Manifest::default());
    }
    users::edit_together(world, &Vec::from_iter(0..SLOTS), |all| *all = wishes);
}

fn disturb(world: &mut World, has_cluster: bool) {
    let slot = pick(world, &CONFIGS);
    match world.random.u8(..10) {
        0 => users::edit(world, slot, |wish| wish.flaw = wish.flaw.xor(Some(Flaw::Typo))),
        1 => users::set_repository_down(world, 0, !world.repositories[0].is_down),
        2 if has_cluster => users::set_cluster_down(world, world.server.outage.is_none()),
        _ => {}
    }
}

/// Gives the workload another value, which may be one that it never becomes ready with.
fn edit(world: &mut World) {
    let slot = CONFIGS.into_iter().find(|slot| world.wishes()[*slot].lists(WORKLOAD)).unwrap();
    let value = pick(world, &[2, 3, BROKEN]);
    users::edit(world, slot, |wish| wish.manifests[WORKLOAD] = Some(Manifest::of(value)));
}

fn rearrange(world: &mut World) {
    let (slot, other) = (pick(world, &CONFIGS), pick(world, &CONFIGS));
    let object = pick(world, &ORDINARY_OBJECTS);
    match world.random.u8(..8) {
        0..=1 if slot != other => children::rename(world, other, slot),
        2 => users::edit(world, slot, |wish| wish.manifests[object] = None),
        3 => users::edit_together(world, &[SET, slot], |wishes| {
            wishes[SET].manifests[child(slot)] = None;
            wishes[slot].manifests = Default::default();
        }),
        _ => {
            users::edit(world, SET, |wish| wish.manifests[child(slot)] = Some(Manifest::default()));
            users::move_object(world, object, slot, Manifest::of(2));
        }
    }
}

/// Returns the commit that the set is to go back to, if there is one.
fn roll_back(run: &Run) -> Option<usize> {
    let history = History::of(&status(run, SET));
    let target = history.target(None).ok()?;
    let world = &mut *run.world();
    world.tally.note(RequestedRollback);
    users::request_rollback(world, SET, Some(target.revision));
    target.sources[0].revision.parse().ok()
}
