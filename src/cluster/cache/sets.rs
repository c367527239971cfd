//! The handles to sets of objects in the cache: a workload's pods, and the result of a query.

use std::sync::Arc;

use desiredconfig_core::{
    discovery::Resource,
    readiness::{PodFacts, WorkloadId},
};

use super::shared_watch::SharedWatch;
use crate::cluster::{
    signal::ChangeSignal,
    store::{ObjectQuery, Subscription},
};

/// Follows the pods of one workload for as long as it lives.
pub struct TrackedPods {
    watch: Arc<SharedWatch>,
    workload: WorkloadId,
    signal: Arc<ChangeSignal>,
}

impl TrackedPods {
    pub(super) fn new(watch: Arc<SharedWatch>, workload: WorkloadId, signal: &Arc<ChangeSignal>) -> Self {
        watch.store.contents.lock().pods.add_reader(workload.clone(), signal.clone());
        Self { watch, workload, signal: signal.clone() }
    }

    /// Returns the facts of each pod, or `None` while the watch is not up to date.
    pub async fn facts(&self) -> Option<Vec<PodFacts>> {
        self.watch.wait_for_list().await;
        // The state is read under the lock, so that no list can empty the index in between.
        let contents = self.watch.store.contents.lock();
        if !self.watch.is_synced() {
            return None;
        }
        contents.pods.facts(&self.workload).map(<[_]>::to_vec)
    }
}

impl Drop for TrackedPods {
    fn drop(&mut self) {
        self.watch.store.contents.lock().pods.remove_reader(&self.workload, &self.signal);
    }
}

/// Follows a query for as long as it lives.
pub struct TrackedQuery {
    watch: Arc<SharedWatch>,
    signal_id: u64,
}

impl TrackedQuery {
    pub(super) fn new(watch: Arc<SharedWatch>, query: ObjectQuery, signal: &Arc<ChangeSignal>) -> Self {
        watch.store.contents.lock().subscriptions.push(Subscription::new(query, signal.clone()));
        Self { watch, signal_id: signal.id() }
    }

    /// Returns the resource whose objects the query selects.
    pub fn resource(&self) -> &Arc<Resource> {
        &self.watch.store.resource
    }

    /// Returns whether a change will raise the signal. If not, the reader has to poll.
    pub fn is_watched(&self) -> bool {
        self.watch.is_synced()
    }
}

impl Drop for TrackedQuery {
    fn drop(&mut self) {
        let subscriptions = &mut self.watch.store.contents.lock().subscriptions;
        if let Some(position) = subscriptions.iter().position(|other| other.signal.id() == self.signal_id) {
            subscriptions.remove(position);
        }
    }
}
