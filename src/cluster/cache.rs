//! One watch for each kind in use, shared by all configs. It runs for as long as somebody holds a handle to it.
//!
//! The watches have the operator's rights. [`TrackedObject::read`] therefore asks whether the reader may see an object.
//! While a watch is down, reads go to the server instead, so nothing is judged from data that is known to be stale.

mod object;
mod sets;
mod shared_watch;

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use desiredconfig_core::{discovery::Resource, model::ObjectKey, readiness::WorkloadId};
pub use object::TrackedObject;
use parking_lot::Mutex;
pub use sets::{TrackedPods, TrackedQuery};
use shared_watch::SharedWatch;
use tokio::{sync::watch, task::AbortHandle};

pub use super::store::ObjectQuery;
use super::{
    actor::ObjectClient,
    error::ApiError,
    handle::Cluster,
    reviews::Disclosure,
    signal::ChangeSignal,
    store::{Store, WatchState},
    watch::Watch,
};

/// How long [`WatchCache::start`] waits for the first lists.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// What one watch covers.
#[derive(PartialEq, Eq, Hash)]
struct WatchScope {
    resource: Arc<Resource>,
    /// An empty namespace stands for all namespaces.
    namespace: String,
}

/// The live objects that configs read, kept current by watches.
pub struct WatchCache {
    cluster: Arc<Cluster>,
    /// The namespaces that may be watched. An empty list stands for the whole cluster.
    namespaces: Vec<String>,
    /// Whether each namespace has watches of its own, because the user may not watch the whole cluster.
    is_per_namespace: AtomicBool,
    watch_timeout: Duration,
    watches: Mutex<HashMap<WatchScope, Weak<SharedWatch>>>,
    is_started: watch::Sender<bool>,
}

impl WatchCache {
    /// No watch begins before [`Self::start`]. An empty list of namespaces stands for the whole cluster.
    pub fn new(cluster: Arc<Cluster>, namespaces: Vec<String>, watch_timeout: Duration) -> Self {
        let is_per_namespace = AtomicBool::new(!namespaces.is_empty());
        Self {
            cluster,
            namespaces,
            is_per_namespace,
            watch_timeout,
            watches: Mutex::default(),
            is_started: watch::Sender::new(false),
        }
    }

    /// Lets the watches begin, and waits for their first lists. What is tracked before this needs no read of its own.
    pub async fn start(&self) {
        self.is_started.send_replace(true);
        let watches: Vec<_> = self.watches.lock().values().filter_map(Weak::upgrade).collect();
        let lists = futures::future::join_all(watches.iter().map(|watch| watch.list_ended()));
        // The readers of a watch that is still listing ask the server instead.
        let _ = tokio::time::timeout(START_TIMEOUT, lists).await;
    }

    /// Says whether the watches that begin from now on cover one namespace each, or the whole cluster.
    pub(super) fn watch_each_namespace(&self, is_per_namespace: bool) {
        self.is_per_namespace.store(is_per_namespace, Ordering::Relaxed);
    }

    /// Returns whether objects in this namespace may be watched.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|covered| covered == namespace)
    }

    /// Tracks one object for as long as the handle lives, and raises the signal whenever the object changes.
    pub fn track(&self, resource: &Arc<Resource>, key: &ObjectKey, signal: &Arc<ChangeSignal>) -> TrackedObject {
        TrackedObject::new(self.shared_watch(resource, &key.namespace), key, signal)
    }

    /// Puts a handle to the object into `handle`, unless that holds one already. No watch is started for an identity
    /// that may not see the object.
    pub async fn track_if_permitted<'a>(
        &self,
        actor: &ObjectClient,
        handle: &'a mut Option<TrackedObject>,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        signal: &Arc<ChangeSignal>,
    ) -> Result<&'a TrackedObject, ApiError> {
        let tracked = match handle.take() {
            Some(tracked) if tracked.resource() == resource => tracked,
            _ => {
                actor.require_get(resource, key, Disclosure::Absence).await?;
                self.track(resource, key, signal)
            }
        };
        Ok(handle.insert(tracked))
    }

    /// Tracks the pods of one workload, and raises the signal whenever their facts change.
    pub fn track_pods(&self, pods: &Arc<Resource>, workload: WorkloadId, signal: &Arc<ChangeSignal>) -> TrackedPods {
        TrackedPods::new(self.shared_watch(pods, &workload.namespace), workload, signal)
    }

    /// Raises the signal whenever the query's result may have changed. It keeps no objects.
    pub fn subscribe(&self, resource: &Arc<Resource>, query: ObjectQuery, signal: &Arc<ChangeSignal>) -> TrackedQuery {
        TrackedQuery::new(self.shared_watch(resource, &query.namespace), query, signal)
    }

    /// Returns the watch that covers this kind in this namespace, and starts it if there is none.
    fn shared_watch(&self, resource: &Arc<Resource>, namespace: &str) -> Arc<SharedWatch> {
        let watched_namespace = if self.is_per_namespace.load(Ordering::Relaxed) { namespace } else { "" };
        let scope = WatchScope { resource: resource.clone(), namespace: watched_namespace.to_owned() };
        let mut watches = self.watches.lock();
        if let Some(watch) = watches.get(&scope).and_then(Weak::upgrade) {
            return watch;
        }
        let store = Arc::new(Store::new(self.cluster.clone(), resource.clone()));
        let task = if resource.watchable && self.covers(namespace) {
            Some(self.spawn_watch(&scope, store.clone()))
        } else {
            store.state.send_replace(WatchState::Down);
            None
        };
        let watch = Arc::new(SharedWatch { store, task });
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert(scope, Arc::downgrade(&watch));
        watch
    }

    fn spawn_watch(&self, scope: &WatchScope, store: Arc<Store>) -> AbortHandle {
        let watch = Watch {
            client: self.cluster.client.clone(),
            resource: scope.resource.clone(),
            namespace: scope.namespace.clone(),
            timeout: self.watch_timeout,
            sink: store,
        };
        let mut is_started = self.is_started.subscribe();
        let task = tokio::spawn(async move {
            if is_started.wait_for(|is_started| *is_started).await.is_ok() {
                watch.run().await;
            }
        });
        task.abort_handle()
    }
}
