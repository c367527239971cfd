//! The world as the set's pass sees it. Before each request a config may move on, and the operator may crash.

mod cluster;

use std::{
    cell::{RefCell, RefMut},
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;
use kube_core::Selector;
use serde_json::{Value, json};

use super::world::{World, stage_of};
use crate::{
    api::{Entry, Labels, ObservedSource, RollbackState, SnapshotRef, Spec, Status, names},
    model::{
        Config, ConfigId, Error, LastConfirmed, ObjectKey, Severity, SnapshotError, inputs::InputRef,
        provenance::RequiredRead,
    },
    pass::ports::{
        ConfigStore, Listing, Nodes, OtherConfigs, Ports, ReadFrom, Runner, Runtime, SnapshotStore, Sources, Target,
        Watch,
    },
    plan::{
        Desired,
        deletion::Teardown,
        dependency_graph::Component,
        moves::{ListProgress, RelatedConfig},
        ownership::{OtherConfig, Peer},
        static_pods::ActingAs,
    },
    set::{Purpose, RemoteQuery, Resolved},
    source::{InputValue, InputValues, Renders, Snapshot, SnapshotLocation, SnapshotSlot, chart::Earlier},
};

pub struct Model(pub RefCell<World>);

/// A watch that takes every pass for news of what it follows.
pub struct Unfiltered;

impl Watch for Unfiltered {
    fn take_change(&self) -> bool {
        true
    }
    fn is_down(&self) -> bool {
        false
    }
    fn last_seen(&self) -> Option<Value> {
        None
    }
    fn stop(&mut self) {}
}

impl Model {
    fn request(&self) -> Result<RefMut<'_, World>, Error> {
        let mut world = self.0.borrow_mut();
        let cluster = world.random.usize(..100);
        world.run_config(cluster);
        let luck = if world.has_faults { world.random.u16(..300) } else { u16::MAX };
        world.has_crashed |= luck == 0;
        if world.has_crashed || luck < 4 { Err(Error::new(Severity::Transient, "lost")) } else { Ok(world) }
    }

    /// Makes a write, whose reply may be lost too.
    fn write_with<T>(&self, change: impl FnOnce(&mut World) -> Result<T, Error>) -> Result<T, Error> {
        let reply = change(&mut *self.request()?)?;
        self.0.borrow_mut().writes += 1;
        self.request().map(|_| reply)
    }

    fn change_set(&self, change: impl FnOnce(&mut Config)) -> Result<(), Error> {
        self.write_with(|world| {
            change(Arc::make_mut(&mut world.set));
            Ok(())
        })
    }

    fn live(&self, target: Target<'_>) -> Option<Value> {
        Some(self.0.borrow().configs.get(&target.key.name.parse().unwrap())?.live.clone())
    }
}

impl Runtime for Model {
    fn runner(&self) -> Runner {
        Runner::Operator
    }
    fn now(&self) -> Instant {
        let world = self.0.borrow();
        world.start + world.elapsed
    }
    fn timestamp(&self) -> Timestamp {
        self.0.borrow().timestamp()
    }
    async fn yield_if_busy(&self) {}
    fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

impl Ports for Model {
    type Watch = Unfiltered;
    type Cluster = Self;
    type Nodes = Self;
    type ConfigStore = Self;
    type Sources = Self;
    type Snapshots = Self;
    type OtherConfigs = Self;

    fn cluster(&self) -> &Self {
        self
    }
    fn nodes(&self) -> &Self {
        self
    }
    fn config_store(&self) -> &Self {
        self
    }
    fn sources(&self) -> &Self {
        self
    }
    fn snapshots(&self) -> &Self {
        self
    }
    fn other_configs(&self) -> &Self {
        self
    }
}

#[track_caller]
fn not_for_a_set() -> ! {
    panic!("this set has no cause for such a request")
}

impl Nodes for Model {
    type Watch = Unfiltered;

    fn authority(&self) -> ActingAs {
        not_for_a_set()
    }
    async fn select(&self, _: &mut Unfiltered, _: &Labels, _: ReadFrom) -> Result<Vec<String>, Error> {
        not_for_a_set()
    }
    async fn validate_pod(&self, _: &Value) -> Result<Option<String>, Error> {
        not_for_a_set()
    }
    async fn write_board(&self, _: Option<&Value>, _: Value) -> Result<(), Error> {
        not_for_a_set()
    }
}

impl ConfigStore for Model {
    async fn add_finalizer(&self, _: &[Entry]) -> Result<(), Error> {
        if self.0.borrow().set.has_finalizer() {
            return Ok(());
        }
        self.change_set(|set| (set.finalizers, set.has_orphan_record) = (vec![names::FINALIZER.into()], Some(true)))
    }

    async fn write_status(&self, status: &Arc<Status>) -> Result<(), Error> {
        if self.0.borrow().status() == *status {
            return Ok(());
        }
        self.change_set(|set| set.status = Some(status.clone()))
    }

    async fn write_rollback_state(&self, state: Option<&RollbackState>) -> Result<(), Error> {
        self.change_set(|set| set.rollback_state = state.cloned().map(Box::new))
    }

    async fn remove_finalizer(&self) -> Result<(), Error> {
        not_for_a_set()
    }
    async fn teardown(&self) -> Result<Teardown, Error> {
        not_for_a_set()
    }
}

impl Sources for Model {
    type Watch = Unfiltered;

    fn new_watch(&self) -> Unfiltered {
        Unfiltered
    }

    async fn list_secrets(&self, _: &mut Unfiltered, _: &Selector) -> Result<Vec<Value>, Error> {
        let metadata =
            |cluster: &usize| json!({"name": cluster.to_string(), "labels": {"ring": stage_of(*cluster).to_string()}});
        Ok(self.request()?.clusters.iter().map(metadata).collect())
    }

    async fn resolve(
        &self,
        _: Purpose,
        queries: &[RemoteQuery],
        _: &InputValues,
    ) -> Result<Option<Vec<Resolved>>, Error> {
        let world = self.0.borrow();
        if world.is_repository_down && !queries.is_empty() {
            return Err(Error::new(Severity::Transient, "the repository is down"));
        }
        let observed = ObservedSource {
            revision: (world.is_bad.len() - 1).to_string(),
            ..ObservedSource::stored("Git", "repository", "")
        };
        Ok(Some(vec![
            Resolved { observed, found: Arc::default(), last_confirmed: LastConfirmed::new(self.now()) };
            queries.len()
        ]))
    }

    async fn require_read(&self, _: &RequiredRead) -> Result<(), Error> {
        self.request().map(drop)
    }
    async fn read_input(&self, _: &mut Unfiltered, _: &InputRef, _: ReadFrom) -> Result<InputValue, Error> {
        not_for_a_set()
    }
    async fn render(&self, _: &Spec, _: &InputValues, _: Arc<Earlier>) -> Renders {
        not_for_a_set()
    }
    fn set_earlier(&self, _: Arc<Earlier>) {}
    fn stop_rendering(&self) {}
}

impl SnapshotStore for Model {
    type Watch = Unfiltered;

    fn new_watch(&self) -> Unfiltered {
        Unfiltered
    }

    async fn load(&self, slot: SnapshotSlot, reference: &SnapshotRef) -> Result<Snapshot, SnapshotError> {
        let world = self.request().map_err(SnapshotError::Request)?;
        let found = world.snapshots.iter().find(|(own, digest, _)| *own == slot && *digest == reference.digest);
        found.map(|(_, _, snapshot)| snapshot.clone()).ok_or_else(|| SnapshotError::Lost("its copy is gone".to_owned()))
    }

    async fn save(
        &self,
        _: &mut Unfiltered,
        slot: SnapshotSlot,
        desired: &Desired,
    ) -> Result<SnapshotRef, SnapshotError> {
        let save = |world: &mut World| {
            let digest = world.next_serial();
            world.snapshots.retain(|(own, ..)| *own != slot);
            world.snapshots.push((slot, digest.clone(), Snapshot::of(desired)));
            Ok(SnapshotRef { digest, parts: 1, ..SnapshotRef::default() })
        };
        self.write_with(save).map_err(SnapshotError::Request)
    }

    async fn is_gone(&self, _: &mut Unfiltered, location: SnapshotLocation, _: ReadFrom) -> Result<bool, Error> {
        Ok(self.0.borrow().snapshots.iter().all(|(slot, ..)| *slot != location.slot))
    }

    async fn delete(&self, location: SnapshotLocation) -> Result<(), Error> {
        self.write_with(|world| {
            world.snapshots.retain(|(slot, ..)| *slot != location.slot);
            Ok(())
        })
    }

    async fn delete_all(&self) -> Result<(), Error> {
        not_for_a_set()
    }
}

impl OtherConfigs for Model {
    fn get(&self, id: &ConfigId) -> Option<Arc<Config>> {
        let world = self.0.borrow();
        if id.is_set() { Some(world.set.clone()) } else { world.cached.get(&id.name.parse().unwrap()).cloned() }
    }

    fn follow(&self, _: &ConfigId) {}
    fn publish_listing(&self, _: Listing) {}
    fn publish_progress(&self, _: ListProgress) {}
    async fn listers(&self, _: &ObjectKey) -> Result<Vec<OtherConfig>, Error> {
        Ok(Vec::new())
    }
    async fn related(&self) -> Result<Vec<RelatedConfig>, Error> {
        Ok(Vec::new())
    }
    fn is_any_unread(&self, _: Instant) -> bool {
        false
    }
    async fn peer(&self, _: &ConfigId, _: &ObjectKey) -> Peer {
        not_for_a_set()
    }
    async fn may_write(&self, _: &ConfigId, _: Target<'_>) -> Result<bool, Error> {
        not_for_a_set()
    }
    fn request_poll(&self, _: &ConfigId, _: Instant) {
        not_for_a_set()
    }
    async fn require_read(&self, _: &str, _: Option<&str>) -> Result<(), Error> {
        not_for_a_set()
    }
    fn dependency_cycle(&self, _: &ConfigId) -> Option<Arc<Component>> {
        not_for_a_set()
    }
}
