//! The operator's loop.
//!
//! Watches queue a config; a worker makes one pass over it: read the cache, decide, write, report. A pass never
//! waits for the cluster to change. What it waits for raises a signal, which queues the config again.

mod absent;
mod config;
mod configs;
mod disposal;
mod events;
mod finalize;
mod load;
mod memory;
mod pass;
mod patched;
mod queue;
mod record;
mod registry;
mod removal;
mod resource;
mod slot;
mod startup;
mod surroundings;
mod visit;
mod waits;
mod waves;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use configs::CONFIGS;
pub use load::source_references;
use parking_lot::Mutex;
pub use startup::install_crd;
use tokio::task::JoinSet;

use crate::{
    api::{Mode, Spec},
    cluster::{Actor, Cluster, cache::Cache},
    plan::claim::ConfigId,
    telemetry::metrics::METRICS,
};

/// How often to read an object that no watch covers.
const BLIND_POLL: Duration = Duration::from_secs(30);

pub struct Settings {
    /// `*` is all.
    pub trusted_namespaces: Vec<String>,
    /// Empty for the whole cluster.
    pub watch_namespaces: Vec<String>,
    pub own_namespace: String,
    pub concurrency: usize,
    pub watch_period: Duration,
}

pub struct Operator {
    settings: Settings,
    cluster: Arc<Cluster>,
    cache: Cache,
    configs: Arc<configs::Configs>,
    registry: Arc<registry::Registry>,
    queue: Arc<queue::Queue>,
    events: events::Recorder,
    /// A pass takes its config's memory out, and puts it back.
    memories: Mutex<HashMap<ConfigId, Box<memory::Memory>>>,
}

impl Operator {
    pub fn new(cluster: Arc<Cluster>, settings: Settings) -> Arc<Self> {
        let queue = Arc::new(queue::Queue::new(settings.concurrency));
        let registry = Arc::new(registry::Registry::new(queue.clone()));
        Arc::new(Self {
            cache: Cache::new(cluster.clone(), settings.watch_namespaces.clone(), settings.watch_period),
            configs: Arc::new(configs::Configs::new(queue.clone(), registry.clone())),
            events: events::Recorder::start(cluster.client.clone()),
            memories: Mutex::default(),
            settings,
            cluster,
            registry,
            queue,
        })
    }

    /// Makes passes until `stop`, then gives those under way a moment to record what they did.
    pub async fn work(self: &Arc<Self>, stop: impl Future<Output = ()>) {
        const GRACE: Duration = Duration::from_secs(3);
        let mut passes = JoinSet::new();
        let dispatch = async {
            loop {
                tokio::select! {
                    id = self.queue.next() => drop(passes.spawn(self.clone().supervise(id))),
                    Some(_) = passes.join_next() => {}
                }
            }
        };
        tokio::select! {
            () = dispatch => {}
            () = stop => {}
        }
        let drain = async {
            while passes.join_next().await.is_some() {}
            self.events.flush().await;
        };
        let _ = tokio::time::timeout(GRACE, drain).await;
    }

    /// A pass that panics loses its memory, which is only a cache, and harms no other config.
    async fn supervise(self: Arc<Self>, id: ConfigId) {
        use futures::FutureExt;
        let timer = METRICS.reconcile_duration.start_timer();
        let again =
            std::panic::AssertUnwindSafe(Box::pin(self.reconcile(&id))).catch_unwind().await.unwrap_or_else(|_| {
                tracing::error!(config = %id, "the pass panicked; this is a bug");
                METRICS.reconciles.with_label_values(&["error"]).inc();
                Some(Instant::now() + BLIND_POLL)
            });
        timer.observe_duration();
        self.queue.done(&id, again);
    }

    fn actor(&self, id: &ConfigId, spec: &Spec) -> Actor {
        let trusted = self.settings.trusted_namespaces.iter().any(|name| name == "*" || **name == *id.namespace);
        match spec.service_account_name.as_deref() {
            None if trusted => Actor::itself(&self.cluster),
            account => Actor::service_account(&self.cluster, &id.namespace, account.unwrap_or("default")),
        }
    }

    /// The mode that the config acts in now.
    fn acting_mode(&self, spec: &Spec) -> Mode {
        if self.cluster.read_only || spec.suspend || pause_left(spec).is_some() { Mode::Observe } else { spec.mode }
    }
}

/// A time that does not parse pauses for good: the safe reading of a wish to pause.
fn pause_left(spec: &Spec) -> Option<Duration> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let left = spec
        .pause_until
        .as_deref()?
        .parse::<jiff::Timestamp>()
        .map(|until| until.duration_since(jiff::Timestamp::now()));
    left.map_or(Some(YEAR), |left| left.is_positive().then(|| left.unsigned_abs().min(YEAR)))
}
