//! Decides which config goes next. It does no I/O, and takes the time as an argument.
//!
//! There are two lanes, each with its own workers, so that a flood of new configs or of retries does not hold up a
//! correction. In a lane, namespaces take turns. Turns alone would not help while every worker is in a long pass, so
//! the last quarter of the workers is only for namespaces that have none. Each cluster has workers of its own.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use desiredconfig_core::{model::ConfigId, status::Ticket};

use super::lanes::{LaneWorkers, Pool};

/// Another cluster's waiting configs count as a backlog only while its passes end this often, and so not while it hangs.
const BACKLOG_PACE: Duration = Duration::from_secs(1);

/// Why a config is queued. The greater lane is the more urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// The config has a new spec, or is to be retried.
    Bulk,
    /// One of the config's objects has changed.
    Urgent,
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
    urgent: LaneWorkers,
    bulk: LaneWorkers,
    /// The pool of each config that is not the home cluster's.
    pools: HashMap<ConfigId, Pool>,
    other_backlog_until: Option<Instant>,
    queued: HashMap<ConfigId, Queued>,
    running: HashMap<ConfigId, (Lane, Pool)>,
    timers: BTreeSet<(Instant, ConfigId)>,
    timer_by_config: HashMap<ConfigId, Instant>,
}

impl Schedule {
    pub fn new(workers_per_lane: usize) -> Self {
        Self {
            urgent: LaneWorkers::new(workers_per_lane),
            bulk: LaneWorkers::new(workers_per_lane),
            pools: HashMap::new(),
            other_backlog_until: None,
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
        self.urgent.has_waiting(&Pool::Home) || self.bulk.has_waiting(&Pool::Home) || self.other_backlog_until.is_some()
    }

    /// Returns the earliest time at which a config is due, or a backlog ends.
    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at).into_iter().chain(self.other_backlog_until).min()
    }

    pub fn pool_of(&self, id: &ConfigId) -> Pool {
        self.pools.get(id).cloned().unwrap_or(Pool::Home)
    }

    /// Has the config take its workers from this pool, and queues it there.
    pub fn move_to(&mut self, id: &ConfigId, pool: Pool) {
        let lane = self.unqueue(id).unwrap_or(Lane::Bulk);
        match pool {
            Pool::Home => self.pools.remove(id),
            pool => self.pools.insert(id.clone(), pool),
        };
        self.push(id, lane);
    }

    /// Queues a config. Returns `false` if it was already queued in this lane or a more urgent one.
    pub fn push(&mut self, id: &ConfigId, lane: Lane) -> bool {
        if self.queued.get(id).is_some_and(|earlier| earlier.lane >= lane) {
            return false;
        }
        self.unqueue(id);
        let pool = self.pool_of(id);
        let ticket = if self.running.contains_key(id) { None } else { Some(self.workers(lane).push(&pool, id)) };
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
        self.other_backlog_until.take_if(|until| *until <= now);
        for lane in [Lane::Urgent, Lane::Bulk] {
            if let Some((pool, id)) = self.workers(lane).start() {
                if pool != Pool::Home && self.workers(lane).has_waiting(&pool) {
                    self.other_backlog_until = Some(now + BACKLOG_PACE);
                }
                self.queued.remove(&id);
                self.stop_timer(&id);
                self.running.insert(id.clone(), (lane, pool));
                return Some(id);
            }
        }
        None
    }

    /// Frees the config's worker. If the config was queued during its pass, it now gets its place in the lane.
    pub fn finish(&mut self, id: &ConfigId) {
        let Some((lane, pool)) = self.running.remove(id) else { return };
        self.workers(lane).finish(&pool, id);
        if let Some(queued) = self.queued.remove(id) {
            self.push(id, queued.lane);
        }
    }

    /// Takes the config out of the queue, and returns the lane that it was in.
    fn unqueue(&mut self, id: &ConfigId) -> Option<Lane> {
        let Queued { lane, ticket } = self.queued.remove(id)?;
        if let Some(ticket) = ticket {
            let pool = self.pool_of(id);
            self.workers(lane).remove(&pool, id, ticket);
        }
        Some(lane)
    }

    fn workers(&mut self, lane: Lane) -> &mut LaneWorkers {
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
    use super::{super::pool::CONFIGS_PER_TURN, *};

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
    fn clusters_whose_passes_never_end_hold_up_no_other_and_no_event() {
        let mut schedule = Schedule::new(16);
        let fill = |schedule: &mut Schedule, name: &str, pool: Pool| {
            for number in 0..100 {
                let id = ConfigId::new("fleet", &format!("{name}-{number}"));
                schedule.move_to(&id, pool.clone());
                schedule.push(&id, Lane::Bulk);
            }
            start_all(schedule).len()
        };
        let started: Vec<_> = (0..100)
            .map(|cluster| cluster.to_string())
            .map(|name| fill(&mut schedule, &name, Pool::Cluster(name.as_str().into())))
            .collect();
        assert_eq!((started[0], started[7], started[99]), (12, 6, 1));
        assert!(schedule.has_backlog());
        assert_eq!(schedule.start(schedule.next_timer().unwrap()), None);
        assert!(!schedule.has_backlog());
        assert_eq!(fill(&mut schedule, "home", Pool::Home), 12);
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
