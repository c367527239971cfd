//! Starts the watches, and runs the passes that they queue.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::model::{Config, ConfigId, ObjectKey};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use super::{
    configs::ConfigSink,
    definitions,
    object_watch::ObjectWatch,
    queue::{Dispatcher, Queue},
    shared::{Settings, Shared},
    world::{Handles, World},
};
use crate::{
    cluster::{Cluster, Resource, watch::Watch},
    reconcile::{BLIND_POLL, Memory, reconcile},
    telemetry::metrics::METRICS,
};

pub struct Operator {
    shared: Arc<Shared>,
    dispatcher: Dispatcher,
    /// A pass takes its config's part out, and puts it back.
    kept: Arc<Mutex<HashMap<ConfigId, Box<Kept>>>>,
}

/// All that lasts from one pass over a config to the next.
struct Kept {
    uid: Arc<str>,
    handles: Handles,
    memory: Memory<ObjectWatch>,
}

impl Kept {
    fn new(shared: &Shared, config: &Config) -> Box<Self> {
        let handles = Handles::new(shared, config.id());
        Box::new(Self { uid: config.owner.uid.clone(), handles, memory: Memory::default() })
    }
}

impl Operator {
    pub fn new(cluster: Arc<Cluster>, settings: Settings) -> Self {
        let (queue, dispatcher) = Queue::new(settings.concurrency);
        Self { shared: Shared::new(cluster, settings, queue).into(), dispatcher, kept: Arc::default() }
    }

    /// Returns once all configs are known. A standby gets this far.
    pub async fn follow_configs(&self) {
        let Shared { settings, cluster, configs, .. } = &*self.shared;
        let mut namespaces = settings.watch_namespaces.clone();
        namespaces.extend(namespaces.is_empty().then(String::new));
        let mut pending = Vec::new();
        for namespace in namespaces {
            let (listed, is_listed) = watch::channel(false);
            let sink = ConfigSink {
                configs: configs.clone(),
                namespace: namespace.clone(),
                unlisted: Default::default(),
                listed,
            };
            let (client, resource, period) = (cluster.client.clone(), Resource::configs(), settings.watch_period);
            tokio::spawn(Watch { client, resource, namespace, period, sink: sink.into() }.run());
            pending.push(is_listed);
        }
        for mut is_listed in pending {
            let _ = is_listed.wait_for(|listed| *listed).await;
        }
    }

    /// Tracks every object in every inventory before any list begins, so that a restart reads none of them by itself.
    pub async fn fill_cache(&self) {
        let shared = &self.shared;
        if shared.settings.watch_namespaces.is_empty() {
            tokio::spawn(definitions::follow_crds(shared.clone()));
        }
        tokio::spawn(definitions::follow_control_plane(shared.clone()));
        let mut kinds = HashMap::new();
        for config in shared.configs.all() {
            let Some(status) = &config.status else { continue };
            let mut kept = Kept::new(shared, &config);
            let is_active = config.spec.as_ref().is_ok_and(|spec| !spec.suspend);
            for entry in status.resources.iter().filter(|entry| is_active && entry.uid.is_some()) {
                let id = (entry.api_version.clone(), entry.kind.clone());
                if !kinds.contains_key(&id) {
                    kinds.insert(id.clone(), shared.cluster.catalog.resolve(&id.0, &id.1).await.ok());
                }
                let Some(Some(resource)) = kinds.get(&id) else { continue };
                let (key, mut watch) =
                    (resource.key(&entry.namespace, &entry.name), ObjectWatch::new(&kept.handles.wake));
                watch.tracked = Some(shared.cache.track(resource, &key, &watch.signal));
                kept.memory.watch(key, watch);
            }
            let listed = status.resources.iter().filter(|entry| entry.role.is_none()).map(ObjectKey::of_entry);
            kept.handles.listing = Some(shared.registry.list(config.id(), listed.collect()));
            self.kept.lock().insert(config.id().clone(), kept);
        }
        shared.cache.start().await;
    }

    /// Makes passes until `stop`, then gives those under way a moment to record what they did.
    pub async fn work(&mut self, stop: impl Future<Output = ()>) {
        const GRACE: Duration = Duration::from_secs(3);
        let mut passes = JoinSet::new();
        let dispatch = async {
            loop {
                tokio::select! {
                    id = self.dispatcher.next() => drop(passes.spawn(pass(self.shared.clone(), self.kept.clone(), id))),
                    Some(Ok((id, again))) = passes.join_next() => self.dispatcher.done(&id, again),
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
        let _ = tokio::time::timeout(GRACE, drain).await;
    }
}

/// Gives the time of the next pass, if one is due without any change. A pass that panics loses what was kept, which
/// is only a cache, and harms no other config.
async fn pass(
    shared: Arc<Shared>,
    all: Arc<Mutex<HashMap<ConfigId, Box<Kept>>>>,
    id: ConfigId,
) -> (ConfigId, Option<Instant>) {
    let kept = all.lock().remove(&id);
    let Some(config) = shared.configs.get(&id) else { return (id, None) };
    let mut kept = kept.filter(|kept| kept.uid == config.owner.uid).unwrap_or_else(|| Kept::new(&shared, &config));
    let timer = METRICS.reconcile_duration.start_timer();
    let Kept { handles, memory, .. } = &mut *kept;
    let mut world = World::new(&shared, &config, handles);
    let work = Box::pin(reconcile(&mut world, &config, memory).instrument(tracing::info_span!("pass", config = %id)));
    let passed = AssertUnwindSafe(work).catch_unwind().await.ok();
    timer.observe_duration();
    // However it ended, this config must not keep the others from removing anything.
    shared.registry.note_read(&id, config.generation);
    let is_ok = passed.as_ref().is_some_and(|passed| !passed.had_error);
    METRICS.reconciles.with_label_values(&[if is_ok { "ok" } else { "error" }]).inc();
    let Some(passed) = passed else {
        tracing::error!(config = %id, "the pass panicked; this is a bug");
        return (id, Some(Instant::now() + BLIND_POLL));
    };
    all.lock().insert(id.clone(), kept);
    (id, passed.again)
}
