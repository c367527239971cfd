//! One run: who goes next, and when the operator crashes.

use std::{
    cell::RefCell,
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use desiredconfig_core::model::Owner;

use super::{
    checks::{self, Acting},
    server::NAMES,
    state::{State, Tally},
    users,
    world::{Cached, World},
};
use crate::reconcile::{Memory, reconcile};

/// A config's UID, and what the operator remembers of it.
type Kept = (Arc<str>, Memory<Cached>);
type Pass = Pin<Box<dyn Future<Output = (Kept, Option<Instant>)>>>;

#[derive(Default)]
struct Worker {
    pass: Option<Pass>,
    kept: Option<Kept>,
}

pub struct Run {
    pub state: Rc<RefCell<State>>,
    workers: Vec<Worker>,
    /// The writes of an operator that has crashed.
    late: Vec<super::server::Change>,
}

pub fn play(seed: u64, is_verbose: bool) -> Tally {
    let mut run = Run::new(seed, is_verbose);
    users::begin(&mut run.state.borrow_mut());
    if run.roll(..3) > 0 {
        run.settle();
    }
    run.state.borrow_mut().has_faults = true;
    if seed.is_multiple_of(4) {
        run.swap_and_swap_back();
    }
    for _ in 0..run.roll(1..5) {
        users::act(&mut run.state.borrow_mut());
        (0..run.roll(..25)).for_each(|_| run.stumble());
    }
    users::make_peace(&mut run.state.borrow_mut());
    (0..run.roll(..15)).for_each(|_| run.stumble());
    run.calm_down();
    checks::at_rest(&run.state.borrow());

    let writes = run.state.borrow().writes;
    if run.roll(..8) == 0 {
        run.crash();
        run.settle();
    }
    let state = run.state.borrow();
    assert_eq!(state.writes, writes, "not at rest: a restart writes");
    state.tally
}

impl Run {
    pub fn new(seed: u64, is_verbose: bool) -> Self {
        // For the jitter of retries.
        fastrand::seed(seed);
        let state = State::new(seed, is_verbose);
        let workers = state.slots.iter().map(|_| Worker::default()).collect();
        Self { state: Rc::new(state.into()), workers, late: Vec::new() }
    }

    /// Ends the faults, and lets all come to rest.
    pub fn calm_down(&mut self) {
        while !self.late.is_empty() {
            self.land_late();
        }
        self.state.borrow_mut().has_faults = false;
        self.settle();
    }

    pub fn roll(&self, range: impl std::ops::RangeBounds<usize>) -> usize {
        self.state.borrow_mut().random.usize(range)
    }

    /// The swap is undone while an object is stamped for its heir, or is about to be.
    fn swap_and_swap_back(&mut self) {
        users::swap(&mut self.state.borrow_mut());
        let is_midway = |state: &State| {
            let on_its_way = state.in_flight.iter().filter_map(|(_, change)| change.result.as_ref());
            state
                .objects
                .iter()
                .filter_map(|object| object.live())
                .chain(on_its_way)
                .any(|it| Owner::former_of(it).is_some())
        };
        for _ in 0..100 {
            self.stumble();
            if is_midway(&self.state.borrow()) && self.roll(..3) == 0 {
                self.state.borrow_mut().tally.swaps_undone_midway += 1;
                break;
            }
        }
        users::swap(&mut self.state.borrow_mut());
    }

    /// One step, which may be a fault.
    pub fn stumble(&mut self) {
        match self.roll(..40) {
            0 => self.crash(),
            1..=2 => self.land_late(),
            3..=5 => self.state.borrow_mut().elapsed += Duration::from_millis(400),
            _ => drop(self.step()),
        }
    }

    fn settle(&mut self) {
        assert!((0..2000).any(|_| !self.step()), "not at rest: it keeps working");
    }

    /// Lets one thing happen. Says whether there was any.
    fn step(&mut self) -> bool {
        let mut state = self.state.borrow_mut();
        let now = state.now();
        let is_due = |slot: usize| {
            let of = &state.slots[slot];
            self.workers[slot].pass.is_some() || of.is_woken || of.timer.is_some_and(|at| at <= now)
        };
        let due: Vec<_> = (0..self.workers.len()).filter(|slot| is_due(*slot)).collect();
        let lagging: Vec<_> = (0..NAMES.len()).filter(|object| state.objects[*object].lags()).collect();
        if let Some(object) = state.random.choice(lagging).filter(|_| due.is_empty() || state.one_in(5)) {
            state.objects[object].cached += 1;
            state.wake_watchers(object);
        } else if let Some(slot) = state.random.choice(due) {
            drop(state);
            self.work(slot);
        } else if let Some(at) = state.slots.iter().filter_map(|slot| slot.timer).min() {
            state.elapsed = at - state.start;
        } else {
            return false;
        }
        true
    }

    /// Takes the config's pass one request further.
    fn work(&mut self, slot: usize) {
        let Some(mut pass) = self.workers[slot].pass.take().or_else(|| self.begin(slot)) else { return };
        self.state.borrow_mut().has_turn = true;
        match pass.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => self.workers[slot].pass = Some(pass),
            Poll::Ready((kept, again)) => {
                (self.workers[slot].kept, self.state.borrow_mut().slots[slot].timer) = (Some(kept), again)
            }
        }
    }

    fn begin(&mut self, slot: usize) -> Option<Pass> {
        let mut borrowed = self.state.borrow_mut();
        borrowed.say(|| format!("config {slot} begins a pass"));
        let of = &mut borrowed.slots[slot];
        (of.is_woken, of.timer) = (false, None);
        let (config, content, wish, edited_at) =
            (of.config.clone()?, of.content.clone()?, of.wish.clone(), of.edited_at);
        let kept = self.workers[slot].kept.take().filter(|(uid, _)| *uid == config.owner.uid);
        let (uid, mut memory) = kept.unwrap_or_else(|| (config.owner.uid.clone(), Memory::default()));
        let state = self.state.clone();
        Some(Box::pin(async move {
            let mut world = World { state, slot, acting: Acting { config: &config, wish: &wish, edited_at }, content };
            let again = reconcile(&mut world, &config, &mut memory).await.again;
            ((uid, memory), again)
        }))
    }

    /// The next operator starts as the real one does: with a fresh cache, and with each inventory for a listing.
    fn crash(&mut self) {
        self.workers.fill_with(Worker::default);
        let state = &mut *self.state.borrow_mut();
        state.say(|| "the operator crashes".to_owned());
        state.tally.crashes += 1;
        // A create has no version to hold it back, so one that is delayed past its removal is beyond any plan.
        self.late
            .extend(state.in_flight.drain(..).map(|(_, change)| change).filter(|it| it.expected_version.is_some()));
        state.objects.iter_mut().for_each(|object| object.catch_up());
        let now = state.now();
        for slot in &mut state.slots {
            let Some((config, status)) = slot.config.as_ref().and_then(|it| Some((it, it.status.as_ref()?))) else {
                continue;
            };
            slot.listed = NAMES.map(|name| status.resources.iter().any(|entry| entry.name == name));
            slot.unread_since = (status.observed_generation != config.generation).then_some(now);
        }
        state.wake_all();
    }

    fn land_late(&mut self) {
        if let Some(change) = self.late.pop() {
            let mut state = self.state.borrow_mut();
            state.tally.late_writes += usize::from(state.land(change));
        }
    }
}
