//! A config that follows a repository gets a commit that it can't use, and must go on guarding the last good content.

use super::{
    super::{
        run::Run,
        seeds::Scenario,
        server::{CONFIG_MAP, WORKLOAD, value_of},
        tally::Seen::*,
        users,
        wish::{Flaw, Manifest},
    },
    PAST_THE_DEADLINE, finish, pick, status,
};
use crate::api::STALLED;

const GUARDED: [usize; 2] = [CONFIG_MAP, WORKLOAD];

#[test]
fn refused_content_never_ends_the_guarding_of_the_last_good_content() {
    Scenario { play, runs: 100, must_see: &[Crash, FailedRender, Refusal] }.check();
}

fn play(run: &mut Run) {
    let last_good = run.roll(1..=2) as u8;
    for value in 1..=last_good {
        users::edit(&mut run.world(), 0, |wish| {
            wish.settings.repository = Some(0);
            GUARDED.into_iter().for_each(|object| wish.manifests[object] = Some(Manifest::of(value)));
        });
        run.stumble(40);
    }
    run.settle();

    for _ in 0..run.roll(1..=2) {
        let flaw = pick(&mut run.world(), &Flaw::ALL);
        let drops_workload = run.one_in(2);
        users::edit(&mut run.world(), 0, |wish| {
            wish.flaw = Some(flaw);
            wish.manifests[WORKLOAD] = (!drops_workload).then_some(Manifest::of(last_good));
        });
        run.stumble(60);
        run.wait(PAST_THE_DEADLINE);
        assert!(status(run, 0).holds(STALLED), "a commit that can't be used does not stall the config");
        disturb(run);
        let values = GUARDED.map(|object| run.world().server.live(object).map(value_of));
        assert!(values == [Some(last_good); 2], "the last good content is not guarded: the objects have {values:?}");
        users::set_repository_down(&mut run.world(), 0, false);
    }
    finish(run);
}

fn disturb(run: &mut Run) {
    if run.one_in(4) {
        users::delete_snapshots(&mut run.world(), 0);
        run.settle();
    }
    let is_down = run.one_in(3);
    users::set_repository_down(&mut run.world(), 0, is_down);
    if run.one_in(2) {
        run.crash();
    }
    let object = pick(&mut run.world(), &GUARDED);
    if run.one_in(2) {
        users::edit_object(&mut run.world(), object);
    } else {
        users::delete_object(&mut run.world(), object);
    }
    run.stumble(40);
    run.settle();
}
