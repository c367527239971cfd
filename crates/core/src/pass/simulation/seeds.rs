//! Plays a scenario with many seeds, and explains a failure.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{
    run::Run,
    tally::{Seen, Tally},
};

/// How many failing seeds are collected before the scenario is given up.
const FAILURES_SHOWN: usize = 10;

pub struct Scenario {
    pub play: fn(&mut Run),
    pub runs: u64,
    /// Each of these must happen in at least one run of a hundred.
    pub must_see: &'static [Seen],
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

impl Scenario {
    pub fn check(&self) {
        if let Some(seed) = setting("DESIREDCONFIG_TEST_SEED") {
            let Traced { steps, failure } = self.trace(seed);
            println!("{}", steps.join("\n"));
            return assert_eq!(failure, None, "seed {seed}");
        }
        let runs = self.runs * setting("DESIREDCONFIG_TEST_SCALE").unwrap_or(1);
        let mut tally = Tally::default();
        let failure_of = |seed| {
            let mut run = Run::new(seed);
            let failure = self.failure(&mut run);
            tally.add_run(&run.world().tally);
            failure.map(|message| (seed, message))
        };
        let failures: Vec<_> = (0..runs).filter_map(failure_of).take(FAILURES_SHOWN).collect();
        if let Some((first, _)) = failures.first() {
            println!("The steps of seed {first}:\n{}", self.trace(*first).steps.join("\n"));
            let lines: Vec<_> = failures.iter().map(|(seed, message)| format!("seed {seed}: {message}")).collect();
            panic!("DESIREDCONFIG_TEST_SEED plays one of these again:\n{}", lines.join("\n"));
        }
        println!("{runs} runs: {tally:?}");
        for seen in self.must_see {
            assert!(tally.count(*seen) * 100 >= runs, "too few of {runs} runs met {seen:?}: {tally:?}");
        }
        for seed in 0..3 {
            assert!(self.trace(seed).steps == self.trace(seed).steps, "seed {seed} does not repeat itself");
        }
    }

    fn failure(&self, run: &mut Run) -> Option<String> {
        let panic = catch_unwind(AssertUnwindSafe(|| (self.play)(run))).err()?;
        let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Some(text.unwrap_or("a panic").to_owned())
    }

    fn trace(&self, seed: u64) -> Traced {
        let mut run = Run::new(seed);
        run.world().start_trace();
        let failure = self.failure(&mut run);
        let steps = run.world().trace.take().unwrap_or_default();
        Traced { steps, failure }
    }
}

struct Traced {
    steps: Vec<String>,
    failure: Option<String>,
}
