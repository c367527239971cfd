//! Two or three configs with their manifests in their specs are edited, swap objects, and are deleted and made again.

use super::{
    super::{
        run::Run,
        seeds::Scenario,
        server::{Change, OBJECTS, ObjectChange},
        tally::Seen::{self, *},
        users,
        wish::Manifest,
        world::World,
    },
    ORDINARY_OBJECTS, finish, pick,
};
use crate::{
    api::{Mode, Policy},
    model::Owner,
};

#[test]
fn nothing_is_orphaned_or_wrongly_deleted_while_configs_are_edited() {
    let must_see = &[
        BrokenConfigWatch,
        Crash,
        Delete,
        Handover,
        LateWrite,
        LostStatus,
        OrphaningDelete,
        Refusal,
        StaleConfig,
        StaleRead,
        SwapUndoneMidway,
        Terminating,
    ];
    Scenario { play, runs: 1200, must_see }.check();
}

fn play(run: &mut Run) {
    let configs = run.roll(2..=3);
    begin(&mut run.world(), configs);
    if !run.one_in(3) {
        run.settle();
    }
    if run.one_in(4) {
        swap_and_swap_back(run);
    }
    for _ in 0..run.roll(1..5) {
        act(&mut run.world(), configs);
        run.stumble(40);
    }
    finish(run);
}

fn manifest(world: &mut World, object: usize) -> Manifest {
    let wave = world.intentions.fixed_waves.map_or(i32::from(world.one_in(4)), |waves| waves[object]);
    Manifest { value: world.random.u8(..3), wave, is_kept: world.one_in(12), hook: None }
}

/// Gives every object to one config, and has some exist beforehand.
fn begin(world: &mut World, configs: usize) {
    if world.random.bool() {
        world.intentions.fixed_waves = Some([(); OBJECTS].map(|()| i32::from(world.one_in(4))));
    }
    let mut wishes = *world.wishes();
    for object in ORDINARY_OBJECTS {
        let slot = if object < 2 { object } else { world.random.usize(..configs) };
        wishes[slot].manifests[object] = Some(manifest(world, object));
        if world.one_in(4) {
            users::edit_object(world, object);
        }
    }
    users::edit_together(world, &Vec::from_iter(0..configs), |all| *all = wishes);
}

fn act(world: &mut World, configs: usize) {
    let slot = world.random.usize(..configs);
    let object = pick(world, &ORDINARY_OBJECTS);
    let manifest = manifest(world, object);
    match world.random.u8(..20) {
        0..=3 => users::move_object(world, object, slot, manifest),
        4..=5 => users::edit(world, slot, |wish| wish.manifests[object] = Some(manifest)),
        6..=8 => users::edit(world, slot, |wish| wish.manifests[object] = None),
        9..=10 => users::delete_config(world, slot),
        11 => {
            let mode = pick(world, &[Mode::Enforce, Mode::Apply, Mode::Observe]);
            users::edit(world, slot, |wish| wish.settings.mode = mode);
        }
        12 => {
            let policy = pick(world, &[Policy::DeleteIfCreated, Policy::Delete, Policy::Orphan]);
            users::edit(world, slot, |wish| wish.settings.policy = policy);
        }
        13 => users::edit(world, slot, |wish| wish.settings.waits_for_dependency ^= true),
        14 => users::edit_object(world, object),
        15 => users::delete_object(world, object),
        16 => users::mark_to_keep(world, object),
        17 => users::delete_config_as_orphan(world, slot),
        18 => users::edit(world, slot, |wish| wish.settings.is_suspended ^= true),
        _ => users::erase_status(world, slot),
    }
}

/// The swap is undone while an object is annotated for its heir, or is about to be.
fn swap_and_swap_back(run: &mut Run) {
    swap(&mut run.world());
    for _ in 0..100 {
        run.stumble_once();
        if is_in_a_handover(&run.world()) && run.one_in(3) {
            run.world().tally.note(Seen::SwapUndoneMidway);
            break;
        }
    }
    swap(&mut run.world());
}

/// Each of the first two configs gets the other's objects.
fn swap(world: &mut World) {
    users::edit_together(world, &[0, 1], |[first, second, ..]| {
        std::mem::swap(&mut first.manifests, &mut second.manifests);
    });
}

fn is_in_a_handover(world: &World) -> bool {
    let on_their_way = world.in_flight.iter().filter_map(|sent| match &sent.change {
        Change::Object(ObjectChange { result, .. }) => result.as_ref(),
        Change::Config(_) => None,
    });
    let stored = ORDINARY_OBJECTS.iter().filter_map(|object| world.server.live(*object));
    stored.chain(on_their_way).any(|object| Owner::former_of(object).is_some())
}
