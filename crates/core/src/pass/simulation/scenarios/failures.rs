//! A config that has been Ready gets a release whose workload never becomes ready, or whose hook fails.

use super::{
    super::{
        checks,
        run::Run,
        seeds::Scenario,
        server::{CONFIG_MAP, JOB, STORE, WORKLOAD, value_of},
        tally::Seen::*,
        users,
        wish::{BROKEN, Hook, Manifest, Wish},
    },
    PAST_THE_DEADLINE, finish, status,
};
use crate::{
    api::{RevisionOutcome, STALLED},
    model::Stall,
};

#[test]
fn a_failed_release_stalls_or_goes_back_to_the_last_one_that_was_ready() {
    Scenario { play, runs: 100, must_see: &[AutomaticRollback, Crash, DeadlineExceeded, Delete, Refusal] }.check();
}

fn release(wish: &mut Wish, number: u8) {
    let hook = Hook { also_runs_after: false, also_runs_on_rollback_and_deletion: false, is_deleted_on_success: false };
    wish.manifests = Default::default();
    wish.manifests[CONFIG_MAP] = Some(Manifest::of(number));
    wish.manifests[WORKLOAD] = Some(Manifest::of(number));
    wish.manifests[JOB] = Some(Manifest { hook: Some(hook), ..Manifest::of(number) });
}

fn play(run: &mut Run) {
    let rolls_back = !run.one_in(3);
    let repository = run.one_in(2).then_some(0);
    let last_good = run.roll(1..=2) as u8;
    for number in 1..=last_good {
        users::edit(&mut run.world(), 0, |wish| {
            wish.settings.rolls_back = rolls_back;
            wish.settings.repository = repository;
            release(wish, number);
        });
        run.settle();
    }
    // A snapshot that has gone is stored again, so the rollback still finds it.
    if run.one_in(4) {
        users::delete_snapshots(&mut run.world(), 0);
        run.settle();
    }

    let broken_object = if run.one_in(3) { JOB } else { WORKLOAD };
    users::edit(&mut run.world(), 0, |wish| {
        release(wish, last_good + 1);
        wish.manifests[STORE] = Some(Manifest::of(last_good + 1));
        wish.manifests[broken_object].as_mut().unwrap().value = BROKEN;
    });
    run.stumble(200);
    run.settle();
    run.wait(PAST_THE_DEADLINE);

    let status = status(run, 0);
    let expected = match broken_object {
        _ if rolls_back => Stall::RolledBack,
        JOB => Stall::ObjectFailed,
        _ => Stall::ProgressDeadlineExceeded,
    };
    let reason = &status.condition(STALLED).unwrap().reason;
    assert!(status.holds(STALLED) && *reason == expected.reason(), "the reason is {reason}, and not {expected:?}");
    assert!(status.history[0].outcome == RevisionOutcome::Failed, "the revision is not recorded as Failed");
    if rolls_back || broken_object == JOB {
        let values = [CONFIG_MAP, WORKLOAD, STORE].map(|object| run.world().server.live(object).map(value_of));
        assert!(values == [Some(last_good), Some(last_good), None], "release {last_good} is not out, but {values:?}");
    }
    checks::assert_quiet(run);

    users::edit(&mut run.world(), 0, |wish| release(wish, last_good + 2));
    run.stumble(60);
    finish(run);
}
