//! The data of a store, all of which is behind one lock.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{name_hash::NameHash, packed::PackedObject, pods::PodIndex, subscription::Subscription};
use crate::cluster::signal::ChangeSignal;

/// What a store knows of a tracked object.
#[derive(Clone, Default)]
pub enum CachedObject {
    #[default]
    Unknown,
    Present(PackedObject),
    /// The object does not exist. This holds its last state, if the deletion was seen.
    Absent(Option<PackedObject>),
}

impl CachedObject {
    /// Replies and events arrive in any order, so only a newer version may replace what is cached. Version 0 comes from
    /// a server whose versions can't be compared, and always counts as newer.
    pub fn is_older_than(&self, version: u64) -> bool {
        match self {
            Self::Present(cached) | Self::Absent(Some(cached)) => version == 0 || cached.version < version,
            Self::Unknown | Self::Absent(None) => true,
        }
    }
}

/// Whether an object's only reader is writing it. Its signal is held back meanwhile, since the watch often brings the
/// result of the write before the reply does.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WriteState {
    #[default]
    Idle,
    AwaitingReply,
    /// The watch has brought a change while the reply was awaited.
    ChangedMeanwhile,
}

/// One tracked object and its readers.
#[derive(Default)]
pub struct Slot {
    pub object: CachedObject,
    pub signals: Vec<Arc<ChangeSignal>>,
    pub write: WriteState,
}

#[derive(Default)]
pub struct Contents {
    pub slots: HashMap<NameHash, Slot>,
    pub pods: PodIndex,
    pub subscriptions: Vec<Subscription>,
    /// Half of the hash of every object's name, tracked or not. A collision costs one needless read.
    existing: HashSet<u64>,
    /// The resource version of the last list. It is 0 while a list is under way.
    list_version: u64,
}

impl Contents {
    /// Returns whether the watch has seen an object with this name, or with one whose hash collides.
    pub fn may_exist(&self, hash: NameHash) -> bool {
        self.existing.contains(&hash.short)
    }

    pub(super) fn set_exists(&mut self, hash: NameHash, exists: bool) {
        if exists {
            self.existing.insert(hash.short);
        } else {
            self.existing.remove(&hash.short);
        }
    }

    /// Returns whether the last list shows that this version of an object has been deleted. No event will ever say so.
    pub fn was_deleted_before_list(&self, hash: NameHash, version: u64) -> bool {
        version != 0 && version <= self.list_version && !self.may_exist(hash)
    }

    /// Forgets every object, and keeps the readers.
    pub(super) fn start_list(&mut self) {
        self.list_version = 0;
        self.existing.clear();
        self.pods.clear();
        for slot in self.slots.values_mut() {
            slot.object = CachedObject::Unknown;
        }
        for subscription in &mut self.subscriptions {
            subscription.start_list();
        }
    }

    /// Drops what a direct read has put into a slot during the list, if the list shows that the object is gone.
    pub(super) fn finish_list(&mut self, version: u64) {
        self.list_version = version;
        let mut slots = std::mem::take(&mut self.slots);
        for (hash, slot) in &mut slots {
            if let CachedObject::Present(cached) = &slot.object
                && self.was_deleted_before_list(*hash, cached.version)
            {
                slot.object = CachedObject::Unknown;
            }
        }
        self.slots = slots;
    }

    /// Returns the signal of every reader.
    pub(super) fn signals(&self) -> impl Iterator<Item = &ChangeSignal> {
        let of_slots = self.slots.values().flat_map(|slot| &slot.signals);
        let of_subscriptions = self.subscriptions.iter().map(|subscription| &subscription.signal);
        of_slots.chain(self.pods.signals()).chain(of_subscriptions).map(Arc::as_ref)
    }
}
