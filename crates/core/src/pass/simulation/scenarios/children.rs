//! A parent lists configs, which follow its repository or another. Commits move objects between those children, add
//! children, drop them and rename them.

use super::{
    super::{
        run::Run,
        seeds::Scenario,
        server::{SLOTS, child},
        tally::Seen::{self, *},
        users,
        wish::{Flaw, Manifest},
        world::{REPOSITORIES, World},
    },
    ORDINARY_OBJECTS, PAST_THE_DEADLINE, finish, pick,
};

const PARENT: usize = 0;
const CHILDREN: [usize; 3] = [1, 2, 3];

#[test]
fn an_object_that_moves_between_the_children_of_one_parent_is_never_deleted() {
    let must_see = &[ChildDeleted, Crash, Delete, FailedRender, Handover, Refusal, Rename];
    Scenario { play, runs: 250, must_see }.check();
}

fn play(run: &mut Run) {
    begin(&mut run.world());
    run.settle();
    for _ in 0..run.roll(1..4) {
        act(&mut run.world());
        run.stumble(120);
        if run.one_in(4) {
            run.wait(PAST_THE_DEADLINE);
        }
    }
    finish(run);
}

fn begin(world: &mut World) {
    let mut wishes = *world.wishes();
    wishes[PARENT].settings.repository = Some(0);
    for slot in CHILDREN {
        wishes[slot].settings.parent = Some(PARENT);
        wishes[slot].settings.repository = Some(usize::from(world.one_in(3)));
    }
    for object in ORDINARY_OBJECTS {
        let slot = pick(world, &CHILDREN[..2]);
        wishes[slot].manifests[object] = Some(Manifest::of(1));
        wishes[PARENT].manifests[child(slot)] = Some(Manifest::default());
    }
    users::edit_together(world, &Vec::from_iter(0..SLOTS), |all| *all = wishes);
}

fn act(world: &mut World) {
    let (slot, other) = (pick(world, &CHILDREN), pick(world, &CHILDREN));
    let object = pick(world, &ORDINARY_OBJECTS);
    // What goes wrong is most telling in the config that is to get an object.
    match world.random.u8(..8) {
        0 => {
            let flaw = pick(world, &Flaw::ALL);
            users::edit(world, slot, |wish| wish.flaw = Some(flaw));
        }
        1 => users::edit(world, PARENT, |wish| wish.flaw = wish.flaw.xor(Some(Flaw::Typo))),
        2 => {
            let repository = world.random.usize(..REPOSITORIES);
            users::set_repository_down(world, repository, !world.repositories[repository].is_down);
        }
        3 if world.server.configs[slot].is_none() => users::refuse_writes_to(world, Some(child(slot))),
        _ => {}
    }
    match world.random.u8(..6) {
        0..=1 if slot != other => rename(world, other, slot),
        2 => users::edit(world, slot, |wish| wish.manifests[object] = None),
        3 => users::edit_together(world, &[PARENT, slot], |wishes| {
            wishes[PARENT].manifests[child(slot)] = None;
            wishes[slot].manifests = Default::default();
        }),
        _ => {
            users::edit(world, PARENT, |wish| wish.manifests[child(slot)] = Some(Manifest::default()));
            users::move_object(world, object, slot, Manifest::of(2));
        }
    }
}

/// One child takes the place of another, and all its objects. The former child's folder is gone.
pub fn rename(world: &mut World, from: usize, to: usize) {
    world.tally.note(Seen::Rename);
    users::edit_together(world, &[PARENT, from, to], |wishes| {
        wishes[PARENT].manifests[child(from)] = None;
        wishes[PARENT].manifests[child(to)] = Some(Manifest::default());
        for object in ORDINARY_OBJECTS {
            wishes[to].manifests[object] = wishes[from].manifests[object].take().or(wishes[to].manifests[object]);
        }
        wishes[from].flaw = Some(Flaw::Typo);
    });
}
