//! Which namespaces have a ResourceQuota that snapshots count against. Most have none, and then storing a snapshot takes
//! no request to find that out.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::plan::quota::limits_snapshots;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::cluster::{ApiError, Metadata, Resource, watch::Sink};

pub fn resource() -> Arc<Resource> {
    Resource::known("v1", "ResourceQuota", "resourcequotas", true)
}

/// Follows the quotas of one namespace, or of all.
#[derive(Default)]
pub struct QuotaSink(Mutex<Known>);

#[derive(Default)]
struct Known {
    is_current: bool,
    by_namespace: HashMap<String, Limited>,
}

#[derive(Default)]
struct Limited {
    quota_names: HashSet<String>,
    lock: SaveLock,
}

/// It is held from reading a namespace's quotas until the snapshot is stored, so that two do not take the same room.
pub type SaveLock = Arc<tokio::sync::Mutex<()>>;

impl QuotaSink {
    /// Returns a lock if the namespace has such a quota, or if that is not known.
    pub fn may_limit(&self, namespace: &str) -> Option<SaveLock> {
        let known = self.0.lock();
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
        *self.0.lock() = Known::default();
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        if serde_json::from_str(object.get()).is_ok_and(|quota| !limits_snapshots(&quota)) {
            return self.delete(metadata, object);
        }
        let mut known = self.0.lock();
        known
            .by_namespace
            .entry(metadata.namespace.to_string())
            .or_default()
            .quota_names
            .insert(metadata.name.to_string());
    }

    fn list_finished(&self) {
        self.0.lock().is_current = true;
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        let by_namespace = &mut self.0.lock().by_namespace;
        let Some(limited) = by_namespace.get_mut(&*metadata.namespace) else { return };
        limited.quota_names.remove(&*metadata.name);
        if limited.quota_names.is_empty() {
            by_namespace.remove(&*metadata.namespace);
        }
    }

    fn down(&self, _: &ApiError) {
        self.0.lock().is_current = false;
    }
}
