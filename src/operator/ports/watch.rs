//! The operator's hold on what one part of a pass has read from the cache.

use std::sync::Arc;

use desiredconfig_core::{pass::ports::Watch, source::SnapshotLocation};
use serde_json::Value;

use super::readiness_inputs::ReadinessInputs;
use crate::cluster::{
    Resource,
    cache::{ObjectQuery, TrackedObject, TrackedQuery, WatchCache},
    signal::{ChangeSignal, Enqueue},
};

pub struct ObjectWatch {
    pub signal: Arc<ChangeSignal>,
    pub tracked: Option<TrackedObject>,
    pub(super) readiness_inputs: ReadinessInputs,
    /// It is boxed, since nearly every watch is on one object.
    pub(super) collection: Option<Box<Collection>>,
}

/// A watch on more than one object.
#[derive(Default)]
pub(super) struct Collection {
    subscriptions: Vec<TrackedQuery>,
    /// The names that the subscriptions matched when they were last listed.
    pub names: Option<Vec<String>>,
    /// The snapshot that `parts` are of.
    pub snapshot: Option<SnapshotLocation>,
    pub parts: Vec<TrackedObject>,
}

impl ObjectWatch {
    pub fn new(wake: &Enqueue) -> Self {
        Self {
            signal: ChangeSignal::new(wake),
            tracked: None,
            readiness_inputs: ReadinessInputs::default(),
            collection: None,
        }
    }

    pub(super) fn is_subscribed(&self, resource: &Arc<Resource>) -> bool {
        let mut subscriptions = self.collection.iter().flat_map(|collection| &collection.subscriptions);
        subscriptions.any(|subscribed| subscribed.resource() == resource)
    }

    /// Raises the signal whenever the answer to the query may have changed. The caller checks first that the config's
    /// identity may ask it.
    pub(super) fn subscribe(&mut self, cache: &WatchCache, resource: &Arc<Resource>, query: ObjectQuery) {
        let subscribed = cache.subscribe(resource, query, &self.signal);
        self.collection.get_or_insert_default().subscriptions.push(subscribed);
    }
}

impl Watch for ObjectWatch {
    fn take_change(&self) -> bool {
        self.signal.take()
    }

    fn is_down(&self) -> bool {
        let mut subscriptions = self.collection.iter().flat_map(|collection| &collection.subscriptions);
        self.tracked.as_ref().is_some_and(|tracked| !tracked.is_watched())
            || subscriptions.any(|subscribed| !subscribed.is_watched())
    }

    fn last_seen(&self) -> Option<Value> {
        self.tracked.as_ref()?.last_state()?.json.parse().ok()
    }

    fn stop(&mut self) {
        self.tracked = None;
        self.readiness_inputs = ReadinessInputs::default();
        self.collection = None;
    }
}
