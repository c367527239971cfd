//! All that one run consists of, apart from the passes that are under way.

use std::time::{Duration, Instant};

use super::{
    checks::Intentions,
    faults::Faults,
    operator::Operator,
    server::{Change, SLOTS, Server},
    tally::Tally,
    wish::Wish,
};

pub const REPOSITORIES: usize = 2;

pub struct World {
    pub random: fastrand::Rng,
    start: Instant,
    pub elapsed: Duration,
    pub faults: Faults,

    /// What the authors have asked for so far. The number of an edit is also the generation of a spec that it writes, and
    /// the name of a commit that it makes.
    pub edits: Vec<Edit>,
    pub repositories: [Repository; REPOSITORIES],
    /// How long a render of each config's folder takes.
    pub render_times: [Duration; SLOTS],
    pub server: Server,
    /// The writes that are on their way. A crash does not call them back.
    pub in_flight: Vec<InFlight>,
    /// A crash loses this.
    pub operator: Operator,
    /// One message may go through now.
    pub has_turn: bool,
    serial: u64,

    pub intentions: Intentions,
    pub tally: Tally,
    pub trace: Option<Vec<String>>,
}

pub struct Edit {
    pub at: Duration,
    pub wishes: [Wish; SLOTS],
}

#[derive(Default)]
pub struct Repository {
    pub head: usize,
    pub is_down: bool,
}

pub struct InFlight {
    pub number: u64,
    /// The config whose pass has sent it.
    pub slot: usize,
    pub change: Change,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            start: Instant::now(),
            elapsed: Duration::ZERO,
            faults: Faults::choose(&mut random),
            edits: vec![Edit { at: Duration::ZERO, wishes: Default::default() }],
            repositories: Default::default(),
            render_times: std::array::from_fn(|_| Duration::from_millis(if random.u8(..4) == 0 { 4000 } else { 20 })),
            server: Server::default(),
            in_flight: Vec::new(),
            operator: Operator::default(),
            has_turn: false,
            serial: 0,
            intentions: Intentions::default(),
            tally: Tally::default(),
            trace: None,
            random,
        }
    }

    pub fn now(&self) -> Instant {
        self.start + self.elapsed
    }

    pub fn advance_to(&mut self, time: Instant) {
        self.elapsed = self.elapsed.max(time - self.start);
        self.deliver_overdue_config_events();
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// Returns a number that is greater than every earlier one.
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn wishes(&self) -> &[Wish; SLOTS] {
        &self.edits[self.edits.len() - 1].wishes
    }

    /// Adds an edit, and returns its number.
    pub fn record_edit(&mut self, wishes: [Wish; SLOTS]) -> usize {
        self.edits.push(Edit { at: self.elapsed, wishes });
        self.edits.len() - 1
    }

    pub fn start_trace(&mut self) {
        self.trace = Some(vec![format!("{:?}, with renders of {:?}", self.faults, self.render_times)]);
    }

    pub fn say(&mut self, what: impl FnOnce(&Self) -> String) {
        if let Some(mut trace) = self.trace.take() {
            trace.push(format!("{:>9.3} {}", self.elapsed.as_secs_f64(), what(self)));
            self.trace = Some(trace);
        }
    }
}
