//! The DesiredConfigs in the cluster, kept current by a watch. One that does not decode is kept too, as such.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::Status,
    model::{Config, ConfigId},
    plan::{dependencies::is_ready, pacing::StatusThrottle},
};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    queue::{Lane, Queue},
    registry::{Registry, Topic},
};
use crate::cluster::{ApiError, Metadata, watch::Sink};

#[derive(Default)]
struct Cached {
    configs: HashMap<ConfigId, Arc<Config>>,
    /// The status that is being written. Its echo needs no pass.
    expected: HashMap<ConfigId, Arc<Status>>,
    paces: HashMap<ConfigId, StatusThrottle>,
    /// The namespaces whose watch may be missing changes.
    broken_watches: HashSet<String>,
}

pub struct Configs {
    cache: Mutex<Cached>,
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

    /// Names the status that is being written, or with `None` says that the write has ended.
    pub fn expect(&self, id: &ConfigId, status: Option<&Arc<Status>>) {
        let expected = &mut self.cache.lock().expected;
        match status {
            Some(status) => expected.insert(id.clone(), status.clone()),
            None => expected.remove(id),
        };
    }

    /// Returns `None` for a config that is gone.
    pub fn with_pace<T>(&self, id: &ConfigId, with: impl FnOnce(&mut StatusThrottle) -> T) -> Option<T> {
        let Cached { configs, paces, .. } = &mut *self.cache.lock();
        configs.contains_key(id).then(|| with(paces.entry(id.clone()).or_default()))
    }

    /// Takes in a reply, and returns the config as the reply has it. The config may have been deleted since, and must not come back.
    pub fn put_reply(&self, reply: &[u8]) -> Option<Arc<Config>> {
        let object: &RawValue = serde_json::from_slice(reply).ok()?;
        let metadata = Metadata::parse(object).ok()?;
        self.put(&metadata, object, |before| before.is_some_and(|before| before.version() < metadata.version()));
        let known = self.get(&ConfigId::new(&metadata.namespace, &metadata.name))?;
        if known.version() == metadata.version() {
            Some(known)
        } else {
            Config::decode(object.get(), Some(&known)).map(Arc::new)
        }
    }

    /// Takes in one version of a config, if `is_news` says so of the version that is known.
    fn put(&self, metadata: &Metadata, object: &RawValue, is_news: impl Fn(Option<&Config>) -> bool) {
        let id = ConfigId::new(&metadata.namespace, &metadata.name);
        let known = self.get(&id);
        if !is_news(known.as_deref()) {
            return;
        }
        // Decoding takes long, so it is done without the lock, and the question is asked again after it.
        let Some(mut config) = Config::decode(object.get(), known.as_deref()) else {
            tracing::error!(config = %id, "its metadata does not decode, so it is ignored");
            return;
        };
        let mut cache = self.cache.lock();
        let before = cache.configs.get(&id).cloned();
        if !is_news(before.as_deref()) {
            return;
        }

        let earlier_status = before.as_ref().and_then(|before| before.status.as_ref());
        let mut known_statuses = cache.expected.get(&id).into_iter().chain(earlier_status);
        let known_status = known_statuses.find(|status| config.status.as_ref() == Some(status)).cloned();
        let needs_no_pass =
            known_status.is_some() && before.as_ref().is_some_and(|before| is_as_before(&config, before));
        // Equal statuses share their memory.
        config.status = known_status.or(config.status);
        let concerns_dependents = before.as_deref().map(is_ready) != Some(is_ready(&config));
        let same_config = before.filter(|before| before.owner == config.owner);
        if same_config.is_none() {
            cache.paces.remove(&id);
        }
        let is_new_spec = same_config.as_ref().is_none_or(|before| before.generation != config.generation);
        if is_new_spec {
            self.registry.note_new_spec(&config);
        }
        if is_new_spec || same_config.is_some_and(|before| before.parent != config.parent) {
            self.registry.relations.lock().update(&config);
        }
        cache.configs.insert(config.id().clone(), config.into());
        drop(cache);

        if !needs_no_pass {
            self.queue.push(&id, Lane::Bulk);
        }
        if concerns_dependents {
            self.registry.wake_dependents(&id);
        }
        self.registry.announce(&Topic::Config(id));
    }

    /// Whether a watch on configs is broken, so that any config may have changed unseen.
    pub fn may_be_outdated(&self) -> bool {
        !self.cache.lock().broken_watches.is_empty()
    }

    fn set_watch_broken(&self, namespace: &str, is_broken: bool) {
        let broken_watches = &mut self.cache.lock().broken_watches;
        if is_broken {
            broken_watches.insert(namespace.to_owned());
        } else {
            broken_watches.remove(namespace);
        }
    }

    fn remove(&self, id: ConfigId) {
        let mut cache = self.cache.lock();
        cache.configs.remove(&id);
        cache.expected.remove(&id);
        cache.paces.remove(&id);
        drop(cache);
        self.registry.forget(&id);
        self.registry.wake_dependents(&id);
        self.queue.push(&id, Lane::Bulk);
        self.registry.announce(&Topic::Config(id));
    }
}

/// Whether nothing has changed since `before` that calls for a pass, the status aside.
fn is_as_before(config: &Config, before: &Config) -> bool {
    config.spec_version() == before.spec_version()
        && config.is_deleted == before.is_deleted
        && config.reconcile_requested_at == before.reconcile_requested_at
        && config.regenerate_requested_at == before.regenerate_requested_at
        && config.rollback_request == before.rollback_request
        && config.has_orphan_record >= before.has_orphan_record
        && before.finalizers.iter().all(|finalizer| config.finalizers.contains(finalizer))
}

/// Feeds [`Configs`] from the watch on one namespace, or on all.
pub struct ConfigSink {
    pub configs: Arc<Configs>,
    pub namespace: String,
    /// During a list: the configs that it has yet to bring, with the version that each had when it began.
    pub unlisted: Mutex<HashMap<ConfigId, u64>>,
    pub listed: watch::Sender<bool>,
}

impl Sink for ConfigSink {
    fn list_started(&self) {
        let here = self
            .configs
            .all()
            .into_iter()
            .filter(|config| self.namespace.is_empty() || *config.id().namespace == self.namespace);
        *self.unlisted.lock() = here.map(|config| (config.id().clone(), config.version())).collect();
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        let version = metadata.version();
        let at_start = self.unlisted.lock().remove(&ConfigId::new(&metadata.namespace, &metadata.name));
        // After etcd is restored from a backup, the truth has a lower version than what was known before the list.
        let is_news = |before: &Config| {
            before.version() < version || (before.version() > version && at_start == Some(before.version()))
        };
        self.configs.put(metadata, object, |before| before.is_none_or(is_news));
    }

    fn list_finished(&self) {
        let gone: HashSet<_> = self.unlisted.lock().drain().map(|(id, _)| id).collect();
        gone.into_iter().for_each(|id| self.configs.remove(id));
        self.configs.set_watch_broken(&self.namespace, false);
        self.listed.send_replace(true);
    }

    fn interrupted(&self) {
        self.configs.set_watch_broken(&self.namespace, true);
    }

    fn caught_up(&self) {
        self.configs.set_watch_broken(&self.namespace, false);
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        self.configs.remove(ConfigId::new(&metadata.namespace, &metadata.name));
    }

    fn down(&self, error: &ApiError) {
        self.configs.set_watch_broken(&self.namespace, true);
        if error.is_not_found() {
            tracing::error!("the CRD is not installed; run `desiredconfig crd | kubectl apply --server-side -f -`");
        }
    }
}
