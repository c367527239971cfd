//! One config that goes through releases, each with a hook before and after, and is rolled back and resumed.
//!
//! The first object and the hook both hold the number of their release, so the objects' histories tell what ran when.

use std::sync::Arc;

use desiredconfig_core::{
    api::{READY, RevisionOutcome, Status, names},
    model::live::{annotation, uid},
};
use serde_json::{Value, json};

use super::{
    run::Run,
    server::Object,
    state::{State, Tally},
    users,
};

pub fn play(seed: u64, is_verbose: bool) -> Tally {
    let mut run = Run::new(seed, is_verbose);
    let policy = if run.roll(..2) == 0 { "hook-succeeded" } else { "before-hook-creation" };
    let releases = run.roll(1..5) as u8;
    for release in 1..=releases {
        run.state.borrow_mut().has_faults = true;
        let objects = [Some((release, 0)), None, Some((release, 0))];
        users::edit(&mut run.state.borrow_mut(), 0, |wish| (wish.objects, wish.hook) = (objects, Some(policy)));
        stumble(&mut run);
    }
    let last_ready = |status: &Status| {
        status.history.iter().skip(1).find(|it| it.outcome == RevisionOutcome::Ready && it.kept.is_some()).cloned()
    };
    run.calm_down();
    let earlier = last_ready(&status(&run.state.borrow()));
    if let Some(earlier) = earlier {
        request(&mut run, Some(earlier.revision));
        let mut state = run.state.borrow_mut();
        let enforced = state.objects[0].live().map(release_of).unwrap();
        assert!(enforced < releases && runs(&state.objects[2]).contains(&(enforced, false)), "not rolled back");
        state.tally.rollbacks += 1;
        drop(state);
        request(&mut run, None);
    }
    let mut state = run.state.borrow_mut();
    let ran = runs(&state.objects[2]);
    assert!(status(&state).holds(READY) && state.objects[0].live().map(release_of) == Some(releases), "not at rest");
    assert!(ran.ends_with(&[(releases, true), (releases, false)]), "a hook was skipped: {ran:?}");
    assert!(ran.iter().enumerate().all(|(at, one)| !ran[..at].contains(one)), "a hook ran twice: {ran:?}");
    assert_eq!(state.objects[2].live().is_none(), policy == "hook-succeeded", "the delete policy was not followed");
    state.tally.hooks += ran.len();
    state.tally
}

/// After each step, no release is out before its pre hook, and no post hook before its release.
fn stumble(run: &mut Run) {
    for _ in 0..run.roll(..90) {
        run.stumble();
        let state = run.state.borrow();
        let (ran, out) = (runs(&state.objects[2]), state.objects[0].history.iter().flatten().map(|it| release_of(it)));
        assert!(out.clone().all(|release| ran.contains(&(release, true))), "written before its pre hook: {ran:?}");
        assert!(
            ran.iter().all(|(release, is_pre)| *is_pre || out.clone().any(|it| it == *release)),
            "too early: {ran:?}"
        );
    }
}

fn request(run: &mut Run, to: Option<u32>) {
    {
        let mut state = run.state.borrow_mut();
        let from = status(&state).history[0].revision;
        Arc::make_mut(state.slots[0].config.as_mut().unwrap()).rollback_request =
            Some(json!({"from": from, "to": to}).to_string());
        state.has_faults = true;
        state.wake_all();
    }
    stumble(run);
    run.calm_down();
}

fn status(state: &State) -> Arc<Status> {
    state.slots[0].config.as_ref().unwrap().status.clone().unwrap()
}

fn release_of(object: &Value) -> u8 {
    object["data"]["key"].as_str().unwrap().parse().unwrap()
}

/// Each time that the hook was created: its release, and whether that was before the release.
fn runs(hook: &Object) -> Vec<(u8, bool)> {
    let mut versions: Vec<_> = hook.history.iter().flatten().collect();
    versions.dedup_by(|one, other| uid(one) == uid(other));
    versions.iter().map(|it| (release_of(it), annotation(it, names::HOOK_RUN).unwrap().contains("pre"))).collect()
}
