//! One run: who goes next, and when the operator crashes.

use std::{
    cell::{RefCell, RefMut},
    ops::{Range, RangeBounds},
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use super::{
    operator::{ModelWatch, SourceWorker},
    ports::ModelPorts,
    server::{Change, OBJECTS, ObjectChange, SLOTS},
    tally::Seen,
    world::World,
};
use crate::pass::{Memory, reconcile};

/// More steps than this without a rest mean that something goes round in circles.
const STEP_LIMIT: usize = 5000;

/// What lasts from one pass over a config to the next.
struct ConfigState {
    uid: Arc<str>,
    memory: Memory<ModelWatch>,
}

type RunningPass = Pin<Box<dyn Future<Output = ConfigState>>>;

pub struct Run {
    world: Rc<RefCell<World>>,
    passes: [Option<RunningPass>; SLOTS],
    states: [Option<ConfigState>; SLOTS],
    /// The writes of an operator that has crashed.
    late_writes: Vec<Change>,
}

#[derive(Clone, Copy)]
enum Step {
    /// Takes a config's pass one message further.
    Pass(usize),
    SourceWorker(usize),
    ConfigWatch,
    ObjectWatch(usize),
    Controller(usize),
}

impl Run {
    pub fn new(seed: u64) -> Self {
        // The jitter of retries comes from the thread's generator.
        fastrand::seed(seed);
        let world = Rc::new(World::new(seed).into());
        Self { world, passes: Default::default(), states: Default::default(), late_writes: Vec::new() }
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    pub fn roll(&self, range: impl RangeBounds<usize>) -> usize {
        self.world().random.usize(range)
    }

    pub fn one_in(&self, count: u32) -> bool {
        self.world().one_in(count)
    }

    /// Turns the faults on, and takes a random number of steps below this one.
    pub fn stumble(&mut self, steps: usize) {
        (0..self.roll(..steps)).for_each(|_| self.stumble_once());
    }

    /// Takes one step, which may be a fault.
    pub fn stumble_once(&mut self) {
        self.world().faults.are_active = true;
        let (crashes, breaks_config_watch) = {
            let faults = &self.world().faults;
            (faults.crashes, faults.breaks_config_watch)
        };
        match self.roll(..50) {
            0 if crashes => self.crash(),
            1..=2 => self.land_late_write(),
            3..=5 => self.skip(Duration::from_millis(400)),
            6 if breaks_config_watch => self.world().break_config_watch(),
            7..=8 => self.world().mend_config_watch(),
            _ => drop(self.step(None)),
        }
    }

    /// Ends the faults, and goes on until nothing is left to do.
    pub fn settle(&mut self) {
        self.go_on_without_faults(None);
    }

    /// Ends the faults, and lets this much time pass. This is for a state in which a config keeps retrying.
    pub fn wait(&mut self, duration: Duration) {
        let end = self.world().now() + duration;
        self.go_on_without_faults(Some(end));
        self.world().advance_to(end);
    }

    pub fn is_in_pass(&self) -> bool {
        self.passes.iter().any(Option::is_some)
    }

    /// Takes each pass that is under way one message further, and begins no other.
    pub fn continue_passes(&mut self) {
        self.skip(Duration::from_millis(1));
        for slot in 0..SLOTS {
            if self.passes[slot].is_some() {
                self.continue_pass(slot);
            }
        }
    }

    pub fn crash(&mut self) {
        self.cut_off(0..SLOTS);
        self.world().restart_operator();
    }

    /// Kills the replica that runs these configs, while the other goes on.
    pub fn kill_replica(&mut self, slots: Range<usize>) {
        self.cut_off(slots.clone());
        self.world().replace_replica(slots);
    }

    fn cut_off(&mut self, slots: Range<usize>) {
        self.passes[slots.clone()].fill_with(|| None);
        self.states[slots.clone()].fill_with(|| None);
        let world = &mut *self.world.borrow_mut();
        // A create has no version to hold it back, so one that is delayed past its removal is beyond any plan.
        let is_create = |change: &Change| matches!(change, Change::Object(ObjectChange { expected_version: None, .. }));
        let sent = world.in_flight.extract_if(.., |sent| slots.contains(&sent.slot));
        self.late_writes.extend(sent.map(|sent| sent.change).filter(|change| !is_create(change)));
    }

    fn go_on_without_faults(&mut self, end: Option<Instant>) {
        while !self.late_writes.is_empty() {
            self.land_late_write();
        }
        self.world().say(|_| "there are no faults from here on".to_owned());
        self.world().faults.are_active = false;
        self.world().mend_config_watch();
        assert!((0..STEP_LIMIT).any(|_| !self.step(end)), "not at rest: it keeps working");
    }

    fn land_late_write(&mut self) {
        let Some(change) = self.late_writes.pop() else { return };
        let mut world = self.world();
        world.say(|_| "a write from before a crash arrives".to_owned());
        if world.land(change) {
            world.tally.note(Seen::LateWrite);
        }
    }

    fn skip(&self, duration: Duration) {
        let mut world = self.world();
        let time = world.now() + duration;
        world.advance_to(time);
    }

    /// Lets one thing happen, or waits for the next timer before `end`. Returns whether there was either.
    fn step(&mut self, end: Option<Instant>) -> bool {
        // No two steps have the same time, so the checks can tell their order by it.
        self.skip(Duration::from_millis(1));
        match self.choose_step() {
            Some(Step::Pass(slot)) => self.continue_pass(slot),
            Some(Step::SourceWorker(slot)) => self.world().run_worker(slot),
            Some(Step::ConfigWatch) => self.world().deliver_config_event(),
            Some(Step::ObjectWatch(object)) => self.world().cache_next_version(object),
            Some(Step::Controller(object)) => self.world().run_controller(object),
            None => {
                let mut world = self.world();
                let known = world.operator.configs.iter();
                let timers =
                    known.flat_map(|known| [known.requeue_at, known.worker.as_ref().and_then(SourceWorker::due_at)]);
                let Some(at) = timers.flatten().min().filter(|at| end.is_none_or(|end| *at < end)) else {
                    return false;
                };
                world.advance_to(at);
            }
        }
        true
    }

    /// Prefers the passes, so that they often act on what is out of date.
    fn choose_step(&self) -> Option<Step> {
        let world = &mut *self.world();
        let now = world.now();
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= now);
        let mut passes = Vec::new();
        let mut others = Vec::from_iter(world.has_config_event().then_some(Step::ConfigWatch));
        for (slot, known) in world.operator.configs.iter().enumerate() {
            if self.passes[slot].is_some() || known.is_queued || is_due(known.requeue_at) {
                passes.push(Step::Pass(slot));
            }
            if is_due(known.worker.as_ref().and_then(SourceWorker::due_at)) {
                others.push(Step::SourceWorker(slot));
            }
        }
        for object in 0..OBJECTS {
            if world.cache_lags(object) {
                others.push(Step::ObjectWatch(object));
            }
            if world.server.objects[object].needs_controller {
                others.push(Step::Controller(object));
            }
        }
        let is_others_turn = passes.is_empty() || (!others.is_empty() && world.one_in(4));
        world.random.choice(if is_others_turn { others } else { passes })
    }

    fn continue_pass(&mut self, slot: usize) {
        let Some(mut pass) = self.passes[slot].take().or_else(|| self.begin_pass(slot)) else { return };
        self.world().has_turn = true;
        match pass.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => self.passes[slot] = Some(pass),
            Poll::Ready(state) => self.states[slot] = Some(state),
        }
    }

    fn begin_pass(&mut self, slot: usize) -> Option<RunningPass> {
        let mut world = self.world.borrow_mut();
        let known = &mut world.operator.configs[slot];
        known.is_queued = false;
        known.requeue_at = None;
        let config = known.config.clone();
        let is_of_another_config = |state: &mut ConfigState| config.as_ref().is_none_or(|it| it.owner.uid != state.uid);
        if self.states[slot].take_if(is_of_another_config).is_some() {
            known.worker = None;
            world.operator.publish_listing(slot, Default::default());
        }
        let config = config?;
        if world.server.configs[slot].as_ref().is_none_or(|stored| stored.generation != config.generation) {
            world.tally.note(Seen::StaleConfig);
        }
        world.say(|_| format!("config {slot} begins a pass, with generation {}", config.generation));
        drop(world);

        let new_state = || ConfigState { uid: config.owner.uid.clone(), memory: Memory::default() };
        let mut state = self.states[slot].take().unwrap_or_else(new_state);
        let world = self.world.clone();
        Some(Box::pin(async move {
            let ports = ModelPorts::new(world.clone(), slot, config.clone());
            let result = reconcile(&ports, &config, &mut state.memory).await;
            let operator = &mut world.borrow_mut().operator;
            operator.configs[slot].requeue_at = result.requeue_at;
            if !result.is_deferred {
                operator.note_read(slot, &config);
            }
            state
        }))
    }
}
