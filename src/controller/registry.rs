//! What configs need to know of each other: who lists which object, and who waits for whom.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;

use super::queue::{Lane, Queue};
use crate::model::{ConfigId, ObjectKey};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Config(ConfigId),
    /// The CRDs of an API group.
    Group(Arc<str>),
    /// A config has begun or ceased to list this object.
    Listed(ObjectKey),
}

pub struct Registry {
    queue: Arc<Queue>,
    /// The configs that have an object in `resources`.
    listings: Mutex<HashMap<ObjectKey, Vec<ConfigId>>>,
    followers: Mutex<HashMap<Topic, HashSet<ConfigId>>>,
    /// Generations whose objects are not in `listings` yet, with the time since when.
    unread: Mutex<HashMap<ConfigId, (i64, Instant)>>,
}

/// One config's part of the listings, which goes when this does.
pub struct Listing {
    registry: Arc<Registry>,
    id: ConfigId,
    keys: Vec<ObjectKey>,
}

impl Registry {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self { queue, listings: Mutex::default(), followers: Mutex::default(), unread: Mutex::default() }
    }

    pub fn list(self: &Arc<Self>, id: &ConfigId, keys: Vec<ObjectKey>) -> Listing {
        let mut listings = self.listings.lock();
        for key in &keys {
            let ids = listings.entry(key.clone()).or_default();
            ids.reserve_exact(1);
            ids.push(id.clone());
        }
        drop(listings);
        keys.iter().for_each(|key| self.announce(&Topic::Listed(key.clone())));
        Listing { registry: self.clone(), id: id.clone(), keys }
    }

    pub fn listers(&self, key: &ObjectKey) -> Vec<ConfigId> {
        self.listings.lock().get(key).cloned().unwrap_or_default()
    }

    /// Queues the config at the topic's next change. Call it before reading, in every pass.
    pub fn follow(&self, topic: Topic, id: &ConfigId) {
        self.followers.lock().entry(topic).or_default().insert(id.clone());
    }

    pub fn announce(&self, topic: &Topic) {
        let followers = self.followers.lock().remove(topic);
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
        self.followers.lock().retain(|_, followers| {
            followers.remove(id);
            !followers.is_empty()
        });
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
        for key in &self.keys {
            let Some(ids) = listings.get_mut(key) else { continue };
            ids.iter().position(|id| *id == self.id).map(|position| ids.remove(position));
            if ids.is_empty() {
                listings.remove(key);
            }
        }
        drop(listings);
        self.keys.iter().for_each(|key| self.registry.announce(&Topic::Listed(key.clone())));
    }
}
