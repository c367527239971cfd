//! Decides which config goes next. It does no I/O, and takes the time as an argument.
//!
//! There are two lanes, each with its own workers, so that a flood of new configs or of retries does not hold up a
//! correction. In a lane, namespaces take turns. Turns alone would not help while every worker is in a long pass, so
//! the last quarter of the workers is only for namespaces that have none.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Instant,
};

use desiredconfig_core::{
    model::ConfigId,
    status::{FairQueue, Ticket},
};

/// How many configs of one namespace start in a row. Those that start together share their access reviews.
const CONFIGS_PER_TURN: usize = 16;

/// Why a config is queued. The greater lane is the more urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// The config has a new spec, or is to be retried.
    Bulk,
    /// One of the config's objects has changed.
    Urgent,
}

/// One lane's workers, and the configs that wait for them.
struct WorkerPool {
    size: usize,
    busy: usize,
    /// How many passes each namespace has under way. A namespace with none has no entry.
    busy_by_namespace: HashMap<Arc<str>, usize>,
    waiting: FairQueue<ConfigId>,
}

impl WorkerPool {
    fn new(size: usize) -> Self {
        Self { size, busy: 0, busy_by_namespace: HashMap::new(), waiting: FairQueue::new(CONFIGS_PER_TURN) }
    }

    /// Gives a worker to the next config that may have one.
    fn start(&mut self) -> Option<ConfigId> {
        let free = self.size.saturating_sub(self.busy);
        if free == 0 {
            return None;
        }
        let reserved = self.size.div_ceil(4);
        let id = self.waiting.pop(|namespace| free > reserved || !self.busy_by_namespace.contains_key(namespace))?;
        *self.busy_by_namespace.entry(id.namespace.clone()).or_default() += 1;
        self.busy += 1;
        Some(id)
    }

    fn finish(&mut self, id: &ConfigId) {
        self.busy -= 1;
        match self.busy_by_namespace.get_mut(&id.namespace) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                self.busy_by_namespace.remove(&id.namespace);
            }
        }
    }
}

/// A config that was queued since its last pass began.
#[derive(Clone, Copy)]
struct Queued {
    lane: Lane,
    /// The config's place in the lane. It gets none until its last pass has ended.
    ticket: Option<Ticket>,
}

/// The configs that are queued, running, or due at a later time.
pub struct Schedule {
    urgent: WorkerPool,
    bulk: WorkerPool,
    queued: HashMap<ConfigId, Queued>,
    running: HashMap<ConfigId, Lane>,
    timers: BTreeSet<(Instant, ConfigId)>,
    timer_by_config: HashMap<ConfigId, Instant>,
}

impl Schedule {
    pub fn new(workers_per_lane: usize) -> Self {
        Self {
            urgent: WorkerPool::new(workers_per_lane),
            bulk: WorkerPool::new(workers_per_lane),
            queued: HashMap::new(),
            running: HashMap::new(),
            timers: BTreeSet::new(),
            timer_by_config: HashMap::new(),
        }
    }

    /// Returns how many configs are queued, including those that wait for their own pass to end.
    pub fn depth(&self) -> usize {
        self.queued.len()
    }

    /// Returns whether any config is waiting for a worker.
    pub fn has_backlog(&self) -> bool {
        !self.urgent.waiting.is_empty() || !self.bulk.waiting.is_empty()
    }

    /// Returns the earliest time at which a config is due.
    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Queues a config. Returns `false` if it was already queued in this lane or a more urgent one.
    pub fn push(&mut self, id: &ConfigId, lane: Lane) -> bool {
        if let Some(earlier) = self.queued.get(id).copied() {
            if earlier.lane >= lane {
                return false;
            }
            if let Some(ticket) = earlier.ticket {
                self.pool(earlier.lane).waiting.remove(&id.namespace, ticket);
            }
        }
        let is_running = self.running.contains_key(id);
        let ticket = if is_running { None } else { Some(self.pool(lane).waiting.push(&id.namespace, id.clone())) };
        self.queued.insert(id.clone(), Queued { lane, ticket });
        true
    }

    /// Sets the config's timer. Returns `false` if it was already set to this time or an earlier one.
    pub fn push_at(&mut self, id: &ConfigId, at: Instant) -> bool {
        let is_earlier = self.timer_by_config.get(id).is_none_or(|current| at < *current);
        if is_earlier {
            self.stop_timer(id);
            self.timer_by_config.insert(id.clone(), at);
            self.timers.insert((at, id.clone()));
        }
        is_earlier
    }

    /// Queues the configs that are due, and returns the next one that may begin a pass.
    pub fn start(&mut self, now: Instant) -> Option<ConfigId> {
        while let Some((at, id)) = self.timers.first()
            && *at <= now
        {
            let id = id.clone();
            self.stop_timer(&id);
            self.push(&id, Lane::Bulk);
        }
        for lane in [Lane::Urgent, Lane::Bulk] {
            if let Some(id) = self.pool(lane).start() {
                self.queued.remove(&id);
                self.stop_timer(&id);
                self.running.insert(id.clone(), lane);
                return Some(id);
            }
        }
        None
    }

    /// Frees the config's worker. If the config was queued during its pass, it now gets its place in the lane.
    pub fn finish(&mut self, id: &ConfigId) {
        let Some(lane) = self.running.remove(id) else { return };
        self.pool(lane).finish(id);
        if let Some(queued) = self.queued.remove(id) {
            self.push(id, queued.lane);
        }
    }

    fn pool(&mut self, lane: Lane) -> &mut WorkerPool {
        match lane {
            Lane::Urgent => &mut self.urgent,
            Lane::Bulk => &mut self.bulk,
        }
    }

    fn stop_timer(&mut self, id: &ConfigId) {
        if let Some(at) = self.timer_by_config.remove(id) {
            self.timers.remove(&(at, id.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn start_all(schedule: &mut Schedule) -> Vec<ConfigId> {
        std::iter::from_fn(|| schedule.start(Instant::now())).collect()
    }

    fn flood(schedule: &mut Schedule, lane: Lane) {
        for number in 0..1000 {
            assert!(schedule.push(&ConfigId::new("flood", &number.to_string()), lane));
        }
    }

    #[test]
    fn a_full_bulk_lane_does_not_hold_up_a_correction_and_no_config_runs_twice_at_once() {
        let mut schedule = Schedule::new(1);
        let [a, b, c] = ["a", "b", "c"].map(|name| ConfigId::new("n", name));
        schedule.push(&a, Lane::Bulk);
        schedule.push(&b, Lane::Bulk);
        schedule.push(&c, Lane::Bulk);
        assert_eq!(start_all(&mut schedule), std::slice::from_ref(&a));
        schedule.push(&a, Lane::Urgent);
        schedule.push(&c, Lane::Urgent);
        assert_eq!(start_all(&mut schedule), std::slice::from_ref(&c));
        schedule.finish(&c);
        assert_eq!(start_all(&mut schedule), [], "a is still running");
        schedule.finish(&a);
        assert_eq!(start_all(&mut schedule), [a, b]);
        assert_eq!((schedule.depth(), schedule.has_backlog()), (0, false));
    }

    #[test]
    fn another_namespace_starts_at_once_while_no_pass_of_a_flood_ends() {
        for (lane, workers, workers_for_flood) in [(Lane::Bulk, 16, 12), (Lane::Urgent, 16, 12), (Lane::Urgent, 2, 1)] {
            let mut schedule = Schedule::new(workers);
            let quiet = ConfigId::new("quiet", "a");
            flood(&mut schedule, lane);
            assert_eq!(start_all(&mut schedule).len(), workers_for_flood);
            schedule.push(&quiet, lane);
            assert_eq!(start_all(&mut schedule), [quiet]);
        }
    }

    #[test]
    fn with_one_worker_another_namespace_waits_workers_for_flood_turn() {
        let mut schedule = Schedule::new(1);
        let quiet = ConfigId::new("quiet", "a");
        flood(&mut schedule, Lane::Urgent);
        schedule.push(&quiet, Lane::Urgent);
        let mut passes = std::iter::from_fn(|| schedule.start(Instant::now()).inspect(|id| schedule.finish(id)));
        assert_eq!(passes.position(|id| id == quiet), Some(CONFIGS_PER_TURN));
    }

    #[test]
    fn the_earliest_timer_counts_and_a_pass_ends_it() {
        let mut schedule = Schedule::new(1);
        let id = ConfigId::new("n", "a");
        let now = Instant::now();
        let at = |seconds| now + Duration::from_secs(seconds);
        assert_eq!([20, 10, 30].map(|second| schedule.push_at(&id, at(second))), [true, true, false]);
        assert_eq!([schedule.start(at(9)), schedule.start(at(10))], [None, Some(id.clone())]);
        schedule.finish(&id);
        schedule.push_at(&id, at(40));
        schedule.push(&id, Lane::Urgent);
        assert_eq!((schedule.start(at(11)), schedule.next_timer()), (Some(id), None));
    }
}
