//! What configs need to know of each other: who lists which object, who is related to whom, and who waits for whom.

mod followers;
mod listings;
mod relations;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    model::{Config, ConfigId},
    pass::ports::Listing,
    plan::{
        dependencies,
        dependency_graph::{Component, Graph},
    },
};
use followers::Followers;
pub use followers::Topic;
use listings::Listings;
pub use listings::{ClusterKey, Lister};
use parking_lot::Mutex;
use relations::Relations;

use super::queue::{Lane, Queue};

pub struct Registry {
    queue: Arc<Queue>,
    pub listings: Mutex<Listings>,
    pub relations: Mutex<Relations>,
    followers: Mutex<Followers>,
    graph: Mutex<Graph>,
    /// The configs whose newest spec no pass has read yet.
    unread: Mutex<HashMap<ConfigId, UnreadSpec>>,
}

struct UnreadSpec {
    config: Box<Config>,
    since: Instant,
}

/// One config's part of the listings, which is withdrawn when this is dropped.
pub struct PublishedListing {
    registry: Arc<Registry>,
    id: ConfigId,
    pub cluster: ClusterKey,
    pub listing: Listing,
}

impl Registry {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self {
            queue,
            listings: Mutex::default(),
            relations: Mutex::default(),
            followers: Mutex::default(),
            graph: Mutex::default(),
            unread: Mutex::default(),
        }
    }

    pub fn publish(self: &Arc<Self>, id: &ConfigId, cluster: ClusterKey, mut listing: Listing) -> PublishedListing {
        listing.enforced.shrink_to_fit();
        self.listings.lock().add(id, &cluster, &listing);
        self.announce_all(&cluster, &listing);
        PublishedListing { registry: self.clone(), id: id.clone(), cluster, listing }
    }

    fn announce_all(&self, cluster: &ClusterKey, listing: &Listing) {
        for key in listing.enforced.iter().chain(&listing.held_back) {
            self.announce(&Topic::Listed(cluster.clone(), key.clone()));
        }
    }

    /// Queues the config at the topic's next change. Call it before reading, in every pass.
    pub fn follow(&self, topic: Topic, id: &ConfigId) {
        self.followers.lock().add(topic, id);
    }

    pub fn announce(&self, topic: &Topic) {
        let followers = self.followers.lock().take(topic);
        for id in &followers {
            self.queue.push(id, Lane::Bulk);
        }
    }

    /// Takes in a config that is new to the operator, or has a new spec. The edit may be as old as `since`.
    pub fn note_new_spec(&self, config: &Config, since: Instant) {
        let id = config.id();
        let mut unread = self.unread.lock();
        let since = unread.get(id).map_or(since, |earlier| earlier.since);
        unread.insert(id.clone(), UnreadSpec { config: config.clone().into(), since });
        drop(unread);
        self.set_dependencies(id, dependencies::of(config).collect());
    }

    /// Notes that a pass has read this generation.
    pub fn note_read(&self, id: &ConfigId, generation: i64) {
        let mut unread = self.unread.lock();
        if unread.get(id).is_some_and(|spec| spec.config.generation <= generation) {
            unread.remove(id);
        }
    }

    /// Whether a config that changed before this time, and that `matters`, may list objects that nobody knows of yet.
    pub fn has_unread_before(&self, time: Instant, matters: impl Fn(&Config) -> bool) -> bool {
        self.unread.lock().values().any(|spec| spec.since < time && matters(&spec.config))
    }

    /// Forgets a config that is gone.
    pub fn forget(&self, id: &ConfigId) {
        self.unread.lock().remove(id);
        self.set_dependencies(id, HashSet::new());
        self.relations.lock().remove(id);
        self.followers.lock().forget(id);
    }

    fn set_dependencies(&self, id: &ConfigId, dependencies: HashSet<ConfigId>) {
        let with_other_cycles = self.graph.lock().set(id, dependencies);
        for member in &with_other_cycles {
            self.queue.push(member, Lane::Bulk);
        }
    }

    /// Returns the cycle of `dependsOn` that goes through both configs. Each is queued when that changes.
    pub fn cycle_through(&self, one: &ConfigId, other: &ConfigId) -> Option<Arc<Component>> {
        self.graph.lock().component_of(one, other).cloned()
    }

    /// A pass checks every dependency, so a config that has many gathers their changes for a moment.
    pub fn wake_dependents(&self, id: &ConfigId) {
        const DELAY_FOR_EACH: Duration = Duration::from_millis(2);
        let graph = self.graph.lock();
        let now = Instant::now();
        for dependent in graph.dependents(id) {
            let others = graph.count_dependencies(dependent).saturating_sub(1).min(500);
            self.queue.push_at(dependent, now + DELAY_FOR_EACH * others as u32);
        }
    }
}

impl Drop for PublishedListing {
    fn drop(&mut self) {
        self.registry.listings.lock().remove(&self.id, &self.cluster, &self.listing);
        self.registry.announce_all(&self.cluster, &self.listing);
    }
}
