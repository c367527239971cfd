//! The config that a pass is about, its identity, and what the operator holds for it.

use std::sync::Arc;

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, ConfigId, Error, Severity},
    pass::ports::Listing,
};
use parking_lot::Mutex;

use super::{link::Link, target_access::TargetAccess};
use crate::{
    cluster::{ApiError, ObjectClient, explain, signal::Enqueue},
    operator::{
        queue::Lane,
        registry::{ClusterKey, PublishedListing},
        shared::Shared,
    },
    source::SourceWorkers,
};

#[derive(Clone)]
pub struct Context<'a> {
    pub shared: &'a Shared,
    pub config: &'a Config,
    pub handles: &'a Handles,
    /// The config's identity at home.
    pub actor: ObjectClient,
}

/// What the operator holds for one config for as long as that exists, beside the pass's own memory.
pub struct Handles {
    /// Queues the config for a correction.
    pub wake: Enqueue,
    listing: Mutex<Option<PublishedListing>>,
    pub(super) link: Mutex<Option<Box<Link>>>,
    pub(super) source_workers: Mutex<SourceWorkers>,
}

/// Returns a function that queues the config in this lane.
pub(super) fn waker(shared: &Shared, id: &ConfigId, lane: Lane) -> Enqueue {
    let (queue, id) = (shared.queue.clone(), id.clone());
    Arc::new(move || queue.push(&id, lane))
}

impl Handles {
    pub fn new(shared: &Shared, id: &ConfigId) -> Self {
        Self {
            wake: waker(shared, id, Lane::Urgent),
            listing: Mutex::default(),
            link: Mutex::default(),
            source_workers: Mutex::default(),
        }
    }

    /// Replaces the config's listing, unless it is the same.
    pub fn publish(&self, shared: &Shared, config: &Config, listing: Listing) {
        let cluster = ClusterKey::from(config.target());
        let mut published = self.listing.lock();
        if published.as_ref().is_none_or(|published| published.listing != listing || published.cluster != cluster) {
            *published = Some(shared.registry.publish(config.id(), cluster, listing));
        }
    }
}

impl Context<'_> {
    /// Explains an error that quotes nothing of a manifest.
    pub fn explain(&self, error: &ApiError) -> Error {
        explain(error, &self.actor, Secrecy::Public)
    }

    /// Returns the cluster that the objects go to. For a config that names another one, that is never the home cluster.
    pub fn target(&self) -> Result<TargetAccess, Error> {
        let has_other_cluster = self.config.spec.as_ref().is_ok_and(|spec| spec.cluster.is_some())
            || self.config.status.as_ref().is_some_and(|status| status.cluster.is_some());
        if !has_other_cluster {
            return Ok(TargetAccess { actor: self.actor.clone(), cache: self.shared.cache.clone() });
        }
        let link = self.handles.link.lock();
        let other = link.as_ref().and_then(|link| link.cluster());
        let other = &other.ok_or_else(|| Error::new(Severity::Transient, "its cluster is not connected"))?.monitored;
        Ok(TargetAccess { actor: ObjectClient::without_impersonation(&other.cluster), cache: other.cache.clone() })
    }
}
