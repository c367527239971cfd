//! The model of the API server, and of the controllers that act on its objects.

mod configs;
mod controllers;
mod kinds;
mod objects;

use std::sync::Arc;

pub use configs::{ConfigChange, edit_of, pin_of, slot_of};
pub use controllers::is_ready;
pub use kinds::{CONFIG_MAP, CRD, JOB, KINDS, NAMES, NAMESPACE, OBJECTS, SLOTS, STORE, WORKLOAD, child, index};
pub use objects::{Object, ObjectChange, value_of, written};

use super::world::World;
use crate::{
    model::Config,
    source::{Snapshot, SnapshotSlot},
};

#[derive(Default)]
pub struct Server {
    pub objects: [Object; OBJECTS],
    /// A *slot* is the place of one config's name.
    pub configs: [Option<Arc<Config>>; SLOTS],
    pub snapshots: Vec<StoredSnapshot>,
    /// The kind of [`STORE`] is served only while [`CRD`] exists.
    pub needs_crd: bool,
    /// Admission refuses every write to this object.
    pub refused_object: Option<usize>,
    /// The objects' cluster does not answer. The number tells one outage from the next.
    pub outage: Option<u64>,
    /// A set's holds never reach its configs. This shows that the checks would notice.
    pub drops_holds: bool,
    /// Counts all that the operator has stored.
    pub writes: usize,
}

pub struct StoredSnapshot {
    pub owner_uid: Arc<str>,
    pub slot: SnapshotSlot,
    pub digest: String,
    pub snapshot: Snapshot,
}

/// A write, as it would change the version that it was decided on.
pub enum Change {
    Object(ObjectChange),
    Config(Box<ConfigChange>),
}

impl Server {
    pub fn live(&self, object: usize) -> Option<&serde_json::Value> {
        self.objects[object].live()
    }

    pub fn serves(&self, object: usize) -> bool {
        object != STORE || !self.needs_crd || self.live(CRD).is_some_and(|crd| !crd["status"].is_null())
    }

    pub fn snapshot(&self, owner_uid: &str, slot: SnapshotSlot) -> Option<&StoredSnapshot> {
        self.snapshots.iter().find(|stored| *stored.owner_uid == *owner_uid && stored.slot == slot)
    }
}

impl World {
    /// Makes the operator's write, and returns whether its target was still in the version that it was decided on.
    pub fn land(&mut self, change: Change) -> bool {
        let is_accepted = match change {
            Change::Object(change) => self.land_on_object(change),
            Change::Config(change) => self.land_on_config(*change),
        };
        self.server.writes += usize::from(is_accepted);
        is_accepted
    }

    /// Returns how many snapshots there were to delete.
    pub fn delete_snapshots(&mut self, is_deleted: impl Fn(&StoredSnapshot) -> bool) -> usize {
        let deleted: Vec<_> = self.server.snapshots.extract_if(.., |stored| is_deleted(stored)).collect();
        for stored in &deleted {
            self.say(|_| format!("  the snapshot {:?} of {} is deleted", stored.slot, stored.owner_uid));
            self.operator.tell_of_deleted_snapshot(stored);
        }
        deleted.len()
    }
}
