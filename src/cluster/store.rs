//! What one watch keeps: the tracked objects, deflated, a hash of every other object's name, and a few facts of each pod.

mod contents;
mod name_hash;
mod packed;
mod pods;
mod subscription;

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

pub(super) use contents::{CachedObject, Contents, Slot, WriteState};
use desiredconfig_core::{discovery::Resource, readiness::WorkloadPod};
pub(super) use name_hash::NameHash;
pub(super) use packed::PackedObject;
use parking_lot::Mutex;
use serde_json::value::RawValue;
pub use subscription::ObjectQuery;
pub(super) use subscription::Subscription;
use tokio::{sync::watch, time::Instant};

use super::{error::ApiError, handle::Cluster, resource::Metadata, signal::ChangeSignal, watch::Sink};

/// Whether a store is up to date. Only one that is `Synced` may be read in place of the server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WatchState {
    Listing {
        since: Instant,
    },
    Synced,
    /// The watch broke once, and has yet to catch up. No config is queued on that account.
    Interrupted,
    /// The watch keeps failing, was refused, or was never started. Only a finished list ends this state.
    Down,
}

impl WatchState {
    pub fn is_listing(&self) -> bool {
        matches!(self, Self::Listing { .. })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Put,
    Delete,
}

/// The cache of one watch.
pub(super) struct Store {
    pub cluster: Arc<Cluster>,
    pub resource: Arc<Resource>,
    pub contents: Mutex<Contents>,
    pub state: watch::Sender<WatchState>,
    hasher: RandomState,
}

impl Store {
    pub fn new(cluster: Arc<Cluster>, resource: Arc<Resource>) -> Self {
        let state = watch::Sender::new(WatchState::Listing { since: Instant::now() });
        Self { cluster, resource, contents: Mutex::default(), state, hasher: RandomState::new() }
    }

    pub fn hash(&self, namespace: &str, name: &str) -> NameHash {
        NameHash { short: self.hasher.hash_one((0, namespace, name)), rest: self.hasher.hash_one((1, namespace, name)) }
    }

    /// Records one item of a list or one event, and raises the signals of those who read the object.
    fn record(&self, metadata: &Metadata, object: &RawValue, change: Change) {
        let exists = change == Change::Put;
        let hash = self.hash(&metadata.namespace, &metadata.name);
        let is_pod = self.resource.of.is("", "Pod");
        let pod = if is_pod && exists { WorkloadPod::from_json(object.get()) } else { Ok(None) };
        let version = metadata.version();
        // The reply to the write that removes the last finalizer has the version of the deletion, which must still count.
        let effective_version = if exists || version == 0 { version } else { version + 1 };
        let is_newer = |slot: &Slot| slot.object.is_older_than(effective_version);

        // The object is deflated without the lock, which readers wait for.
        let is_wanted = self.contents.lock().slots.get(&hash).is_some_and(is_newer);
        let pack = || PackedObject::new(object.get(), version);
        let packed = is_wanted.then(pack);

        let mut contents = self.contents.lock();
        contents.set_exists(hash, exists);
        if let Some(slot) = contents.slots.get_mut(&hash)
            && is_newer(slot)
        {
            let packed = packed.unwrap_or_else(pack);
            slot.object = if exists { CachedObject::Present(packed) } else { CachedObject::Absent(Some(packed)) };
            if slot.write != WriteState::Idle && slot.signals.len() == 1 {
                slot.write = WriteState::ChangedMeanwhile;
            } else {
                self.raise(&slot.signals);
            }
        }
        for subscription in &mut contents.subscriptions {
            if subscription.record(metadata, hash, exists) {
                self.raise(std::slice::from_ref(&subscription.signal));
            }
        }
        if is_pod {
            contents.pods.record(hash, &metadata.name, pod, |signals| self.raise(signals));
        }
    }

    /// Raises these signals, except during a list, at whose end every signal is raised once.
    fn raise(&self, signals: &[Arc<ChangeSignal>]) {
        if matches!(*self.state.borrow(), WatchState::Synced | WatchState::Interrupted) {
            for signal in signals {
                signal.raise();
            }
        }
    }

    /// Sets the state, and queues every reader if that changes it.
    fn set_state_and_notify(&self, state: WatchState) {
        if self.state.send_replace(state) != state {
            self.contents.lock().signals().for_each(ChangeSignal::raise);
        }
    }

    /// Sets the state to `to` if it is `from`, and returns whether it was.
    fn transition(&self, from: WatchState, to: WatchState) -> bool {
        self.state.send_if_modified(|state| {
            let applies = *state == from;
            if applies {
                *state = to;
            }
            applies
        })
    }
}

impl Sink for Store {
    fn list_started(&self) {
        // Readers wait for a list, which they should not do for a watch that keeps failing.
        if *self.state.borrow() != WatchState::Down {
            self.state.send_replace(WatchState::Listing { since: Instant::now() });
        }
        self.contents.lock().start_list();
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        self.record(metadata, object, Change::Put);
    }

    fn list_version(&self, version: u64) {
        self.contents.lock().finish_list(version);
    }

    fn list_finished(&self) {
        self.set_state_and_notify(WatchState::Synced);
    }

    fn delete(&self, metadata: &Metadata, object: &RawValue) {
        self.record(metadata, object, Change::Delete);
    }

    fn interrupted(&self) {
        if self.transition(WatchState::Synced, WatchState::Interrupted) {
            self.contents.lock().signals().for_each(ChangeSignal::raise_without_enqueue);
        }
    }

    fn caught_up(&self) {
        self.transition(WatchState::Interrupted, WatchState::Synced);
    }

    fn down(&self, error: &ApiError) {
        if error.is_not_found() {
            self.cluster.catalog.forget(&self.resource.of.group);
        }
        self.set_state_and_notify(WatchState::Down);
    }
}
