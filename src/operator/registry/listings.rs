//! Which configs list which object.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use desiredconfig_core::{
    model::{ConfigId, ObjectKey, TargetCluster},
    pass::ports::Listing,
};

/// 128 bits, keyed at random, so that it can stand in for the key.
type KeyHash = (u64, u64);

/// Stands for a cluster, since the same key names another object in each. It is `None` for the home cluster.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ClusterKey(Option<Arc<str>>);

impl From<TargetCluster<'_>> for ClusterKey {
    fn from(target: TargetCluster) -> Self {
        Self(match target {
            TargetCluster::Home => None,
            TargetCluster::Other(id) => Some(id.into()),
            // No cluster has an empty id.
            TargetCluster::Unidentified => Some("".into()),
        })
    }
}

#[derive(Default)]
pub struct Listings {
    listers: HashMap<KeyHash, Vec<Lister>>,
    hasher: RandomState,
}

#[derive(Clone, PartialEq)]
pub struct Lister {
    pub id: ConfigId,
    /// The object is only in content that the config does not enforce now.
    pub is_held_back: bool,
}

fn entries<'a>(id: &'a ConfigId, listing: &'a Listing) -> impl Iterator<Item = (&'a ObjectKey, Lister)> {
    let enforced = listing.enforced.iter().map(|key| (key, Lister { id: id.clone(), is_held_back: false }));
    enforced.chain(listing.held_back.iter().map(|key| (key, Lister { id: id.clone(), is_held_back: true })))
}

impl Listings {
    fn hash(&self, cluster: &ClusterKey, key: &ObjectKey) -> KeyHash {
        (self.hasher.hash_one((0, cluster, key)), self.hasher.hash_one((1, cluster, key)))
    }

    /// A config adds its new listing before it removes the old one, so no moment finds an object of both unlisted.
    pub fn add(&mut self, id: &ConfigId, cluster: &ClusterKey, listing: &Listing) {
        for (key, lister) in entries(id, listing) {
            let listers = self.listers.entry(self.hash(cluster, key)).or_default();
            listers.reserve_exact(1);
            listers.push(lister);
        }
    }

    pub fn remove(&mut self, id: &ConfigId, cluster: &ClusterKey, listing: &Listing) {
        for (key, lister) in entries(id, listing) {
            let hash = self.hash(cluster, key);
            let Some(listers) = self.listers.get_mut(&hash) else { continue };
            if let Some(position) = listers.iter().position(|other| *other == lister) {
                listers.remove(position);
            }
            if listers.is_empty() {
                self.listers.remove(&hash);
            }
        }
    }

    pub fn listers(&self, cluster: &ClusterKey, key: &ObjectKey) -> Vec<Lister> {
        self.listers.get(&self.hash(cluster, key)).cloned().unwrap_or_default()
    }
}
