//! Which configs want a pass when something changes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::model::{ConfigId, ObjectKey};

use super::listings::ClusterKey;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Config(ConfigId),
    /// The health or the version of the cluster that this Secret reaches.
    Cluster(ObjectKey),
    /// The CRDs of an API group, at home or in the cluster that this Secret reaches.
    Group(Option<ObjectKey>, Arc<str>),
    /// A config has begun or ceased to list this object in this cluster.
    Listed(ClusterKey, ObjectKey),
}

#[derive(Default)]
pub struct Followers {
    by_topic: HashMap<Topic, HashSet<ConfigId>>,
    /// Configs that are gone, and may still be in `by_topic`. Searching all of that for each would be quadratic.
    gone: HashSet<ConfigId>,
}

impl Followers {
    pub fn add(&mut self, topic: Topic, id: &ConfigId) {
        self.gone.remove(id);
        self.by_topic.entry(topic).or_default().insert(id.clone());
    }

    /// Returns the topic's followers, which then follow it no longer.
    pub fn take(&mut self, topic: &Topic) -> HashSet<ConfigId> {
        self.by_topic.remove(topic).unwrap_or_default()
    }

    pub fn forget(&mut self, id: &ConfigId) {
        self.gone.insert(id.clone());
        if self.gone.len() * 8 >= self.by_topic.len() {
            self.by_topic.retain(|_, followers| {
                followers.retain(|follower| !self.gone.contains(follower));
                !followers.is_empty()
            });
            self.gone.clear();
        }
    }
}
