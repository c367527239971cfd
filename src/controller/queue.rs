//! The configs that wait for a pass. A config is queued once however often it is woken, and runs in one pass at a time.
//!
//! There are two lanes, each with its own workers, so that a flood of new configs or of retries does not hold up a
//! correction. kube's `Controller` has one lane, and keeps every config in a store of its own.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{plan::claim::ConfigId, telemetry::metrics::METRICS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// A new spec, or a retry.
    Bulk,
    /// An object changed.
    Urgent,
}

#[derive(Default)]
struct Line {
    /// May hold configs that have since moved to the other lane or run.
    waiting: VecDeque<ConfigId>,
    running: usize,
}

#[derive(Default)]
struct State {
    bulk: Line,
    urgent: Line,
    queued: HashMap<ConfigId, Lane>,
    running: HashMap<ConfigId, Lane>,
    timers: BTreeSet<(Instant, ConfigId)>,
    timer_of: HashMap<ConfigId, Instant>,
}

pub struct Queue {
    workers: usize,
    state: Mutex<State>,
    changed: Notify,
}

impl State {
    fn line(&mut self, lane: Lane) -> &mut Line {
        match lane {
            Lane::Bulk => &mut self.bulk,
            Lane::Urgent => &mut self.urgent,
        }
    }

    fn push(&mut self, id: &ConfigId, lane: Lane) {
        if self.queued.get(id).is_none_or(|queued| *queued < lane) {
            self.queued.insert(id.clone(), lane);
            if !self.running.contains_key(id) {
                self.line(lane).waiting.push_back(id.clone());
            }
        }
    }

    fn pop(&mut self, lane: Lane, workers: usize) -> Option<ConfigId> {
        while self.line(lane).running < workers {
            let id = self.line(lane).waiting.pop_front()?;
            if self.queued.get(&id) == Some(&lane) && !self.running.contains_key(&id) {
                self.queued.remove(&id);
                self.timer_of.remove(&id).map(|at| self.timers.remove(&(at, id.clone())));
                self.running.insert(id.clone(), lane);
                self.line(lane).running += 1;
                return Some(id);
            }
        }
        None
    }
}

impl Queue {
    pub fn new(workers: usize) -> Self {
        Self { workers, state: Mutex::default(), changed: Notify::new() }
    }

    pub fn push(&self, id: &ConfigId, lane: Lane) {
        self.state.lock().push(id, lane);
        self.changed.notify_one();
    }

    /// Cancel-safe. Each config that it gives must be handed back through [`Self::done`].
    pub async fn next(&self) -> ConfigId {
        loop {
            let timer = {
                let mut state = self.state.lock();
                while state.timers.first().is_some_and(|(at, _)| *at <= Instant::now())
                    && let Some((_, id)) = state.timers.pop_first()
                {
                    state.push(&id, Lane::Bulk);
                }
                let next = state.pop(Lane::Urgent, self.workers).or_else(|| state.pop(Lane::Bulk, self.workers));
                METRICS.queue_depth.set(i64::try_from(state.queued.len()).unwrap_or(i64::MAX));
                if let Some(id) = next {
                    return id;
                }
                state.timers.first().map(|(at, _)| *at)
            };
            match timer {
                Some(at) => drop(tokio::time::timeout_at(at.into(), self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn done(&self, id: &ConfigId, again: Option<Instant>) {
        let mut state = self.state.lock();
        if let Some(lane) = state.running.remove(id) {
            state.line(lane).running -= 1;
        }
        if let Some(lane) = state.queued.get(id).copied() {
            state.line(lane).waiting.push_back(id.clone());
        } else if let Some(at) = again {
            state.timers.insert((at, id.clone()));
            state.timer_of.insert(id.clone(), at);
        }
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_bulk_lane_does_not_hold_up_a_correction_and_no_config_runs_twice_at_once() {
        let queue = Queue::new(1);
        let [a, b, c] = ["a", "b", "c"].map(|name| ConfigId::new("n", name));
        let next = || queue.next().now_or_never();
        [&a, &b, &c].iter().for_each(|id| queue.push(id, Lane::Bulk));
        assert_eq!((next(), next()), (Some(a.clone()), None));
        queue.push(&a, Lane::Urgent);
        queue.push(&c, Lane::Urgent);
        assert_eq!((next(), next()), (Some(c.clone()), None));
        queue.done(&c, None);
        assert_eq!(next(), None);
        queue.done(&a, None);
        assert_eq!((next(), next()), (Some(a), Some(b.clone())));
        queue.done(&b, Some(Instant::now()));
        assert_eq!((next(), next()), (Some(b), None));
    }
}
