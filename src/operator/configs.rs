//! The cache of the cluster's configs and sets, which watches keep current. Each change that calls for a pass queues one.
//!
//! A config whose spec does not decode is cached with that error, so that its status can report it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    api::Status,
    model::{Config, ConfigId},
    plan::{dependencies::is_ready, pacing::StatusThrottle},
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    queue::{Lane, Queue},
    registry::{Registry, Topic},
};
use crate::cluster::{ApiError, Metadata, watch::Sink};

/// A watch that is back sooner was only cut, as some load balancers do every few minutes.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Cache {
    configs: HashMap<ConfigId, Arc<Config>>,
    /// The statuses that are being written. When the watch brings one of them back, the config needs no pass.
    expected_statuses: HashMap<ConfigId, Arc<Status>>,
    status_throttles: HashMap<ConfigId, StatusThrottle>,
    /// The namespaces whose watch may be missing changes, and since when.
    broken_watches: HashMap<String, Instant>,
    /// When a watch last came back from an outage.
    outage_ended_at: Option<Timestamp>,
}

/// The cached configs.
pub struct Configs {
    cache: Mutex<Cache>,
    queue: Arc<Queue>,
    registry: Arc<Registry>,
}

impl Configs {
    pub fn new(queue: Arc<Queue>, registry: Arc<Registry>) -> Self {
        Self { cache: Mutex::default(), queue, registry }
    }

    pub fn get(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.cache.lock().configs.get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Config>> {
        self.cache.lock().configs.values().cloned().collect()
    }

    /// Notes the status that is about to be written, so that the write does not cause another pass.
    pub fn begin_status_write(&self, id: &ConfigId, status: Arc<Status>) {
        self.cache.lock().expected_statuses.insert(id.clone(), status);
    }

    /// Notes that the write has ended, whether or not it succeeded.
    pub fn end_status_write(&self, id: &ConfigId) {
        self.cache.lock().expected_statuses.remove(id);
    }

    /// Calls `action` with the throttle of a config's status writes. Returns `None` if the config is gone.
    pub fn with_status_throttle<T>(&self, id: &ConfigId, action: impl FnOnce(&mut StatusThrottle) -> T) -> Option<T> {
        let Cache { configs, status_throttles, .. } = &mut *self.cache.lock();
        configs.contains_key(id).then(|| action(status_throttles.entry(id.clone()).or_default()))
    }

    /// Caches the server's reply to a request for a config, and returns the config as the reply has it.
    ///
    /// Returns `None` for a config that has been deleted since, which the reply must not bring back. It does the same for a
    /// reply that does not decode: the caller then knows no status, and writes none until it has read the config again.
    pub fn put_reply(&self, id: &ConfigId, reply: &[u8]) -> Option<Arc<Config>> {
        let object: &RawValue = serde_json::from_slice(reply).ok()?;
        let metadata = Metadata::parse(object).ok()?;
        self.put(id.clone(), object, |before| before.is_some_and(|before| before.version() < metadata.version()));
        let known = self.get(id)?;
        if known.version() == metadata.version() {
            Some(known)
        } else {
            Config::decode(object.get(), Some(&known)).map(Arc::new)
        }
    }

    /// Caches one version of a config, if `supersedes` returns true for the cached version.
    fn put(&self, id: ConfigId, object: &RawValue, supersedes: impl Fn(Option<&Config>) -> bool) {
        let known = self.get(&id);
        if !supersedes(known.as_deref()) {
            return;
        }
        // Decoding is slow, so it is done without the lock. A newer version may be cached in the meantime.
        let Some(mut config) = Config::decode(object.get(), known.as_deref()) else {
            tracing::error!(config = %id, "its metadata does not decode, so it is ignored");
            return;
        };
        let mut cache = self.cache.lock();
        let before = cache.configs.get(&id).cloned();
        if !supersedes(before.as_deref()) {
            return;
        }

        let earlier_status = before.as_ref().and_then(|before| before.status.as_ref());
        let mut known_statuses = cache.expected_statuses.get(&id).into_iter().chain(earlier_status);
        let known_status = known_statuses.find(|status| config.status.as_ref() == Some(status)).cloned();
        let needs_no_pass =
            known_status.is_some() && before.as_ref().is_some_and(|before| is_unchanged(&config, before));
        // Equal statuses share their memory.
        config.status = known_status.or(config.status);
        let has_readiness_changed = before.as_deref().map(is_ready) != Some(is_ready(&config));
        let same_config = before.filter(|before| before.owner == config.owner);
        if same_config.is_none() {
            cache.status_throttles.remove(&id);
        }
        let is_new_spec = same_config.as_ref().is_none_or(|before| before.generation != config.generation);
        if is_new_spec {
            // An edit that a broken watch has held back must still delay the removals that began meanwhile.
            let broken_since = cache.broken_watches.values().min().copied();
            self.registry.note_new_spec(&config, broken_since.unwrap_or_else(Instant::now));
        }
        if is_new_spec || same_config.is_some_and(|before| before.parent != config.parent) {
            self.registry.relations.lock().update(&config);
        }
        self.queue.place(&config);
        cache.configs.insert(config.id().clone(), config.into());
        drop(cache);

        if !needs_no_pass {
            self.queue.push(&id, Lane::Bulk);
        }
        if has_readiness_changed {
            self.registry.wake_dependents(&id);
        }
        self.registry.announce(&Topic::Config(id));
    }

    /// Returns whether a watch on configs is broken, so that any config may have changed unseen.
    pub fn may_be_outdated(&self) -> bool {
        !self.cache.lock().broken_watches.is_empty()
    }

    /// Returns when the last outage of a watch on configs ended, or the present time during one.
    pub fn last_outage(&self) -> Option<Timestamp> {
        let cache = self.cache.lock();
        let is_down = cache.broken_watches.values().any(|since| since.elapsed() >= SHORTEST_OUTAGE);
        if is_down { Some(Timestamp::now()) } else { cache.outage_ended_at }
    }

    fn set_watch_broken(&self, namespace: &str, is_broken: bool) {
        let Cache { broken_watches, outage_ended_at, .. } = &mut *self.cache.lock();
        if is_broken {
            broken_watches.entry(namespace.to_owned()).or_insert_with(Instant::now);
        } else if broken_watches.remove(namespace).is_some_and(|since| since.elapsed() >= SHORTEST_OUTAGE) {
            *outage_ended_at = Some(Timestamp::now());
        }
    }

    fn remove(&self, id: ConfigId) {
        let mut cache = self.cache.lock();
        cache.configs.remove(&id);
        cache.expected_statuses.remove(&id);
        cache.status_throttles.remove(&id);
        drop(cache);
        self.queue.forget(&id);
        self.registry.forget(&id);
        self.registry.wake_dependents(&id);
        self.queue.push(&id, Lane::Bulk);
        self.registry.announce(&Topic::Config(id));
    }
}

/// Returns whether nothing that calls for a pass has changed since `before`. It does not compare the status.
fn is_unchanged(config: &Config, before: &Config) -> bool {
    config.spec_version() == before.spec_version()
        && config.is_deleted == before.is_deleted
        && config.reconcile_requested_at == before.reconcile_requested_at
        && config.regenerate_requested_at == before.regenerate_requested_at
        && config.rollback_request == before.rollback_request
        && config.approval == before.approval
        && config.set_hold() == before.set_hold()
        && config.has_orphan_record >= before.has_orphan_record
        && before.finalizers.iter().all(|finalizer| config.finalizers.contains(finalizer))
}

/// Feeds [`Configs`] from the watch on one namespace, or on all.
pub struct ConfigSink {
    pub configs: Arc<Configs>,
    pub is_of_sets: bool,
    /// An empty namespace stands for all namespaces.
    pub namespace: String,
    /// The cached configs that the current list has yet to bring, with the version that each had when the list began.
    pub unlisted: Mutex<HashMap<ConfigId, u64>>,
    /// This becomes true when the first list has ended.
    pub listed: watch::Sender<bool>,
}

impl ConfigSink {
    fn id(&self, metadata: &Metadata) -> ConfigId {
        let id = if self.is_of_sets { ConfigId::of_set } else { ConfigId::new };
        id(&metadata.namespace, &metadata.name)
    }

    /// A broken watch holds back every removal. That on sets does not, since it fails for good where their CRD is missing.
    fn set_broken(&self, is_broken: bool) {
        if !self.is_of_sets {
            self.configs.set_watch_broken(&self.namespace, is_broken);
        }
    }
}

impl Sink for ConfigSink {
    fn list_started(&self) {
        let in_scope = self
            .configs
            .all()
            .into_iter()
            .filter(|config| config.id().is_set() == self.is_of_sets)
            .filter(|config| self.namespace.is_empty() || *config.id().namespace == self.namespace);
        *self.unlisted.lock() = in_scope.map(|config| (config.id().clone(), config.version())).collect();
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        let version = metadata.version();
        let version_before_list = self.unlisted.lock().remove(&self.id(metadata));
        // After etcd is restored from a backup, a listed config has a lower version than the cached one.
        let supersedes = |before: &Config| {
            before.version() < version || (before.version() > version && version_before_list == Some(before.version()))
        };
        self.configs.put(self.id(metadata), object, |before| before.is_none_or(supersedes));
    }

    fn list_finished(&self) {
        let deleted = std::mem::take(&mut *self.unlisted.lock());
        for id in deleted.into_keys() {
            self.configs.remove(id);
        }
        self.set_broken(false);
        self.listed.send_replace(true);
    }

    fn interrupted(&self) {
        self.set_broken(true);
    }

    fn caught_up(&self) {
        self.set_broken(false);
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        self.configs.remove(self.id(metadata));
    }

    fn down(&self, error: &ApiError) {
        self.set_broken(true);
        if self.is_of_sets && (error.is_not_found() || error.code == 403) {
            // An upgrade may bring the operator before the CRD or the role. Configs need neither.
            if !self.listed.send_replace(true) {
                tracing::warn!("sets are ignored until their CRD is installed and the operator may list them");
            }
        } else if error.is_not_found() {
            tracing::error!("the CRD is not installed; run `desiredconfig crd | kubectl apply --server-side -f -`");
        }
    }
}
