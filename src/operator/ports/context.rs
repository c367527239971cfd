//! The config that a pass is about, its identity, and what the operator holds for it.

use std::sync::Arc;

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, ConfigId, Error},
    pass::ports::Listing,
};
use parking_lot::Mutex;

use crate::{
    cluster::{ApiError, ObjectClient, explain, signal::Enqueue},
    operator::{queue::Lane, registry::PublishedListing, shared::Shared},
    source::SourceWorkers,
};

#[derive(Clone)]
pub struct Context<'a> {
    pub shared: &'a Shared,
    pub config: &'a Config,
    pub handles: &'a Handles,
    /// The config's identity.
    pub actor: ObjectClient,
}

/// What the operator holds for one config for as long as that exists, beside the pass's own memory.
pub struct Handles {
    /// Queues the config for a correction.
    pub wake: Enqueue,
    listing: Mutex<Option<PublishedListing>>,
    pub(super) source_workers: Mutex<SourceWorkers>,
}

/// Returns a function that queues the config in this lane.
pub(super) fn waker(shared: &Shared, id: &ConfigId, lane: Lane) -> Enqueue {
    let (queue, id) = (shared.queue.clone(), id.clone());
    Arc::new(move || queue.push(&id, lane))
}

impl Handles {
    pub fn new(shared: &Shared, id: &ConfigId) -> Self {
        Self { wake: waker(shared, id, Lane::Urgent), listing: Mutex::default(), source_workers: Mutex::default() }
    }

    /// Replaces the config's listing, unless it is the same.
    pub fn publish(&self, shared: &Shared, id: &ConfigId, listing: Listing) {
        let mut published = self.listing.lock();
        if published.as_ref().is_none_or(|published| published.listing != listing) {
            *published = Some(shared.registry.publish(id, listing));
        }
    }
}

impl Context<'_> {
    /// Explains an error that quotes nothing of a manifest.
    pub fn explain(&self, error: &ApiError) -> Error {
        explain(error, &self.actor, Secrecy::Public)
    }

    pub fn operator(&self) -> ObjectClient {
        ObjectClient::without_impersonation(&self.shared.cluster)
    }
}
