//! The handle to one object in the cache.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use desiredconfig_core::{discovery::Resource, model::ObjectKey, pass::ports::ReadFrom};

use super::shared_watch::SharedWatch;
use crate::cluster::{
    actor::ObjectClient,
    error::ApiError,
    resource::LiveObject,
    reviews::Disclosure,
    signal::{ChangeSignal, remove_once},
    store::{CachedObject, NameHash, PackedObject, WriteState},
};

/// Keeps one object in the cache for as long as it lives.
pub struct TrackedObject {
    watch: Arc<SharedWatch>,
    hash: NameHash,
    signal: Arc<ChangeSignal>,
}

impl TrackedObject {
    pub(super) fn new(watch: Arc<SharedWatch>, key: &ObjectKey, signal: &Arc<ChangeSignal>) -> Self {
        let hash = watch.store.hash(&key.namespace, &key.name);
        let mut contents = watch.store.contents.lock();
        let signals = &mut contents.slots.entry(hash).or_default().signals;
        // Nearly every object has one reader, and a `Vec` would make room for four.
        signals.reserve_exact(1);
        signals.push(signal.clone());
        drop(contents);
        Self { watch, hash, signal: signal.clone() }
    }

    /// Returns the resource in whose version the object is tracked.
    pub fn resource(&self) -> &Arc<Resource> {
        &self.watch.store.resource
    }

    /// Returns whether a change will raise the signal. If not, the reader has to poll.
    pub fn is_watched(&self) -> bool {
        self.watch.is_synced()
    }

    /// Returns the object, or `None` if it does not exist. It fails if `actor` may not see it. While the watch is
    /// not up to date, the object is always read from the server.
    pub async fn read(
        &self,
        actor: &ObjectClient,
        key: &ObjectKey,
        from: ReadFrom,
    ) -> Result<Option<LiveObject>, ApiError> {
        if from == ReadFrom::Cache {
            self.watch.wait_for_list().await;
        }
        if from == ReadFrom::Server || !self.watch.is_synced() {
            return self.read_from_server(actor, key).await;
        }
        match self.cached() {
            CachedObject::Present(packed) => {
                let Some(live) = packed.unpack() else { return self.read_from_server(actor, key).await };
                actor.require_get(self.resource(), key, Disclosure::Content).await?;
                Ok(Some(live))
            }
            CachedObject::Absent(last_state) => {
                // The reader may go on to ask for the last state.
                let disclosure = if last_state.is_some() { Disclosure::Content } else { Disclosure::Absence };
                actor.require_get(self.resource(), key, disclosure).await?;
                Ok(None)
            }
            CachedObject::Unknown => self.read_from_server(actor, key).await,
        }
    }

    async fn read_from_server(&self, actor: &ObjectClient, key: &ObjectKey) -> Result<Option<LiveObject>, ApiError> {
        let version_before = match self.cached() {
            CachedObject::Present(packed) => Some(packed.version),
            CachedObject::Absent(_) | CachedObject::Unknown => None,
        };
        let live = actor.get(self.resource(), key).await?;
        if let Some(live) = &live {
            self.record_reply(live);
        } else if let Some(version) = version_before {
            self.record_absence(version);
        }
        Ok(live)
    }

    fn cached(&self) -> CachedObject {
        let contents = self.watch.store.contents.lock();
        let Some(slot) = contents.slots.get(&self.hash) else { return CachedObject::Unknown };
        match &slot.object {
            CachedObject::Unknown if self.watch.is_synced() && !contents.may_exist(self.hash) => {
                CachedObject::Absent(None)
            }
            object => object.clone(),
        }
    }

    /// Returns the object as it was when it was deleted, if the watch saw that.
    pub fn last_state(&self) -> Option<LiveObject> {
        match self.cached() {
            CachedObject::Absent(last_state) => last_state?.unpack(),
            CachedObject::Present(_) | CachedObject::Unknown => None,
        }
    }

    /// Call this before a write. The watch often brings the result before the reply does, which is no change for the writer
    /// and would cost it a second pass.
    pub fn begin_write(&self) -> PendingWrite<'_> {
        let mut holds_signal_back = false;
        if let Some(slot) = self.watch.store.contents.lock().slots.get_mut(&self.hash)
            && slot.signals.len() == 1
        {
            slot.write = WriteState::AwaitingReply;
            holds_signal_back = true;
        }
        PendingWrite { tracked: self, holds_signal_back, reply_version: AtomicU64::new(0) }
    }

    /// Records the reply to a request, which the watch has perhaps yet to bring.
    fn record_reply(&self, live: &LiveObject) {
        let contents = &self.watch.store.contents;
        let is_newer =
            contents.lock().slots.get(&self.hash).is_some_and(|slot| slot.object.is_older_than(live.version));
        if !is_newer {
            return;
        }
        // The object is deflated without the lock, so the slot has to be checked again.
        let packed = PackedObject::new(live.json.text(), live.version);
        let mut contents = contents.lock();
        if contents.was_deleted_before_list(self.hash, live.version) {
            return;
        }
        if let Some(slot) = contents.slots.get_mut(&self.hash)
            && slot.object.is_older_than(live.version)
        {
            slot.object = CachedObject::Present(packed);
            // The watch will skip this version as known, so the other readers must hear of it here.
            for other in slot.signals.iter().filter(|other| other.id() != self.signal.id()) {
                other.raise();
            }
        }
    }

    /// Records a 404, unless the cache has learnt of another version since the request was sent.
    fn record_absence(&self, version_before: u64) {
        if let Some(slot) = self.watch.store.contents.lock().slots.get_mut(&self.hash)
            && matches!(&slot.object, CachedObject::Present(cached) if cached.version == version_before)
        {
            slot.object = CachedObject::Absent(None);
        }
    }
}

impl Drop for TrackedObject {
    fn drop(&mut self) {
        let mut contents = self.watch.store.contents.lock();
        let Some(slot) = contents.slots.get_mut(&self.hash) else { return };
        remove_once(&mut slot.signals, &self.signal);
        if slot.signals.is_empty() {
            contents.slots.remove(&self.hash);
        }
    }
}

/// A write to a tracked object. When this is dropped, the signal is raised if the watch has brought anything that the
/// reply does not show.
pub struct PendingWrite<'a> {
    tracked: &'a TrackedObject,
    /// The signal is held back only for an object with a single reader.
    holds_signal_back: bool,
    /// The resource version of the reply, or 0 while there is none.
    reply_version: AtomicU64,
}

impl PendingWrite<'_> {
    /// Puts the server's reply to the write into the cache.
    pub fn record_reply(&self, reply: &LiveObject) {
        self.tracked.record_reply(reply);
        self.reply_version.store(reply.version, Ordering::Relaxed);
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        if !self.holds_signal_back {
            return;
        }
        let mut contents = self.tracked.watch.store.contents.lock();
        let Some(slot) = contents.slots.get_mut(&self.tracked.hash) else { return };
        let has_changed = std::mem::take(&mut slot.write) == WriteState::ChangedMeanwhile;
        let reply_version = *self.reply_version.get_mut();
        let is_as_replied = reply_version != 0
            && matches!(&slot.object, CachedObject::Present(cached) if cached.version == reply_version);
        if has_changed && !is_as_replied {
            self.tracked.signal.raise();
        }
    }
}
