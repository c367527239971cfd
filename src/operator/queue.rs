//! The configs that wait for a pass. A config is queued once however often it is woken, and runs in one pass at a time.
//!
//! [`Schedule`] decides which goes next. kube's `scheduler` serves in order of arrival, and so has one tenant wait for
//! all that another has queued.

mod lanes;
mod pool;
mod schedule;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Instant,
};

use desiredconfig_core::{
    model::{Config, ConfigId},
    plan::sharing::ClusterKey,
};
use lanes::Pool;
use parking_lot::Mutex;
pub use schedule::Lane;
use schedule::Schedule;
use tokio::sync::{Notify, watch};

use crate::telemetry::metrics::METRICS;

/// The side of the queue that watches and passes push to.
pub struct Queue {
    schedule: Mutex<Schedule>,
    /// Wakes the dispatcher.
    changed: Notify,
    has_backlog: watch::Sender<bool>,
    /// The configs of each other cluster.
    members: Mutex<HashMap<ClusterKey, BTreeSet<ConfigId>>>,
    /// The keys of `members`.
    clusters: watch::Sender<BTreeSet<ClusterKey>>,
}

/// The side of the queue that starts the passes.
pub struct Dispatcher {
    queue: Arc<Queue>,
}

impl Queue {
    /// Returns both sides of an empty queue.
    pub fn new(workers_per_lane: usize) -> (Arc<Self>, Dispatcher) {
        let queue = Arc::new(Self {
            schedule: Schedule::new(workers_per_lane).into(),
            changed: Notify::new(),
            has_backlog: watch::Sender::new(false),
            members: Mutex::default(),
            clusters: watch::Sender::default(),
        });
        (queue.clone(), Dispatcher { queue })
    }

    /// Queues the config. If it is queued already, it stays in the more urgent of the two lanes.
    pub fn push(&self, id: &ConfigId, lane: Lane) {
        self.update(|schedule| schedule.push(id, lane));
    }

    /// Queues the config at this time, unless a pass over it begins before.
    pub fn push_at(&self, id: &ConfigId, at: Instant) {
        self.update(|schedule| schedule.push_at(id, at));
    }

    /// Returns a channel that says whether configs are waiting for a worker.
    pub fn backlog(&self) -> watch::Receiver<bool> {
        self.has_backlog.subscribe()
    }

    /// Notes which cluster a config is for. If that is news, the config is queued, since another replica may have to run it.
    pub fn place(&self, config: &Config) {
        self.move_to(config.id(), Pool::of(config));
    }

    /// Forgets the cluster of a config that is gone.
    pub fn forget(&self, id: &ConfigId) {
        self.move_to(id, Pool::Home);
    }

    /// Returns a channel with the other clusters that have configs.
    pub fn clusters(&self) -> watch::Receiver<BTreeSet<ClusterKey>> {
        self.clusters.subscribe()
    }

    pub fn configs_of(&self, cluster: &ClusterKey) -> BTreeSet<ConfigId> {
        self.members.lock().get(cluster).cloned().unwrap_or_default()
    }

    fn move_to(&self, id: &ConfigId, pool: Pool) {
        self.update(|schedule| {
            let before = schedule.pool_of(id);
            if before == pool {
                return false;
            }
            let mut members = self.members.lock();
            if let Pool::Cluster(cluster) = &before
                && members.get_mut(cluster).is_some_and(|ids| ids.remove(id) && ids.is_empty())
            {
                members.remove(cluster);
                self.clusters.send_if_modified(|clusters| clusters.remove(cluster));
            }
            if let Pool::Cluster(cluster) = &pool {
                members.entry(cluster.clone()).or_default().insert(id.clone());
                self.clusters.send_if_modified(|clusters| clusters.insert(cluster.clone()));
            }
            schedule.move_to(id, pool);
            true
        });
    }

    /// Runs `change`, and wakes the dispatcher if it returns that the schedule has changed.
    fn update(&self, change: impl FnOnce(&mut Schedule) -> bool) {
        let mut schedule = self.schedule.lock();
        if change(&mut schedule) {
            set_depth_metric(&schedule);
            self.changed.notify_one();
        }
    }
}

fn set_depth_metric(schedule: &Schedule) {
    METRICS.queue_depth.set(i64::try_from(schedule.depth()).unwrap_or(i64::MAX));
}

impl Dispatcher {
    /// Waits for the next config that may begin a pass, which must be handed back through [`Self::done`]. This method is
    /// cancel-safe.
    pub async fn next(&self) -> ConfigId {
        let queue = &*self.queue;
        loop {
            let next_timer = {
                let mut schedule = queue.schedule.lock();
                let started = schedule.start(Instant::now());
                set_depth_metric(&schedule);
                if let Some(id) = started {
                    return id;
                }
                let has_backlog = schedule.has_backlog();
                queue
                    .has_backlog
                    .send_if_modified(|published| std::mem::replace(published, has_backlog) != has_backlog);
                schedule.next_timer()
            };
            match next_timer {
                Some(at) => {
                    // Whether the timer or a change comes first, the schedule is asked again.
                    let _ = tokio::time::timeout_at(at.into(), queue.changed.notified()).await;
                }
                None => queue.changed.notified().await,
            }
        }
    }

    /// Frees the worker of a pass that has ended, and queues the config again at `requeue_at`.
    pub fn done(&self, id: &ConfigId, requeue_at: Option<Instant>) {
        let mut schedule = self.queue.schedule.lock();
        schedule.finish(id);
        if let Some(at) = requeue_at {
            schedule.push_at(id, at);
        }
    }
}
