//! What configs need to know of each other: who lists which object, and who waits for whom.

mod graph;

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    api::READY,
    model::{Config, ConfigId, ObjectKey},
};
use graph::{Component, Graph};
use parking_lot::Mutex;

use super::queue::{Lane, Queue};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Config(ConfigId),
    /// The CRDs of an API group.
    Group(Arc<str>),
    /// A config has begun or ceased to list this object.
    Listed(ObjectKey),
}

/// 128 bits, keyed at random, so that it can stand in for the key.
type KeyHash = (u64, u64);

pub struct Registry {
    queue: Arc<Queue>,
    /// The configs that have an object in `resources`.
    listings: Mutex<HashMap<KeyHash, Vec<ConfigId>>>,
    hasher: RandomState,
    followers: Mutex<Followers>,
    graph: Mutex<Graph>,
    /// Generations whose objects are not in `listings` yet, with the time since when.
    unread: Mutex<HashMap<ConfigId, (i64, Instant)>>,
}

#[derive(Default)]
struct Followers {
    of: HashMap<Topic, HashSet<ConfigId>>,
    /// Configs that have gone, and may still be in `of`. Looking through all of it for each would be quadratic.
    gone: HashSet<ConfigId>,
}

pub fn dependencies(config: &Config) -> impl Iterator<Item = ConfigId> {
    let all = config.spec.iter().flat_map(|spec| &spec.depends_on);
    all.map(|named| ConfigId::new(named.namespace.as_deref().unwrap_or(&config.id().namespace), &named.name))
}

/// Whether it lets its dependents go ahead.
pub fn is_ready(config: &Config) -> bool {
    let current = config.status.as_ref().filter(|status| status.observed_generation == config.generation);
    !config.is_deleted && current.is_some_and(|status| status.holds(READY))
}

/// One config's part of the listings, which goes when this does.
pub struct Listing {
    registry: Arc<Registry>,
    id: ConfigId,
    keys: Box<[ObjectKey]>,
}

impl Registry {
    pub fn new(queue: Arc<Queue>) -> Self {
        let (listings, hasher, followers, graph, unread) = Default::default();
        Self { queue, listings, hasher, followers, graph, unread }
    }

    fn hash(&self, key: &ObjectKey) -> KeyHash {
        (self.hasher.hash_one((0, key)), self.hasher.hash_one((1, key)))
    }

    pub fn list(self: &Arc<Self>, id: &ConfigId, keys: Vec<ObjectKey>) -> Listing {
        let mut listings = self.listings.lock();
        for key in &keys {
            let ids = listings.entry(self.hash(key)).or_default();
            ids.reserve_exact(1);
            ids.push(id.clone());
        }
        drop(listings);
        keys.iter().for_each(|key| self.announce(&Topic::Listed(key.clone())));
        Listing { registry: self.clone(), id: id.clone(), keys: keys.into() }
    }

    pub fn listers(&self, key: &ObjectKey) -> Vec<ConfigId> {
        self.listings.lock().get(&self.hash(key)).cloned().unwrap_or_default()
    }

    /// Queues the config at the topic's next change. Call it before reading, in every pass.
    pub fn follow(&self, topic: Topic, id: &ConfigId) {
        let mut followers = self.followers.lock();
        followers.gone.remove(id);
        followers.of.entry(topic).or_default().insert(id.clone());
    }

    pub fn announce(&self, topic: &Topic) {
        let followers = self.followers.lock().of.remove(topic);
        followers.iter().flatten().for_each(|id| self.queue.push(id, Lane::Bulk));
    }

    pub fn note_unread(&self, id: &ConfigId, generation: i64) {
        self.unread.lock().entry(id.clone()).or_insert((generation, Instant::now())).0 = generation;
    }

    pub fn note_read(&self, id: &ConfigId, generation: i64) {
        let mut unread = self.unread.lock();
        if unread.get(id).is_some_and(|(newest, _)| *newest <= generation) {
            unread.remove(id);
        }
    }

    /// Whether a config that changed before this time may list objects that nobody knows of yet.
    pub fn has_unread_before(&self, time: Instant) -> bool {
        self.unread.lock().values().any(|(_, since)| *since < time)
    }

    pub fn forget(&self, id: &ConfigId) {
        self.note_read(id, i64::MAX);
        self.note_dependencies(id, HashSet::new());
        let Followers { of, gone } = &mut *self.followers.lock();
        gone.insert(id.clone());
        if gone.len() * 8 >= of.len() {
            of.retain(|_, followers| {
                followers.retain(|follower| !gone.contains(follower));
                !followers.is_empty()
            });
            gone.clear();
        }
    }

    pub fn note_dependencies(&self, id: &ConfigId, dependencies: HashSet<ConfigId>) {
        let changed = self.graph.lock().set(id, dependencies);
        changed.iter().for_each(|member| self.queue.push(member, Lane::Bulk));
    }

    /// If a cycle of `dependsOn` goes through both. Each is queued when that changes.
    pub fn component_of(&self, one: &ConfigId, other: &ConfigId) -> Option<Arc<Component>> {
        self.graph.lock().component_of(one, other).cloned()
    }

    /// A pass looks at every dependency, so a config with many gathers their changes for a moment.
    pub fn wake_dependents(&self, id: &ConfigId) {
        const FOR_EACH: Duration = Duration::from_millis(2);
        let (graph, now) = (self.graph.lock(), Instant::now());
        for dependent in graph.dependents(id) {
            let others = graph.count_dependencies(dependent).saturating_sub(1).min(500);
            self.queue.push_at(dependent, now + FOR_EACH * others as u32);
        }
    }
}

impl Listing {
    pub fn keys(&self) -> &[ObjectKey] {
        &self.keys
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut listings = self.registry.listings.lock();
        for hash in self.keys.iter().map(|key| self.registry.hash(key)) {
            let Some(ids) = listings.get_mut(&hash) else { continue };
            ids.iter().position(|id| *id == self.id).map(|position| ids.remove(position));
            if ids.is_empty() {
                listings.remove(&hash);
            }
        }
        drop(listings);
        self.keys.iter().for_each(|key| self.registry.announce(&Topic::Listed(key.clone())));
    }
}
