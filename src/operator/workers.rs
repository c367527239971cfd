//! Starts the watches, and runs the passes that they queue.

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    model::{Config, ConfigId},
    pass::{UNWATCHED_POLL, reconcile},
};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::{
    configs::ConfigSink,
    definitions,
    duties::{Duties, Permit},
    ports::OperatorPorts,
    queue::{Dispatcher, Queue},
    quotas, report,
    shared::{Settings, Shared},
    state::{ConfigState, ResolvedKinds},
};
use crate::{
    cluster::{
        Cluster, Resource,
        watch::{Sink, Watch},
        write_deadline::until_deadline,
    },
    telemetry::metrics::METRICS,
};

/// How long the passes that are under way get to record what they did, when the operator stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Operator {
    pub(super) shared: Arc<Shared>,
    dispatcher: Dispatcher,
    pub(super) duties: Arc<Mutex<Duties>>,
    /// This is held while the inventories at home are being tracked, before which no list should begin.
    pub(super) tracking: Arc<tokio::sync::Mutex<()>>,
}

impl Operator {
    pub fn new(cluster: Arc<Cluster>, settings: Settings) -> Self {
        let (queue, dispatcher) = Queue::new(settings.concurrency);
        Self {
            shared: Shared::new(cluster, settings, queue).into(),
            dispatcher,
            duties: Arc::default(),
            tracking: Arc::default(),
        }
    }

    /// Returns once all configs are known. A standby gets this far.
    pub async fn follow_configs(&self) {
        let mut pending = Vec::new();
        for namespace in self.shared.settings.watch_scopes() {
            for (resource, is_of_sets) in [(Resource::configs(), false), (Resource::sets(), true)] {
                let (listed, is_listed) = watch::channel(false);
                let configs = self.shared.configs.clone();
                let sink = ConfigSink {
                    configs,
                    is_of_sets,
                    namespace: namespace.clone(),
                    unlisted: Mutex::default(),
                    listed,
                };
                self.start_watch(resource, namespace.clone(), sink.into());
                pending.push(is_listed);
            }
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

    /// Begins to run the leader's configs. It tracks every object in their inventories before any list begins, so that a
    /// restart reads none of them by itself.
    pub async fn lead(&self) {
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
        let tracking = self.tracking.lock().await;
        let mut kinds = ResolvedKinds::new();
        let mut states = Vec::new();
        for config in shared.configs.all().iter().filter(|config| shared.leased_cluster(config).is_none()) {
            let mut state = ConfigState::restored(shared, config);
            state.track_inventory(shared, config, &mut kinds).await;
            states.push((config.id().clone(), state));
        }
        drop(tracking);
        shared.cache.start().await;
        self.duties.lock().lead(shared, states);
    }

    /// Makes passes until `stop`, then gives those under way a moment to record what they did.
    pub async fn work(&self, stop: impl Future<Output = ()>) {
        let mut passes = JoinSet::new();
        let dispatch = async {
            loop {
                tokio::select! {
                    id = self.dispatcher.next() => {
                        let (shared, duties) = (self.shared.clone(), self.duties.clone());
                        passes.spawn(async move {
                            let requeue_at = run_if_own(&shared, &duties, &id).await;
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

/// Makes a pass if the config is this replica's. Returns the time of the next, if one is due without any change.
async fn run_if_own(shared: &Shared, duties: &Mutex<Duties>, id: &ConfigId) -> Option<Instant> {
    let config = shared.configs.get(id);
    let Permit { mut state, deadline } = duties.lock().begin_pass(shared, id, config.as_deref())?;
    let config = config?;
    let pass = run_pass(shared, &config, &mut state);
    let ended = match deadline {
        Some(deadline) => until_deadline(deadline, pass).await.flatten(),
        None => pass.await,
    };
    // A pass that panics or is cut off loses the config's state, which is only a cache, and harms no other config.
    let Some(Finished { requeue_at }) = ended else { return Some(Instant::now() + UNWATCHED_POLL) };
    duties.lock().states.insert(id.clone(), state);
    requeue_at
}

struct Finished {
    requeue_at: Option<Instant>,
}

/// Returns `None` if the pass panics.
async fn run_pass(shared: &Shared, config: &Config, state: &mut ConfigState) -> Option<Finished> {
    let id = config.id();
    let ConfigState { handles, series, memory, .. } = state;

    let timer = METRICS.reconcile_duration.start_timer();
    let ports = OperatorPorts::new(shared, config, handles);
    let pass = async {
        let result = reconcile(&ports, config, memory).await;
        report::send(result.report, shared, config, series);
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
        return None;
    };
    Some(Finished { requeue_at })
}
