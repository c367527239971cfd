//! The configs that wait for a pass. A config is queued once however often it is woken, and runs in one pass at a time.
//!
//! [`Schedule`] decides which goes next. kube's `scheduler` serves in order of arrival, and so has one tenant wait for
//! all that another has queued.

mod schedule;

use std::{sync::Arc, time::Instant};

use desiredconfig_core::model::ConfigId;
use parking_lot::Mutex;
pub use schedule::Lane;
use schedule::Schedule;
use tokio::sync::{Notify, watch};

use crate::telemetry::metrics::METRICS;

/// The side that watches and passes push to.
pub struct Queue {
    schedule: Mutex<Schedule>,
    changed: Notify,
    backlog: watch::Sender<bool>,
}

/// The side that starts the passes.
pub struct Dispatcher(Arc<Queue>);

impl Queue {
    /// With this many workers for each lane.
    pub fn new(workers: usize) -> (Arc<Self>, Dispatcher) {
        let (schedule, backlog) = (Schedule::new(workers).into(), watch::Sender::new(false));
        let queue = Arc::new(Self { schedule, changed: Notify::new(), backlog });
        (queue.clone(), Dispatcher(queue))
    }

    pub fn push(&self, id: &ConfigId, lane: Lane) {
        self.change(|schedule| schedule.push(id, lane));
    }

    /// Queues the config at this time, unless a pass over it begins before.
    pub fn push_at(&self, id: &ConfigId, at: Instant) {
        self.change(|schedule| schedule.push_at(id, at));
    }

    /// Whether configs wait for a worker.
    pub fn backlog(&self) -> watch::Receiver<bool> {
        self.backlog.subscribe()
    }

    /// `change` says whether the dispatcher has to look again.
    fn change(&self, change: impl FnOnce(&mut Schedule) -> bool) {
        let mut schedule = self.schedule.lock();
        if change(&mut schedule) {
            show_depth(&schedule);
            self.changed.notify_one();
        }
    }
}

fn show_depth(schedule: &Schedule) {
    METRICS.queue_depth.set(i64::try_from(schedule.depth()).unwrap_or(i64::MAX));
}

impl Dispatcher {
    /// Cancel-safe. Each config that it gives must be handed back through [`Self::done`].
    pub async fn next(&mut self) -> ConfigId {
        let Queue { schedule, changed, backlog } = &*self.0;
        loop {
            let timer = {
                let mut schedule = schedule.lock();
                let next = schedule.start(Instant::now());
                show_depth(&schedule);
                if let Some(id) = next {
                    return id;
                }
                backlog.send_if_modified(|known| std::mem::replace(known, schedule.has_backlog()) != *known);
                schedule.next_timer()
            };
            match timer {
                Some(at) => drop(tokio::time::timeout_at(at.into(), changed.notified()).await),
                None => changed.notified().await,
            }
        }
    }

    pub fn done(&mut self, id: &ConfigId, again: Option<Instant>) {
        let mut schedule = self.0.schedule.lock();
        schedule.finish(id);
        again.map(|at| schedule.push_at(id, at));
    }
}
