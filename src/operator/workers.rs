//! Starts the watches, and runs the passes that they queue.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    api::{Mode, Status},
    model::{Config, ConfigId, ObjectKey},
    pass::{Memory, UNWATCHED_POLL, ports::Listing, reconcile},
    source::SnapshotLocation,
};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::{
    configs::ConfigSink,
    definitions,
    ports::{Handles, ObjectWatch, OperatorPorts, watch_snapshot},
    queue::{Dispatcher, Queue},
    quotas, report,
    shared::{Settings, Shared},
};
use crate::{
    cluster::{
        Cluster, Resource,
        watch::{Sink, Watch},
    },
    telemetry::metrics::{ConfigMetrics, METRICS},
};

/// How long the passes that are under way get to record what they did, when the operator stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Operator {
    shared: Arc<Shared>,
    dispatcher: Dispatcher,
    states: ConfigStates,
}

/// A pass takes its config's state out, and puts it back.
type ConfigStates = Arc<Mutex<HashMap<ConfigId, Box<ConfigState>>>>;

/// All that lasts from one pass over a config to the next.
struct ConfigState {
    uid: Arc<str>,
    handles: Handles,
    series: ConfigMetrics,
    memory: Memory<ObjectWatch>,
}

/// The resource of each `apiVersion` and kind, if that could be found.
type ResolvedKinds = HashMap<(String, String), Option<Arc<Resource>>>;

impl ConfigState {
    fn new(shared: &Shared, config: &Config) -> Box<Self> {
        let id = config.id();
        Box::new(Self {
            uid: config.owner.uid.clone(),
            handles: Handles::new(shared, id),
            series: ConfigMetrics::new(id.namespace.clone(), id.name.clone()),
            memory: Memory::default(),
        })
    }

    /// Tracks what the status names. Whatever is missed here, the first pass reads by itself.
    async fn track_inventory(&mut self, shared: &Shared, config: &Config, status: &Status, kinds: &mut ResolvedKinds) {
        // The objects in another cluster are tracked by the first pass that reaches it.
        let is_at_home = status.cluster.is_none();
        for entry in status.resources.iter().filter(|entry| is_at_home && entry.uid.is_some()) {
            let kind = (entry.api_version.clone(), entry.kind.clone());
            if !kinds.contains_key(&kind) {
                kinds.insert(kind.clone(), shared.cluster.catalog.resolve(&entry.api_version, &entry.kind).await.ok());
            }
            let Some(Some(resource)) = kinds.get(&kind) else { continue };
            let key = resource.key(&entry.namespace, &entry.name);
            let mut watch = ObjectWatch::new(&self.handles.wake);
            watch.tracked = Some(shared.cache.track(resource, &key, &watch.signal));
            self.memory.watch_object(key, watch);
        }
        if shared.mode(config.spec.as_deref().ok()) != Mode::Observe {
            for location in SnapshotLocation::in_use(status) {
                self.memory.watch_snapshot(location.slot, watch_snapshot(shared, config, location));
            }
        }
    }
}

impl Operator {
    pub fn new(cluster: Arc<Cluster>, settings: Settings) -> Self {
        let (queue, dispatcher) = Queue::new(settings.concurrency);
        Self { shared: Shared::new(cluster, settings, queue).into(), dispatcher, states: Arc::default() }
    }

    /// Returns once all configs are known. A standby gets this far.
    pub async fn follow_configs(&self) {
        let mut pending = Vec::new();
        for namespace in self.shared.settings.watch_scopes() {
            let (listed, is_listed) = watch::channel(false);
            let configs = self.shared.configs.clone();
            let sink = ConfigSink { configs, namespace: namespace.clone(), unlisted: Mutex::default(), listed };
            self.start_watch(Resource::configs(), namespace, sink.into());
            pending.push(is_listed);
        }
        for mut is_listed in pending {
            // The sender lives as long as its watch, which never ends.
            let _ = is_listed.wait_for(|listed| *listed).await;
        }
    }

    fn start_watch<S: Sink>(&self, resource: Arc<Resource>, namespace: String, sink: Arc<S>) {
        let client = self.shared.cluster.client.clone();
        tokio::spawn(Watch { client, resource, namespace, timeout: self.shared.settings.watch_period, sink }.run());
    }

    /// Tracks every object in every inventory before any list begins, so that a restart reads none of them by itself.
    pub async fn fill_cache(&self) {
        let shared = &self.shared;
        if shared.settings.watch_namespaces.is_empty() {
            tokio::spawn(definitions::follow_crds(shared.clone()));
        }
        tokio::spawn(definitions::follow_control_plane(shared.clone()));
        if !shared.cluster.read_only {
            for (namespace, sink) in &shared.quotas {
                self.start_watch(quotas::resource(), namespace.clone(), sink.clone());
            }
        }
        let mut kinds = ResolvedKinds::new();
        for config in shared.configs.all() {
            let Some(status) = &config.status else { continue };
            let mut state = ConfigState::new(shared, &config);
            if config.spec.as_ref().is_ok_and(|spec| !spec.suspend) {
                state.track_inventory(shared, &config, status, &mut kinds).await;
            }
            // Until its first pass, a config is taken to list what it has in its inventory.
            let enforced =
                status.resources.iter().filter(|entry| entry.role.is_none()).map(ObjectKey::of_entry).collect();
            state.handles.publish(shared, &config, Listing { enforced, held_back: Vec::new() });
            self.states.lock().insert(config.id().clone(), state);
        }
        shared.cache.start().await;
    }

    /// Makes passes until `stop`, then gives those under way a moment to record what they did.
    pub async fn work(&mut self, stop: impl Future<Output = ()>) {
        let mut passes = JoinSet::new();
        let dispatch = async {
            loop {
                tokio::select! {
                    id = self.dispatcher.next() => {
                        let (shared, states) = (self.shared.clone(), self.states.clone());
                        passes.spawn(async move {
                            let requeue_at = run_pass(&shared, &states, &id).await;
                            (id, requeue_at)
                        });
                    }
                    Some(Ok((id, requeue_at))) = passes.join_next() => self.dispatcher.done(&id, requeue_at),
                }
            }
        };
        tokio::select! {
            () = dispatch => {}
            () = stop => {}
        }
        let drain = async {
            while passes.join_next().await.is_some() {}
            self.shared.events.flush().await;
        };
        // Whatever is cut off here, the next operator makes up for.
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, drain).await;
    }
}

/// Returns the time of the next pass, if one is due without any change. A pass that panics loses the config's state,
/// which is only a cache, and harms no other config.
async fn run_pass(shared: &Shared, states: &ConfigStates, id: &ConfigId) -> Option<Instant> {
    let state = states.lock().remove(id);
    let config = shared.configs.get(id)?;
    let mut state =
        state.filter(|state| state.uid == config.owner.uid).unwrap_or_else(|| ConfigState::new(shared, &config));
    let ConfigState { handles, series, memory, .. } = &mut *state;

    let timer = METRICS.reconcile_duration.start_timer();
    let ports = OperatorPorts::new(shared, &config, handles);
    let pass = async {
        let result = reconcile(&ports, &config, memory).await;
        report::send(result.report, shared, &config, series);
        (result.requeue_at, result.had_error, result.is_deferred)
    };
    let pass = Box::pin(pass.instrument(tracing::info_span!("pass", config = %id)));
    let ended = AssertUnwindSafe(pass).catch_unwind().await;
    timer.observe_duration();
    // However the pass ended, this config must not keep the others from removing anything.
    if !matches!(ended, Ok((_, _, true))) {
        shared.registry.note_read(id, config.generation);
    }

    let is_ok = matches!(ended, Ok((_, false, _)));
    METRICS.reconciles.with_label_values(&[if is_ok { "ok" } else { "error" }]).inc();
    let Ok((requeue_at, ..)) = ended else {
        tracing::error!(config = %id, "the pass panicked; this is a bug");
        return Some(Instant::now() + UNWATCHED_POLL);
    };
    states.lock().insert(id.clone(), state);
    requeue_at
}
