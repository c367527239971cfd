//! One config needs an approval for each release, and perhaps a window. People approve some releases, also with ids that
//! are out of date, and edit its objects meanwhile.

use std::time::Duration;

use super::{
    super::{
        run::Run,
        seeds::Scenario,
        server::{CONFIG_MAP, STORE, WORKLOAD, value_of},
        tally::Seen::{self, *},
        users,
        wish::{Manifest, Settings},
    },
    ORDINARY_OBJECTS, finish, pick, status,
};
use crate::api::{PendingReason, READY, RECONCILING, STALLED};

/// In this time a window opens.
const PAST_A_WINDOW: Duration = Duration::from_secs(200);

#[test]
fn nothing_unapproved_is_ever_written_and_the_approved_release_stays_guarded() {
    let must_see = &[Approval, CorrectionWhileWaiting, Crash, Delete, LateWrite, LostStatus, Refusal, StaleApproval];
    Scenario { play, runs: 120, must_see }.check();
}

fn play(run: &mut Run) {
    let repository = run.one_in(2).then_some(0);
    let settings = Settings { repository, needs_approval: true, has_window: run.one_in(3), ..Settings::default() };
    if run.one_in(2) {
        release(run, Settings { repository, ..Settings::default() }, 1);
        run.settle();
    }
    release(run, settings, 2);
    for _ in 0..run.roll(2..9) {
        run.stumble(70);
        act(run, settings);
    }
    run.stumble(40);

    release(run, settings, 5);
    let id = approve_at_rest(run);
    release(run, settings, 6);
    stays_guarded(run, 5);
    approve_at_rest(run);

    // The same content has come back, and its old approval is put in place again.
    release(run, settings, 5);
    run.stumble(30);
    users::approve(&mut run.world(), 0, &id);
    stays_guarded(run, 6);
    approve_at_rest(run);
    finish(run);
}

/// Every manifest has the release's number as its value, and only every other release has the custom resource.
fn release(run: &Run, settings: Settings, number: u8) {
    users::edit(&mut run.world(), 0, |wish| {
        wish.settings = settings;
        wish.manifests[CONFIG_MAP] = Some(Manifest::of(number));
        wish.manifests[WORKLOAD] = Some(Manifest::of(number));
        wish.manifests[STORE] = (number % 2 == 1).then_some(Manifest::of(number));
    });
}

fn act(run: &mut Run, settings: Settings) {
    let object = pick(&mut run.world(), &ORDINARY_OBJECTS);
    let pending = status(run, 0).pending.as_ref().map(|pending| pending.id.clone());
    let shown: Vec<_> = run.world().intentions.approvals.shown.keys().cloned().collect();
    match (run.roll(..12), pending) {
        (0..=3, Some(id)) => users::approve(&mut run.world(), 0, &id),
        (4, pending) if !shown.is_empty() => {
            let id = &shown[run.roll(..shown.len())];
            if pending.as_ref() != Some(id) {
                run.world().tally.note(Seen::StaleApproval);
            }
            users::approve(&mut run.world(), 0, id);
        }
        (5, _) => users::edit_object(&mut run.world(), CONFIG_MAP),
        (6, _) => users::delete_object(&mut run.world(), object),
        (7, _) => users::erase_status(&mut run.world(), 0),
        (8, _) => users::delete_snapshots(&mut run.world(), 0),
        (9, _) => run.wait(Duration::from_secs(50)),
        _ => release(run, settings, run.roll(1..=4) as u8),
    }
}

/// Approves the change that waits once the faults have ended, and returns its id.
fn approve_at_rest(run: &mut Run) -> String {
    run.wait(PAST_A_WINDOW);
    let id = status(run, 0).pending.as_ref().expect("nothing is pending").id.clone();
    users::approve(&mut run.world(), 0, &id);
    run.stumble(60);
    run.wait(PAST_A_WINDOW);
    let status = status(run, 0);
    assert!(status.holds(READY), "the approved change is not applied");
    assert_eq!(status.history[0].approved_by.as_deref(), Some("ada"));
    id
}

fn stays_guarded(run: &mut Run, number: u8) {
    run.stumble(60);
    run.wait(PAST_A_WINDOW);
    let id = status(run, 0).pending.as_ref().expect("nothing is pending").id.clone();
    if run.one_in(2) {
        run.crash();
    }
    users::edit_object(&mut run.world(), CONFIG_MAP);
    run.stumble(30);
    run.wait(PAST_A_WINDOW);
    assert_eq!(run.world().server.live(CONFIG_MAP).map(value_of), Some(number), "the approved release is not guarded");
    let status = status(run, 0);
    let pending = status.pending.as_ref().map(|pending| (&pending.id, pending.reason));
    assert_eq!(pending, Some((&id, PendingReason::AwaitingApproval)), "the id has changed");
    assert!([READY, RECONCILING, STALLED].iter().all(|type_| !status.holds(type_)), "it does not just wait");
    run.world().tally.note(Seen::CorrectionWhileWaiting);
}
