//! The DesiredConfigs in the cluster, kept current by a watch. One that does not decode is kept too, as such.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::Status,
    model::{Config, ConfigId},
    plan::pacing::StatusPace,
};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    queue::{Lane, Queue},
    registry::{Registry, Topic, dependencies, is_ready},
};
use crate::cluster::{ApiError, Metadata, watch::Sink};

#[derive(Default)]
struct State {
    configs: HashMap<ConfigId, Arc<Config>>,
    /// The status that is being written. Its echo needs no pass.
    expected: HashMap<ConfigId, Arc<Status>>,
    paces: HashMap<ConfigId, StatusPace>,
}

pub struct Configs {
    state: Mutex<State>,
    queue: Arc<Queue>,
    registry: Arc<Registry>,
}

impl Configs {
    pub fn new(queue: Arc<Queue>, registry: Arc<Registry>) -> Self {
        Self { state: Mutex::default(), queue, registry }
    }

    pub fn get(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.state.lock().configs.get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Config>> {
        self.state.lock().configs.values().cloned().collect()
    }

    /// Names the status that is being written, or with `None` says that the write has ended.
    pub fn expect(&self, id: &ConfigId, status: Option<&Arc<Status>>) {
        let expected = &mut self.state.lock().expected;
        match status {
            Some(status) => expected.insert(id.clone(), status.clone()),
            None => expected.remove(id),
        };
    }

    /// `None` for a config that has gone.
    pub fn with_pace<T>(&self, id: &ConfigId, with: impl FnOnce(&mut StatusPace) -> T) -> Option<T> {
        let State { configs, paces, .. } = &mut *self.state.lock();
        configs.contains_key(id).then(|| with(paces.entry(id.clone()).or_default()))
    }

    /// Takes in a reply, and gives the config as it has it. That may have been deleted since, and must not come back.
    pub fn put_reply(&self, reply: &[u8]) -> Option<Arc<Config>> {
        let object: &RawValue = serde_json::from_slice(reply).ok()?;
        let metadata = Metadata::of(object).ok()?;
        self.put(&metadata, object, |before| before.is_some_and(|before| before.version() < metadata.version()));
        let known = self.get(&ConfigId::new(&metadata.namespace, &metadata.name))?;
        if known.version() == metadata.version() {
            Some(known)
        } else {
            Config::decode(object.get(), Some(&known)).map(Arc::new)
        }
    }

    fn put(&self, metadata: &Metadata, object: &RawValue, is_news: impl Fn(Option<&Config>) -> bool) -> Option<()> {
        let id = ConfigId::new(&metadata.namespace, &metadata.name);
        let before = self.get(&id);
        let mut config = is_news(before.as_deref()).then(|| Config::decode(object.get(), before.as_deref()))??;
        let mut state = self.state.lock();
        let before = state.configs.get(&id).cloned();
        is_news(before.as_deref()).then_some(())?;
        let echo = state.expected.get(&id).filter(|expected| config.status.as_ref() == Some(expected)).cloned();
        let same_status =
            before.as_ref().filter(|before| before.status == config.status).and_then(|b| b.status.clone());
        let known_status = echo.or(same_status);
        let is_calm = known_status.is_some() && before.as_ref().is_some_and(|before| is_as(&config, before));
        config.status = known_status.or(config.status);
        let generation = config.generation;
        let concerns_dependents = before.as_deref().map(is_ready) != Some(is_ready(&config));
        if before.as_ref().is_some_and(|before| before.owner != config.owner) {
            state.paces.remove(&id);
        }
        let is_new_spec = before.is_none_or(|before| before.generation != generation || before.owner != config.owner);
        if is_new_spec && config.status.as_ref().is_some_and(|status| status.observed_generation != generation) {
            self.registry.note_unread(&id, generation);
        } else if is_new_spec {
            self.registry.note_read(&id, i64::MAX);
        }
        if is_new_spec {
            self.registry.note_dependencies(config.id(), dependencies(&config).collect());
        }
        state.configs.insert(config.id().clone(), config.into());
        drop(state);
        if !is_calm {
            self.queue.push(&id, Lane::Bulk);
        }
        if concerns_dependents {
            self.registry.wake_dependents(&id);
        }
        self.registry.announce(&Topic::Config(id));
        Some(())
    }

    fn remove(&self, id: ConfigId) {
        let mut state = self.state.lock();
        state.configs.remove(&id);
        state.expected.remove(&id);
        state.paces.remove(&id);
        drop(state);
        self.registry.forget(&id);
        self.registry.wake_dependents(&id);
        self.queue.push(&id, Lane::Bulk);
        self.registry.announce(&Topic::Config(id));
    }
}

/// Whether nothing has changed since `before` that calls for a pass, the status aside.
fn is_as(config: &Config, before: &Config) -> bool {
    let facts = |config: &Config| {
        let spec = config.spec.as_ref().ok().map(Arc::as_ptr);
        (
            config.generation,
            config.is_deleted,
            spec,
            (config.reconcile_requested_at.clone(), config.regenerate_requested_at.clone()),
            config.rollback_request.clone(),
        )
    };
    config.owner == before.owner
        && facts(config) == facts(before)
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
    fn listing(&self) {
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

    fn listed(&self) {
        let gone: HashSet<_> = self.unlisted.lock().drain().map(|(id, _)| id).collect();
        gone.into_iter().for_each(|id| self.configs.remove(id));
        self.listed.send_replace(true);
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        self.configs.remove(ConfigId::new(&metadata.namespace, &metadata.name));
    }

    fn blind(&self, error: &ApiError) {
        if error.is_not_found() {
            tracing::error!("the CRD is not installed; run `desiredconfig crd | kubectl apply --server-side -f -`");
        }
    }
}
