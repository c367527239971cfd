//! The DesiredConfigs in the cluster, kept current by a watch. One that does not decode is kept too, as such.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    queue::{Lane, Queue},
    registry::{Registry, Topic},
};
use crate::{
    api::{Spec, Status, describe_decode_error, names},
    cluster::{ApiError, Metadata, Resource, watch::Sink},
    plan::claim::{Claimant, ConfigId},
};

pub static CONFIGS: LazyLock<Arc<Resource>> =
    LazyLock::new(|| Resource::known(names::API_VERSION, names::KIND, names::PLURAL, true));

pub struct Config {
    pub claimant: Claimant,
    pub resource_version: String,
    version: u64,
    pub wishes: Wishes,
    /// Seen once, this holds: the garbage collector soon takes the `orphan` finalizer off again.
    pub orphans: bool,
    pub spec: Result<Arc<Spec>, String>,
    /// `None` if it does not decode. It may hold an inventory, so it must not be overwritten.
    pub status: Option<Arc<Status>>,
    /// The size of all but the status.
    pub bytes: usize,
}

/// The metadata that calls for a pass when it changes.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Wishes {
    uid: String,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub finalizers: Vec<String>,
    pub annotations: Annotations,
}

#[derive(Default, Deserialize, PartialEq)]
pub struct Annotations {
    #[serde(rename = "desiredconfig.dev/reconcile-requested-at")]
    pub reconcile_requested_at: Option<String>,
}

impl Config {
    pub fn id(&self) -> &ConfigId {
        &self.claimant.id
    }

    pub fn has_finalizer(&self) -> bool {
        self.wishes.finalizers.iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    fn decode(metadata: &Metadata, object: &RawValue, before: Option<&Self>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Parts<'a> {
            metadata: Wishes,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }
        let Parts { metadata: wishes, spec, status } = serde_json::from_str(object.get()).ok()?;
        let before = before.filter(|before| before.wishes.uid == wishes.uid);
        let id = || ConfigId::new(&metadata.namespace, &metadata.name);
        let (spec, status) = (spec.map_or("{}", RawValue::get), status.map_or("{}", RawValue::get));
        Some(Self {
            claimant: before
                .map_or_else(|| Claimant { id: id(), uid: wishes.uid.as_str().into() }, |b| b.claimant.clone()),
            resource_version: metadata.resource_version.to_string(),
            version: metadata.version(),
            orphans: before.is_some_and(|before| before.orphans)
                || (wishes.deletion_timestamp.is_some() && wishes.finalizers.iter().any(|name| name == "orphan")),
            spec: match before {
                Some(before) if before.wishes.generation == wishes.generation => before.spec.clone(),
                _ => serde_json::from_str(spec)
                    .map_err(|error| format!("the stored spec does not decode: {}", describe_decode_error(&error))),
            },
            status: serde_json::from_str(status).ok(),
            bytes: object.get().len().saturating_sub(status.len()),
            wishes,
        })
    }
}

#[derive(Default)]
struct State {
    configs: HashMap<ConfigId, Arc<Config>>,
    /// The status that is being written. Its echo needs no pass.
    expected: HashMap<ConfigId, Arc<Status>>,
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

    /// Takes in the reply to a write. The config may have been deleted since, and must not come back.
    pub fn put_reply(&self, reply: &[u8]) -> Option<()> {
        let object: &RawValue = serde_json::from_slice(reply).ok()?;
        let metadata = Metadata::of(object).ok()?;
        self.put(&metadata, object, |before| before.is_some_and(|before| before.version < metadata.version()))
    }

    fn put(&self, metadata: &Metadata, object: &RawValue, is_news: impl Fn(Option<&Config>) -> bool) -> Option<()> {
        let id = ConfigId::new(&metadata.namespace, &metadata.name);
        let before = self.get(&id);
        let mut config = is_news(before.as_deref()).then(|| Config::decode(metadata, object, before.as_deref()))??;
        let mut state = self.state.lock();
        let before = state.configs.get(&id).cloned();
        is_news(before.as_deref()).then_some(())?;
        let echo = state.expected.get(&id).filter(|expected| config.status.as_ref() == Some(expected)).cloned();
        let same_status =
            before.as_ref().filter(|before| before.status == config.status).and_then(|b| b.status.clone());
        let known_status = echo.or(same_status);
        let is_calm =
            known_status.is_some() && before.as_ref().is_some_and(|before| before.wishes.are_met_by(&config.wishes));
        config.status = known_status.or(config.status);
        let generation = config.wishes.generation;
        let is_new_spec = before
            .is_none_or(|before| before.wishes.generation != generation || before.wishes.uid != config.wishes.uid);
        if is_new_spec && config.status.as_ref().is_some_and(|status| status.observed_generation != generation) {
            self.registry.note_unread(&id, generation);
        }
        state.configs.insert(config.id().clone(), config.into());
        drop(state);
        if !is_calm {
            self.queue.push(&id, Lane::Bulk);
        }
        self.registry.announce(&Topic::Config(id));
        Some(())
    }

    fn remove(&self, id: ConfigId) {
        let mut state = self.state.lock();
        state.configs.remove(&id);
        state.expected.remove(&id);
        drop(state);
        self.registry.forget(&id);
        self.queue.push(&id, Lane::Bulk);
        self.registry.announce(&Topic::Config(id));
    }
}

impl Wishes {
    /// Nothing changed, unless a finalizer was added.
    fn are_met_by(&self, new: &Self) -> bool {
        (&self.uid, self.generation, &self.deletion_timestamp, &self.annotations)
            == (&new.uid, new.generation, &new.deletion_timestamp, &new.annotations)
            && self.finalizers.iter().all(|finalizer| new.finalizers.contains(finalizer))
    }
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
        *self.unlisted.lock() = here.map(|config| (config.id().clone(), config.version)).collect();
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        let version = metadata.version();
        let at_start = self.unlisted.lock().remove(&ConfigId::new(&metadata.namespace, &metadata.name));
        // After etcd is restored from a backup, the truth has a lower version than what was known before the list.
        let is_news = |before: &Config| {
            before.version < version || (before.version > version && at_start == Some(before.version))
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

    fn blind(&self, _: &ApiError) {}
}
