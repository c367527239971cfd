//! One config goes through releases that have hooks. It is rolled back and resumed, loses its status, and is renamed.

use super::{
    super::{
        checks::{self, HookRun},
        run::Run,
        seeds::Scenario,
        server::{CONFIG_MAP, JOB, STORE, WORKLOAD, value_of},
        tally::Seen::{self, *},
        users,
        wish::{Hook, Manifest, Wish},
    },
    finish, status,
};
use crate::api::{HookEvent, RevisionOutcome};

#[test]
fn no_hook_is_skipped_runs_twice_or_runs_early_and_no_rollback_is_lost() {
    let must_see = &[Crash, HookRun, LostStatus, Refusal, Rename, RequestedRollback, Terminating];
    Scenario { play, runs: 200, must_see }.check();
}

struct Story {
    slot: usize,
    release: u8,
    hook_object: usize,
    hook: Hook,
    repository: Option<usize>,
}

fn play(run: &mut Run) {
    let mut story = Story {
        slot: 0,
        release: 0,
        hook_object: if run.one_in(4) { STORE } else { JOB },
        hook: Hook {
            also_runs_after: run.one_in(2),
            is_deleted_on_success: run.one_in(2),
            also_runs_on_rollback_and_deletion: run.one_in(2),
        },
        repository: run.one_in(2).then_some(0),
    };
    for _ in 0..run.roll(1..5) {
        if story.release > 0 && run.one_in(3) {
            story.start_numbers_again(run);
        }
        story.release += 1;
        users::edit(&mut run.world(), story.slot, |wish| *wish = story.wish());
        run.stumble(120);
    }
    run.settle();
    story.roll_back_and_resume(run);
    finish(run);
    story.check_runs(run);
}

impl Story {
    fn wish(&self) -> Wish {
        let mut wish = Wish::default();
        wish.settings.repository = self.repository;
        wish.manifests[CONFIG_MAP] = Some(Manifest::of(self.release));
        wish.manifests[WORKLOAD] = Some(Manifest::of(self.release));
        wish.manifests[self.hook_object] = Some(Manifest { hook: Some(self.hook), ..Manifest::of(self.release) });
        wish
    }

    /// The config is at rest first, since nothing else would record which hooks are still due.
    fn start_numbers_again(&mut self, run: &mut Run) {
        run.settle();
        if run.one_in(2) {
            users::erase_status(&mut run.world(), self.slot);
            run.crash();
        } else {
            run.world().tally.note(Seen::Rename);
            users::delete_config(&mut run.world(), self.slot);
            self.slot += 1;
            users::edit(&mut run.world(), self.slot, |wish| *wish = self.wish());
        }
        if run.one_in(2) {
            run.stumble(40);
            run.settle();
        }
    }

    fn roll_back_and_resume(&self, run: &mut Run) {
        let history = status(run, self.slot).history.clone();
        let earlier = history.iter().skip(1).find(|it| it.outcome == RevisionOutcome::Ready && it.kept.is_some());
        let Some(earlier) = earlier else { return };
        let runs_before = checks::hook_runs(&run.world(), self.hook_object).len();
        for to in [Some(earlier.revision), None] {
            users::request_rollback(&mut run.world(), self.slot, to);
            run.stumble(90);
            run.settle();
            let enforced = run.world().server.live(CONFIG_MAP).map(value_of).unwrap();
            assert!((enforced < self.release) == to.is_some(), "release {enforced} is out after a request for {to:?}");
        }
        let mut world = run.world();
        let runs = checks::hook_runs(&world, self.hook_object).len();
        assert!(runs == runs_before, "a rollback ran the hook of an install or an upgrade");
        let rollback_runs = checks::count_hook_runs(&world, self.hook_object, HookEvent::PreRollback);
        let expected = usize::from(self.hook.also_runs_on_rollback_and_deletion);
        assert!(rollback_runs == expected, "the rollback hook ran {rollback_runs} times");
        world.tally.note(Seen::RequestedRollback);
    }

    fn check_runs(&self, run: &Run) {
        let mut world = run.world();
        checks::assert_hooks_in_order(&world, self.hook_object);
        let delete_runs = checks::count_hook_runs(&world, self.hook_object, HookEvent::PreDelete);
        assert!(delete_runs == 0, "a rename ran the delete hook, although the workload stayed");
        let runs = checks::hook_runs(&world, self.hook_object);
        let is_last = |run: &HookRun| run.release == self.release && run.is_pre != self.hook.also_runs_after;
        assert!(runs.last().is_some_and(is_last), "a hook was skipped: {runs:?}");
        // A refusal to clean up after a hook holds nothing up.
        let is_gone = world.server.live(self.hook_object).is_none();
        let is_as_asked = is_gone == self.hook.is_deleted_on_success || (!is_gone && world.tally.has(Seen::Refusal));
        assert!(is_as_asked, "the hook's delete policy was not followed");
        world.tally.note(Seen::HookRun);
    }
}
