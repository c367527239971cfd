//! Which config goes next. No I/O; time is an argument.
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

/// Configs of one namespace that start together share their access reviews.
const TURN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// A new spec, or a retry.
    Bulk,
    /// An object changed.
    Urgent,
}

struct Workers {
    waiting: FairQueue<ConfigId>,
    /// How many passes each namespace has under way, if any.
    shares: HashMap<Arc<str>, usize>,
    busy: usize,
}

pub struct Schedule {
    /// Of each lane.
    workers: usize,
    lanes: [Workers; 2],
    /// The configs that were woken since their last pass began. One has no ticket until that pass has ended.
    woken: HashMap<ConfigId, (Lane, Option<Ticket>)>,
    running: HashMap<ConfigId, Lane>,
    timers: BTreeSet<(Instant, ConfigId)>,
    timer_of: HashMap<ConfigId, Instant>,
}

impl Schedule {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            lanes: [(); 2].map(|()| Workers { waiting: FairQueue::new(TURN), shares: HashMap::new(), busy: 0 }),
            woken: HashMap::new(),
            running: HashMap::new(),
            timers: BTreeSet::new(),
            timer_of: HashMap::new(),
        }
    }

    pub fn depth(&self) -> usize {
        self.woken.len()
    }

    pub fn has_backlog(&self) -> bool {
        self.lanes.iter().any(|lane| lane.waiting.len() > 0)
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Says whether that was news.
    pub fn push(&mut self, id: &ConfigId, lane: Lane) -> bool {
        match self.woken.get(id) {
            Some((known, _)) if *known >= lane => return false,
            Some((known, Some(ticket))) => self.lanes[*known as usize].waiting.remove(&id.namespace, *ticket),
            _ => {}
        }
        let waiting = &mut self.lanes[lane as usize].waiting;
        let ticket = (!self.running.contains_key(id)).then(|| waiting.push(&id.namespace, id.clone()));
        self.woken.insert(id.clone(), (lane, ticket));
        true
    }

    /// Says whether that is earlier than the config's timer was.
    pub fn push_at(&mut self, id: &ConfigId, at: Instant) -> bool {
        let is_earlier = self.timer_of.get(id).is_none_or(|known| at < *known);
        if is_earlier {
            self.stop_timer(id);
            self.timer_of.insert(id.clone(), at);
            self.timers.insert((at, id.clone()));
        }
        is_earlier
    }

    fn stop_timer(&mut self, id: &ConfigId) {
        if let Some(at) = self.timer_of.remove(id) {
            self.timers.remove(&(at, id.clone()));
        }
    }

    pub fn start(&mut self, now: Instant) -> Option<ConfigId> {
        while let Some((_, id)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.stop_timer(&id);
            self.push(&id, Lane::Bulk);
        }
        let (id, lane) = [Lane::Urgent, Lane::Bulk].into_iter().find_map(|lane| {
            let Workers { waiting, shares, busy } = &mut self.lanes[lane as usize];
            let free = self.workers.checked_sub(*busy).filter(|free| *free > 0)?;
            let id = waiting.pop(|namespace| free > self.workers.div_ceil(4) || !shares.contains_key(namespace))?;
            *shares.entry(id.namespace.clone()).or_default() += 1;
            *busy += 1;
            Some((id, lane))
        })?;
        self.woken.remove(&id);
        self.stop_timer(&id);
        self.running.insert(id.clone(), lane);
        Some(id)
    }

    pub fn finish(&mut self, id: &ConfigId) {
        let Some(lane) = self.running.remove(id) else { return };
        let Workers { shares, busy, .. } = &mut self.lanes[lane as usize];
        *busy -= 1;
        match shares.get_mut(&id.namespace) {
            Some(share) if *share > 1 => *share -= 1,
            _ => drop(shares.remove(&id.namespace)),
        }
        if let Some((lane, _)) = self.woken.remove(id) {
            self.push(id, lane);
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
        (0..1000).for_each(|number| assert!(schedule.push(&ConfigId::new("flood", &number.to_string()), lane)));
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
        for (lane, workers, for_one) in [(Lane::Bulk, 16, 12), (Lane::Urgent, 16, 12), (Lane::Urgent, 2, 1)] {
            let (mut schedule, quiet) = (Schedule::new(workers), ConfigId::new("quiet", "a"));
            flood(&mut schedule, lane);
            assert_eq!(start_all(&mut schedule).len(), for_one);
            schedule.push(&quiet, lane);
            assert_eq!(start_all(&mut schedule), [quiet]);
        }
    }

    #[test]
    fn with_one_worker_another_namespace_waits_for_one_turn() {
        let (mut schedule, quiet) = (Schedule::new(1), ConfigId::new("quiet", "a"));
        flood(&mut schedule, Lane::Urgent);
        schedule.push(&quiet, Lane::Urgent);
        let mut passes = std::iter::from_fn(|| schedule.start(Instant::now()).inspect(|id| schedule.finish(id)));
        assert_eq!(passes.position(|id| id == quiet), Some(TURN));
    }

    #[test]
    fn the_earliest_timer_counts_and_a_pass_ends_it() {
        let (mut schedule, id, now) = (Schedule::new(1), ConfigId::new("n", "a"), Instant::now());
        let at = |seconds| now + Duration::from_secs(seconds);
        assert_eq!([20, 10, 30].map(|second| schedule.push_at(&id, at(second))), [true, true, false]);
        assert_eq!([schedule.start(at(9)), schedule.start(at(10))], [None, Some(id.clone())]);
        schedule.finish(&id);
        schedule.push_at(&id, at(40));
        schedule.push(&id, Lane::Urgent);
        assert_eq!((schedule.start(at(11)), schedule.next_timer()), (Some(id), None));
    }
}
