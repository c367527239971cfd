//! Which namespaces have a ResourceQuota that snapshots count against, and how many Secrets it has room for. Most have
//! none, and then storing a snapshot takes no request to find that out.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    pass::ports::SecretQuotas,
    plan::quota::{Room, limits_snapshots},
};
use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};

use super::{
    configs::Configs,
    queue::{Lane, Queue},
};
use crate::cluster::{ApiError, Metadata, Resource, watch::Sink};

pub fn resource() -> Arc<Resource> {
    Resource::known("v1", "ResourceQuota", "resourcequotas", true)
}

/// Follows the quotas of one namespace, or of all.
pub struct QuotaSink {
    known: Mutex<Known>,
    configs: Arc<Configs>,
    queue: Arc<Queue>,
}

#[derive(Default)]
struct Known {
    is_current: bool,
    by_namespace: HashMap<String, Limited>,
    changes: u64,
}

#[derive(Default)]
struct Limited {
    /// The room for Secrets, by the name of the quota.
    rooms: HashMap<String, Vec<Room>>,
    /// The number of the last change to those.
    version: u64,
    lock: SaveLock,
}

/// It is held from reading a namespace's quotas until the snapshot is stored, so that two do not take the same room.
pub type SaveLock = Arc<tokio::sync::Mutex<()>>;

impl QuotaSink {
    pub fn new(configs: Arc<Configs>, queue: Arc<Queue>) -> Self {
        Self { known: Mutex::default(), configs, queue }
    }

    pub fn secret_quotas(&self, namespace: &str) -> Option<SecretQuotas> {
        let known = self.known.lock();
        let limited = known.by_namespace.get(namespace)?;
        Some(SecretQuotas { rooms: limited.rooms.values().flatten().copied().collect(), version: limited.version })
    }

    /// Returns a lock if the namespace has such a quota, or if that is not known.
    pub fn may_limit(&self, namespace: &str) -> Option<SaveLock> {
        let known = self.known.lock();
        match known.by_namespace.get(namespace) {
            Some(limited) => Some(limited.lock.clone()),
            None if known.is_current => None,
            None => Some(SaveLock::default()),
        }
    }
}

impl Sink for QuotaSink {
    const OPTIONAL_NAME: Option<&'static str> = Some("ResourceQuotas");

    fn list_started(&self) {
        let mut known = self.known.lock();
        *known = Known { changes: known.changes, ..Known::default() };
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        let quota = serde_json::from_str::<Value>(object.get());
        if quota.as_ref().is_ok_and(|quota| !limits_snapshots(quota)) {
            return self.delete(metadata, object);
        }
        let rooms = quota.map(|quota| Room::for_secrets(&quota)).unwrap_or_default();
        {
            let Known { by_namespace, changes, .. } = &mut *self.known.lock();
            let limited = by_namespace.entry(metadata.namespace.to_string()).or_default();
            if limited.rooms.insert(metadata.name.to_string(), rooms.clone()).as_ref() == Some(&rooms) {
                return;
            }
            *changes += 1;
            limited.version = *changes;
        }
        if rooms.iter().any(Room::is_below_reserve) {
            for config in self.configs.all().iter().filter(|config| *config.id().namespace == *metadata.namespace) {
                self.queue.push(config.id(), Lane::Bulk);
            }
        }
    }

    fn list_finished(&self) {
        self.known.lock().is_current = true;
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        let by_namespace = &mut self.known.lock().by_namespace;
        let Some(limited) = by_namespace.get_mut(&*metadata.namespace) else { return };
        limited.rooms.remove(&*metadata.name);
        if limited.rooms.is_empty() {
            by_namespace.remove(&*metadata.namespace);
        }
    }

    fn down(&self, _: &ApiError) {
        self.known.lock().is_current = false;
    }
}
