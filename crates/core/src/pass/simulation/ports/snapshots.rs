//! The config's snapshots.

use super::{
    super::{
        checks,
        faults::Request,
        operator::{ModelWatch, Watched},
        server::StoredSnapshot,
    },
    ModelPorts,
};
use crate::{
    api::SnapshotRef,
    model::{Error, SnapshotError, Stall},
    pass::ports::{ReadFrom, SnapshotStore, Watch},
    plan::Desired,
    source::{Snapshot, SnapshotLocation, SnapshotSlot},
};

impl ModelPorts {
    fn track_snapshot(&self, watch: &ModelWatch, slot: SnapshotSlot) {
        watch.track(Watched::Snapshot { owner_uid: self.acting.config.owner.uid.clone(), slot });
    }

    /// Deletes the config's snapshot in this slot or, with none, all of them.
    async fn delete_snapshots(&self, slot: Option<SnapshotSlot>) -> Result<(), Error> {
        let arrival = self.request(Request::Snapshot).await;
        if arrival.as_ref().is_err_and(|error| error.is(Stall::Forbidden)) {
            checks::on_refused_snapshot_delete(&mut self.world(), &self.acting);
        }
        arrival?;
        let uid = &self.acting.config.owner.uid;
        let is_meant =
            |stored: &StoredSnapshot| stored.owner_uid == *uid && slot.is_none_or(|slot| slot == stored.slot);
        let deleted = self.world().delete_snapshots(is_meant);
        self.world().server.writes += deleted;
        self.reply().await
    }
}

impl SnapshotStore for ModelPorts {
    type Watch = ModelWatch;

    fn new_watch(&self) -> ModelWatch {
        self.world().operator.new_watch(self.acting.slot)
    }

    async fn load(&self, slot: SnapshotSlot, reference: &SnapshotRef) -> Result<Snapshot, SnapshotError> {
        self.request(Request::Snapshot).await.map_err(SnapshotError::Request)?;
        match self.world().server.snapshot(&self.acting.config.owner.uid, slot) {
            Some(stored) if stored.digest == reference.digest => Ok(stored.snapshot.clone()),
            Some(_) => Err(SnapshotError::Lost("its copy has been altered".to_owned())),
            None => Err(SnapshotError::Lost("its copy has been deleted".to_owned())),
        }
    }

    async fn save(
        &self,
        watch: &mut ModelWatch,
        slot: SnapshotSlot,
        desired: &Desired,
    ) -> Result<SnapshotRef, SnapshotError> {
        self.track_snapshot(watch, slot);
        self.request(Request::Snapshot).await.map_err(SnapshotError::Request)?;
        // Like the real one, which is salted, the digest is another each time.
        let digest = self.world().next_serial().to_string();
        {
            let mut world = self.world();
            let owner_uid = self.acting.config.owner.uid.clone();
            world.delete_snapshots(|stored| stored.owner_uid == owner_uid && stored.slot == slot);
            world.say(|_| format!("  the snapshot {slot:?} of {owner_uid} is stored"));
            let snapshot = Snapshot::of(desired);
            world.server.snapshots.push(StoredSnapshot { owner_uid, slot, digest: digest.clone(), snapshot });
            world.server.writes += 1;
        }
        self.reply().await.map_err(SnapshotError::Request)?;
        Ok(SnapshotRef { digest, parts: 1, ..SnapshotRef::default() })
    }

    async fn is_gone(&self, watch: &mut ModelWatch, location: SnapshotLocation, from: ReadFrom) -> Result<bool, Error> {
        self.track_snapshot(watch, location.slot);
        let is_gone = || self.world().server.snapshot(&self.acting.config.owner.uid, location.slot).is_none();
        let may_be_gone = watch.take_change() && is_gone();
        if !may_be_gone && from == ReadFrom::Cache {
            return Ok(false);
        }
        watch.raise_without_enqueue();
        self.request(Request::Snapshot).await.map(|()| is_gone())
    }

    async fn delete(&self, location: SnapshotLocation) -> Result<(), Error> {
        self.delete_snapshots(Some(location.slot)).await
    }

    async fn delete_all(&self) -> Result<(), Error> {
        self.delete_snapshots(None).await
    }
}
