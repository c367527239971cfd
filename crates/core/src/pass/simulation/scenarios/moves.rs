//! Two or three configs follow one repository, and commits move objects between their folders. Meanwhile renders are
//! slow or fail, the repository is down, and revisions are rolled back.

use super::{
    super::{
        run::Run,
        seeds::Scenario,
        server::{SLOTS, WORKLOAD},
        tally::Seen::*,
        users,
        wish::{BROKEN, Flaw, Manifest},
        world::World,
    },
    ORDINARY_OBJECTS, PAST_THE_DEADLINE, finish, pick,
};

#[test]
fn an_object_that_a_commit_moves_is_never_deleted() {
    let must_see = &[AutomaticRollback, Crash, Delete, FailedRender, Handover, LostStatus, OrphaningDelete, Refusal];
    Scenario { play, runs: 450, must_see }.check();
}

fn play(run: &mut Run) {
    let configs = run.roll(2..=3);
    begin(&mut run.world(), configs);
    if !run.one_in(5) {
        run.settle();
    }
    for _ in 0..run.roll(1..5) {
        act(run, configs);
        run.stumble(80);
        if run.one_in(4) {
            run.wait(PAST_THE_DEADLINE);
        }
    }
    finish(run);
}

fn manifest(world: &mut World) -> Manifest {
    Manifest { wave: i32::from(world.one_in(4)), ..Manifest::of(world.random.u8(1..4)) }
}

pub fn begin(world: &mut World, configs: usize) {
    let mut wishes = *world.wishes();
    for wish in &mut wishes[..configs] {
        wish.settings.repository = Some(0);
        wish.settings.rolls_back = world.random.bool();
    }
    for object in ORDINARY_OBJECTS {
        let slot = world.random.usize(..configs);
        wishes[slot].manifests[object] = Some(manifest(world));
    }
    users::edit_together(world, &Vec::from_iter(0..configs), |all| *all = wishes);
}

fn act(run: &mut Run, configs: usize) {
    let mut borrowed = run.world();
    let world = &mut *borrowed;
    let slot = world.random.usize(..configs);
    let object = pick(world, &ORDINARY_OBJECTS);
    let manifest = manifest(world);
    let flaw = pick(world, &Flaw::ALL);
    match world.random.u8(..22) {
        0..=3 => users::move_object(world, object, slot, manifest),
        4..=5 => {
            users::edit(world, slot, |wish| wish.flaw = Some(flaw));
            users::move_object(world, object, slot, manifest);
        }
        6..=7 => {
            users::move_object(world, object, slot, manifest);
            users::move_object(world, WORKLOAD, slot, Manifest::of(BROKEN));
        }
        8..=9 => {
            // The object is added first and dropped later.
            users::edit(world, slot, |wish| wish.manifests[object] = Some(manifest));
            drop(borrowed);
            run.stumble(80);
            users::move_object(&mut run.world(), object, slot, manifest);
        }
        10..=12 => {
            let lister = (0..SLOTS).find(|slot| world.wishes()[*slot].lists(object)).unwrap_or(slot);
            users::edit(world, lister, |wish| wish.manifests[object] = None);
        }
        13 => users::edit(world, slot, |wish| wish.flaw = wish.flaw.xor(Some(flaw))),
        14 => users::set_repository_down(world, 0, !world.repositories[0].is_down),
        15 => users::delete_config(world, slot),
        16 => users::delete_config_as_orphan(world, slot),
        17 => users::erase_status(world, slot),
        18 => users::delete_snapshots(world, slot),
        19..=20 => users::edit(world, slot, |wish| wish.settings.is_suspended ^= true),
        _ => users::edit_object(world, object),
    }
}
