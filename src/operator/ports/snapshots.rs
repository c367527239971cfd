//! A config's snapshots. The operator stores them as itself, so that a config's identity needs no right for them.

use std::sync::Once;

use desiredconfig_core::{
    api::SnapshotRef,
    model::{Config, Error, SnapshotError},
    pass::ports::{ReadFrom, SecretQuotas, SnapshotStore},
    plan::{
        Desired,
        quota::{lack_of_room, secrets_to_create},
    },
    source::{Snapshot, SnapshotLocation, SnapshotSlot},
};

use super::{context::waker, watch::ObjectWatch};
use crate::{
    cluster::{ApiError, ObjectClient, cache::TrackedObject},
    operator::{
        queue::Lane,
        quotas::{self, QuotaSink},
        shared::Shared,
    },
    source::{EncodedSnapshot, Snapshots},
};

pub struct StoredSnapshots<'a> {
    pub shared: &'a Shared,
    pub config: &'a Config,
}

/// Returns a watch that tells when a part of the snapshot is deleted.
pub fn watch_snapshot(shared: &Shared, config: &Config, location: SnapshotLocation) -> ObjectWatch {
    let store = StoredSnapshots { shared, config };
    let mut watch = store.new_watch();
    store.track(&mut watch, location);
    watch
}

impl StoredSnapshots<'_> {
    fn objects(&self) -> Snapshots<'_> {
        Snapshots { actor: ObjectClient::without_impersonation(&self.shared.cluster), config: &self.config.owner }
    }

    fn quota_sink(&self) -> Option<&QuotaSink> {
        let sinks = &self.shared.quotas;
        sinks.get(&*self.config.id().namespace).or(sinks.get("")).map(|sink| &**sink)
    }

    fn track(&self, watch: &mut ObjectWatch, location: SnapshotLocation) {
        let collection = watch.collection.get_or_insert_default();
        if collection.snapshot != Some(location) {
            let resource = Snapshots::resource(location.is_secret);
            let keys = self.objects().keys(location);
            collection.parts = keys.iter().map(|key| self.shared.cache.track(&resource, key, &watch.signal)).collect();
            collection.snapshot = Some(location);
        }
    }

    async fn is_any_part_gone(
        &self,
        watch: &ObjectWatch,
        location: SnapshotLocation,
        from: ReadFrom,
    ) -> Result<bool, ApiError> {
        let objects = self.objects();
        let parts = watch.collection.as_ref().map(|collection| &collection.parts[..]).unwrap_or_default();
        for (key, part) in objects.keys(location).iter().zip(parts) {
            let is_cached = from == ReadFrom::Cache && part.read(&objects.actor, key, ReadFrom::Cache).await?.is_some();
            // The cache may not have seen a snapshot yet that has just been stored.
            if !is_cached && part.read(&objects.actor, key, ReadFrom::Server).await?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fails if the snapshot would take the last of one of the namespace's quotas, once `reserved` more objects exist.
    async fn require_room(&self, reference: &SnapshotRef, reserved: u64) -> Result<(), SnapshotError> {
        let resource = quotas::resource();
        let operator = ObjectClient::without_impersonation(&self.shared.cluster);
        let quotas = match operator.list_values(&resource, &self.config.id().namespace, "").await {
            // An installation may lack this right, and the server itself still enforces the quota.
            Err(error) if error.missing_right().is_some() => Vec::new(),
            quotas => quotas.map_err(|error| SnapshotError::Request(Snapshots::explain(&error)))?,
        };
        let objects = u64::from(reference.parts) + reserved;
        match quotas.iter().find_map(|quota| lack_of_room(quota, reference.secret, objects)) {
            Some(why) => Err(SnapshotError::NoRoom(why)),
            None => Ok(()),
        }
    }
}

impl SnapshotStore for StoredSnapshots<'_> {
    type Watch = ObjectWatch;

    fn new_watch(&self) -> ObjectWatch {
        ObjectWatch::new(&waker(self.shared, self.config.id(), Lane::Bulk))
    }

    async fn load(&self, slot: SnapshotSlot, reference: &SnapshotRef) -> Result<Snapshot, SnapshotError> {
        self.objects().load(slot, reference).await
    }

    async fn save(
        &self,
        watch: &mut ObjectWatch,
        slot: SnapshotSlot,
        desired: &Desired,
    ) -> Result<SnapshotRef, SnapshotError> {
        static LOGGED: Once = Once::new();
        let snapshot = EncodedSnapshot::of(desired).map_err(SnapshotError::Request)?;
        let namespace = &*self.config.id().namespace;
        let quota_lock = self.quota_sink().and_then(|sink| sink.may_limit(namespace));
        let mut _quota_guard = None;
        if let Some(lock) = &quota_lock {
            _quota_guard = Some(lock.lock().await);
            let inventory = self.config.status.as_ref().map(|status| &status.resources[..]).unwrap_or_default();
            let reserved = match slot {
                SnapshotSlot::Fetched(_) | SnapshotSlot::Approved(_) => {
                    secrets_to_create(desired, inventory, namespace)
                }
                SnapshotSlot::Revision(_) => 0,
            };
            self.require_room(&snapshot.reference, reserved).await?;
        }

        // The parts are tracked before they are written, so that their creation does not bring another pass.
        self.track(watch, SnapshotLocation::new(slot, &snapshot.reference));
        let tracked_parts = watch.collection.iter().flat_map(|collection| &collection.parts);
        let writes: Vec<_> = tracked_parts.map(TrackedObject::begin_write).collect();
        let parts = self.objects().save(slot, &snapshot).await.map_err(|error| {
            if let Some(right) = error.missing_right() {
                LOGGED.call_once(|| {
                    tracing::warn!(
                        "revisions can't be kept, so there is nothing to roll back to, and fetched content won't outlast a \
                         restart: {right}"
                    );
                });
            }
            SnapshotError::Request(Snapshots::explain(&error))
        })?;
        for (write, part) in writes.iter().zip(&parts) {
            write.record_reply(&part.live);
        }
        Ok(snapshot.reference)
    }

    async fn is_gone(
        &self,
        watch: &mut ObjectWatch,
        location: SnapshotLocation,
        from: ReadFrom,
    ) -> Result<bool, Error> {
        self.track(watch, location);
        if !watch.signal.take() && from == ReadFrom::Cache {
            return Ok(false);
        }
        let is_gone = self.is_any_part_gone(watch, location, from).await.map_err(|error| Snapshots::explain(&error));
        if is_gone != Ok(false) {
            watch.signal.raise_without_enqueue();
        }
        is_gone
    }

    async fn delete(&self, location: SnapshotLocation) -> Result<(), Error> {
        self.objects().delete(location).await.map_err(|error| Snapshots::explain(&error))
    }

    async fn delete_all(&self) -> Result<(), Error> {
        self.objects().delete_all().await.map_err(|error| Snapshots::explain(&error))
    }

    fn secret_quotas(&self) -> Option<SecretQuotas> {
        self.quota_sink()?.secret_quotas(&self.config.id().namespace)
    }
}
