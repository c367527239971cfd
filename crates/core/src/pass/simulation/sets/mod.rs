//! A set's own passes, while commits arrive, clusters join and go down, and the operator crashes.
//!
//! The set's configs are modelled as another replica would run them: all that the set learns of them is what they have
//! stored. So this scenario has a [`world`] and [`ports`] of its own, and the [`checks`] watch each write to a config.

mod checks;
mod ports;
mod world;

use std::{cell::RefCell, time::Duration};

use futures::FutureExt;

use self::{
    ports::{Model, Unfiltered},
    world::{SOAK, World},
};
use crate::{
    api::{READY, StagePhase},
    pass::{Memory, reconcile},
};

struct Run {
    model: Model,
    memory: Memory<Unfiltered>,
    requeue_at: Option<Duration>,
    halts: usize,
}

impl Run {
    /// Makes a pass if the set has seen a change or has asked for one. Returns whether it did.
    fn pass_if_due(&mut self) -> bool {
        let mut world = self.model.0.borrow_mut();
        if !std::mem::take(&mut world.has_news) && self.requeue_at.is_none_or(|at| at > world.elapsed) {
            return false;
        }
        let (set, start) = (world.set.clone(), world.start);
        drop(world);
        let result = reconcile(&self.model, &set, &mut self.memory).now_or_never().unwrap();
        self.requeue_at = result.requeue_at.map(|at| at - start);
        let mut world = self.model.0.borrow_mut();
        self.halts += usize::from(world.status().stages.iter().any(|stage| stage.phase == StagePhase::Halted));
        if std::mem::take(&mut world.has_crashed) {
            (self.memory, world.has_news) = (Memory::default(), true);
        }
        true
    }

    fn go_on_for(&mut self, time: Duration) {
        let end = self.model.0.borrow().elapsed + time;
        while self.model.0.borrow().elapsed < end {
            assert!((0..50).any(|_| !self.pass_if_due()), "the passes never end");
            self.model.0.borrow_mut().tick();
        }
    }
}

/// Returns how often the rollout was found halted.
fn play(seed: u64) -> usize {
    let model = Model(RefCell::new(World::new(seed)));
    let mut run = Run { model, memory: Memory::default(), requeue_at: None, halts: 0 };
    run.go_on_for(SOAK * 5);
    run.model.0.borrow_mut().has_faults = true;
    for _ in 0..12 {
        let pause = run.model.0.borrow_mut().act();
        run.go_on_for(pause);
    }

    run.model.0.borrow_mut().mend_everything();
    run.go_on_for(Duration::from_secs(300));
    let mut world = run.model.0.borrow_mut();
    assert!(world.status().holds(READY), "it does not become Ready: {:#?}", world.status());
    checks::at_rest(&world);
    let writes = world.writes;
    (run.memory, world.has_news) = (Memory::default(), true);
    drop(world);
    run.go_on_for(SOAK);
    assert_eq!(run.model.0.borrow().writes, writes, "a restart writes");
    run.halts
}

#[test]
fn a_commit_reaches_a_stage_only_after_the_one_before_has_soaked_with_it() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = setting("DESIREDCONFIG_TEST_SEED") {
        play(seed);
        return;
    }
    let runs = 30 * setting("DESIREDCONFIG_TEST_SCALE").unwrap_or(1);
    let halts = |seed| {
        std::panic::catch_unwind(|| play(seed)).unwrap_or_else(|_| panic!("DESIREDCONFIG_TEST_SEED={seed} fails"))
    };
    assert!((0..runs).filter(|seed| halts(*seed) > 0).count() as u64 * 10 >= runs, "too few runs met a halt");
}
