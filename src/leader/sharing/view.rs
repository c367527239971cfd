//! What the watch on Leases has shown to this replica.

use std::{
    collections::{BTreeMap, HashMap},
    time::Instant,
};

use desiredconfig_core::plan::sharing::{LeaseKey, LeaseState, Note, Replica, ReplicaName};
use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::Notify;

use super::leases::{Leases, note_of, version_of};
use crate::cluster::{ApiError, Metadata, watch::Sink};

pub struct View {
    leases: Leases,
    pub seen: Mutex<Seen>,
    pub changed: Notify,
}

pub struct Seen {
    pub replica: Replica,
    /// The notes of the replicas that hold their Leases.
    pub notes: HashMap<ReplicaName, Note>,
    pub is_listed: bool,
    /// A list comes in no order of time, so it counts only once it is whole.
    being_listed: Option<BTreeMap<LeaseKey, LeaseState>>,
}

impl View {
    pub fn new(leases: Leases, own: ReplicaName) -> Self {
        let seen = Seen { replica: Replica::new(own), notes: HashMap::new(), is_listed: false, being_listed: None };
        Self { leases, seen: seen.into(), changed: Notify::new() }
    }

    fn parse(&self, object: &RawValue) -> Option<(LeaseKey, Lease)> {
        let lease = serde_json::from_str(object.get()).ok()?;
        Some((self.leases.key_of(&lease)?, lease))
    }
}

impl Sink for View {
    fn list_started(&self) {
        let mut seen = self.seen.lock();
        seen.being_listed = Some(BTreeMap::new());
        seen.notes.clear();
    }

    fn put(&self, _: &Metadata, object: &RawValue) {
        let Some((key, lease)) = self.parse(object) else { return };
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref());
        let holder = holder.filter(|holder| !holder.is_empty()).map(ReplicaName::from);
        let mut seen = self.seen.lock();
        match &key {
            LeaseKey::Replica(name) if holder.is_some() => drop(seen.notes.insert(name.clone(), note_of(&lease))),
            LeaseKey::Replica(name) => drop(seen.notes.remove(name)),
            LeaseKey::Cluster(_) => {}
        }
        let state = LeaseState { version: version_of(&lease), holder };
        if let Some(listed) = &mut seen.being_listed {
            listed.insert(key, state);
        } else {
            seen.replica.observe(key, Some(state), Instant::now());
            self.changed.notify_one();
        }
    }

    fn list_finished(&self) {
        let mut seen = self.seen.lock();
        let Some(listed) = seen.being_listed.take() else { return };
        seen.replica.observe_all(listed, Instant::now());
        seen.is_listed = true;
        self.changed.notify_one();
    }

    fn delete(&self, _: &Metadata, object: &RawValue) {
        let Some((key, _)) = self.parse(object) else { return };
        let mut seen = self.seen.lock();
        if let LeaseKey::Replica(name) = &key {
            seen.notes.remove(name);
        }
        seen.replica.observe(key, None, Instant::now());
        self.changed.notify_one();
    }

    /// A replica that does not see its own renewals misses its deadline, so there is nothing to do here.
    fn down(&self, _: &ApiError) {}
}
