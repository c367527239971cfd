//! The model as a pass sees it. Every request waits for its turn, so that anything can happen before and after it.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    rc::Rc,
    sync::Arc,
    task::Poll,
    time::Instant,
};

use desiredconfig_core::{
    api::{Entry, SnapshotRef, Spec, Status, names},
    model::{
        Config, ConfigId, Error, Findings, GroupKind, ObjectKey, Owner, Record, Refusal, Severity, Stall, Waiting,
    },
    plan::{
        Desired, ReconcileOptions, Reply, Write,
        deletion::Teardown,
        object::ObjectInput,
        ownership::{OtherConfig, Peer},
        pods::Pod,
    },
    readiness::{Rule, Verdict},
    status::events::Event,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    checks::{self, Acting},
    server::{Change, KINDS, index, uses_the_config_map, written},
    state::{Slot, State},
};
use crate::{
    cluster::Kind,
    reconcile::world::{Copies, Doubt, Home, Objects, Peers, Target, Watch},
    source::{Content, Snapshot},
};

pub struct World<'a> {
    pub state: Rc<RefCell<State>>,
    pub slot: usize,
    pub acting: Acting<'a>,
    pub content: Arc<Content>,
}

pub struct Cached {
    state: Rc<RefCell<State>>,
    /// The object, and how much of its history the cache had when it was last read.
    seen: Cell<Option<(usize, usize)>>,
}

impl Watch for Cached {
    fn take_change(&self) -> bool {
        self.seen.get().is_none_or(|(object, seen)| self.state.borrow().objects[object].cached != seen)
    }

    fn is_blind(&self) -> bool {
        false
    }

    fn last_seen(&self) -> Option<Value> {
        None
    }

    fn stop(&mut self) {
        self.seen.set(None);
    }
}

fn neighbour(slot: &Slot, key: &ObjectKey) -> Option<OtherConfig> {
    Some(OtherConfig { config: slot.config.clone()?, mode: slot.wish.mode, lists: slot.listed[index(key)] })
}

impl World<'_> {
    /// Waits until the run lets one message through, which may be lost.
    async fn turn(&self) -> Result<(), Error> {
        poll_fn(|context| {
            context.waker().wake_by_ref();
            if std::mem::take(&mut self.state.borrow_mut().has_turn) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        let mut state = self.state.borrow_mut();
        if state.has_faults && state.one_in(25) { Err(Error::new(Severity::Transient, "lost")) } else { Ok(()) }
    }

    async fn send(&self, object: usize, live: Option<&Value>, result: Option<Value>) -> Result<Option<Value>, Error> {
        let number = {
            let mut state = self.state.borrow_mut();
            state.requests += 1;
            let (number, expected_version) =
                (state.requests, live.map(|live| live["metadata"]["resourceVersion"].clone()));
            state.in_flight.push((number, Change { object, expected_version, result }));
            number
        };
        let arrives = self.turn().await;
        let reply = {
            let mut state = self.state.borrow_mut();
            let position = state.in_flight.iter().position(|(other, _)| *other == number).unwrap();
            let (_, change) = state.in_flight.remove(position);
            arrives?;
            state.land(change).then_some(()).ok_or_else(|| Error::new(Severity::Stale, "changed"))?;
            state.objects[object].live().cloned()
        };
        self.turn().await.map(|()| reply)
    }

    /// A write to the config itself. Those to its metadata hold only for the version that the pass has.
    async fn change(&self, is_conditional: bool, change: impl FnOnce(Config) -> Option<Config>) -> Result<(), Error> {
        self.turn().await?;
        {
            let mut state = self.state.borrow_mut();
            let stored = state.slots[self.slot].config.as_ref().filter(|it| it.owner == self.acting.config.owner);
            let stored = stored.filter(|it| !is_conditional || it.generation == self.acting.config.generation);
            let stored = Config::clone(stored.ok_or_else(|| Error::new(Severity::Stale, "changed"))?);
            let stored = change(stored);
            state.say(|| {
                let entries = stored.iter().flat_map(|it| &it.status).flat_map(|status| &status.resources);
                let entries: Vec<_> = entries.map(|it| (&it.name, &it.uid, it.origin, it.sync, &it.message)).collect();
                format!("config {} exists: {}, with {entries:?}", self.slot, stored.is_some())
            });
            if stored.is_none() {
                checks::on_finalized(&mut state, &self.acting);
            }
            state.slots[self.slot].config = stored.map(Arc::new);
            state.writes += 1;
            // As the watch on configs does, it wakes all but the writer.
            let was_woken = state.slots[self.slot].is_woken;
            state.wake_all();
            state.slots[self.slot].is_woken = was_woken;
        }
        self.turn().await
    }
}

impl Objects for World<'_> {
    type Watch = Cached;

    fn now(&self) -> Instant {
        self.state.borrow().now()
    }

    fn watch(&self) -> Cached {
        Cached { state: self.state.clone(), seen: Cell::default() }
    }

    async fn kind(&self, _: &str, of: &GroupKind, _: bool) -> Result<Kind, Error> {
        Ok(KINDS.iter().find(|kind| kind.resource.of == *of).unwrap().clone())
    }

    async fn read(&self, watch: &mut Cached, target: Target<'_>, fresh: bool) -> Result<Option<Value>, Error> {
        if fresh {
            self.turn().await?;
        }
        let (state, object) = (&mut *self.state.borrow_mut(), index(target.key));
        if fresh && state.objects[object].lags() {
            state.objects[object].catch_up();
            state.wake_watchers(object);
        }
        state.slots[self.slot].watched[object] = true;
        state.tally.stale_reads += usize::from(state.objects[object].lags());
        watch.seen.set(Some((object, state.objects[object].cached)));
        Ok(state.objects[object].in_cache().cloned())
    }

    async fn dry_run(
        &self,
        _: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        self.turn().await?;
        let is_current = self.state.borrow().objects[index(target.key)].live() == Some(live);
        if is_current { Ok(wanted.clone()) } else { Err(Error::new(Severity::Stale, "changed").into()) }
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        _: &Cached,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<Reply, Refusal> {
        let object = index(target.key);
        let apply = |live, body| Some(written(live, body, &options.manager, "Apply"));
        let reply = match write {
            Write::Create(body) | Write::Update { patch: None, body, .. } => {
                self.send(object, live, apply(live, body)).await?
            }
            Write::Update { patch: Some(target), body, .. } => {
                let patched = self.send(object, live, Some(target.clone())).await?;
                self.send(object, patched.as_ref(), Some(written(patched.as_ref(), body, &options.manager, "Apply")))
                    .await?
            }
            Write::Patch(target) => {
                match Owner::of(target) {
                    None => checks::on_release(&mut self.state.borrow_mut(), &self.acting, object, live.unwrap()),
                    Some(_) => self.state.borrow_mut().tally.handovers += 1,
                }
                self.send(object, live, Some(target.clone())).await?
            }
            Write::Delete if self.acting.wish.hook.is_some() => self.send(object, live, None).await?,
            Write::Delete => {
                checks::on_delete(&mut self.state.borrow_mut(), &self.acting, object, live.unwrap());
                self.send(object, live, None).await?
            }
            Write::Recreate(body) => {
                self.send(object, live, None).await?;
                self.send(object, None, apply(None, body)).await?
            }
        };
        Ok(reply.map_or(Reply::Gone, |live| Reply::Written(live, Vec::new())))
    }

    async fn judge(
        &self,
        _: &mut Cached,
        _: &Kind,
        _: (&ObjectInput<'_>, &Record),
        _: &Value,
        _: Option<&Rule>,
    ) -> Result<(Verdict, Option<Instant>), Error> {
        Ok((Verdict::ready(), None))
    }

    async fn pods(&self, _: &str) -> Result<Vec<Pod>, Error> {
        self.turn().await?;
        let owner = json!({"kind": "DaemonSet", "name": "y", "controller": true});
        let pod =
            json!({"metadata": {"ownerReferences": [owner]}, "spec": {"volumes": [{"configMap": {"name": "x"}}]}});
        Ok(Vec::from_iter(Pod::read(&pod).filter(|_| uses_the_config_map(&self.state.borrow().objects[1]))))
    }
}

impl Copies for World<'_> {
    async fn fetch(&self, revision: u32, _: &SnapshotRef) -> Result<Snapshot, Error> {
        self.turn().await?;
        let copy = self.state.borrow().copies.get(&(self.acting.config.owner.uid.clone(), revision)).cloned();
        copy.ok_or_else(|| Error::new(Stall::InvalidSource, "deleted"))
    }
}

impl Peers for World<'_> {
    fn publish<'k>(&mut self, listed: impl Iterator<Item = &'k ObjectKey> + Clone) {
        let mut state = self.state.borrow_mut();
        let slot = &mut state.slots[self.slot];
        let before = std::mem::take(&mut slot.listed);
        listed.for_each(|key| slot.listed[index(key)] = true);
        slot.unread_since = None;
        if slot.listed != before {
            state.wake_all();
        }
    }

    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer {
        neighbour(self.state.borrow().slot_of(id), key).map_or(Peer::Gone, Peer::Living)
    }

    async fn listers(&self, key: &ObjectKey) -> Vec<OtherConfig> {
        let state = self.state.borrow();
        let others = state.slots.iter().enumerate().filter(|(slot, _)| *slot != self.slot);
        others.filter_map(|(_, slot)| neighbour(slot, key)).filter(|other| other.lists).collect()
    }

    async fn may_write(&self, _: &Owner, _: Target<'_>) -> Result<bool, Error> {
        self.turn().await.map(|()| true)
    }

    fn is_any_unread(&self, before: Instant) -> bool {
        let is_unread = |slot: &Slot| slot.config.is_some() && slot.unread_since.is_some_and(|since| since < before);
        self.state.borrow().slots.iter().any(is_unread)
    }

    fn is_superseded(&self) -> bool {
        self.state.borrow().slots[self.slot]
            .config
            .as_ref()
            .is_none_or(|it| it.generation != self.acting.config.generation)
    }

    async fn check_dependencies(&mut self, findings: &mut Findings) {
        let waiting =
            || Waiting { error: Error::new(Severity::Transient, "never"), reason: "DependencyNotReady", progress: 0 };
        findings.waiting.extend(self.acting.wish.waits_for_dependency.then(waiting));
    }

    async fn check_waits(&mut self, _: &Desired, _: i32, _: Doubt, _: &mut Findings) {}
}

impl Home for World<'_> {
    fn time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.state.borrow().elapsed
    }

    fn is_read_only(&self) -> bool {
        false
    }

    async fn load(&mut self, _: &Arc<Spec>, _: bool) -> Result<(Arc<Content>, Option<Instant>), Error> {
        Ok((self.content.clone(), None))
    }

    fn stop_waiting(&mut self) {}

    async fn teardown(&self) -> Result<Teardown, Error> {
        self.turn().await.map(|()| Teardown::default())
    }

    async fn hold(&mut self, first_inventory: &[Entry]) -> Result<(), Error> {
        if self.acting.config.has_finalizer() {
            return Ok(());
        }
        let first = Status { resources: first_inventory.to_vec(), ..Status::default() };
        let hold = |config: Config| {
            let status = if first_inventory.is_empty() { config.status.clone() } else { Some(first.into()) };
            Some(Config { finalizers: vec![names::FINALIZER.into()], has_orphan_record: Some(true), status, ..config })
        };
        self.change(true, hold).await
    }

    async fn release(&mut self) -> Result<(), Error> {
        self.change(true, |_| None).await
    }

    async fn store(&mut self, status: &Arc<Status>) -> Result<(), Error> {
        if self.state.borrow().slots[self.slot].config.as_ref().is_none_or(|it| it.status.as_ref() == Some(status)) {
            return Ok(());
        }
        self.change(false, |config| Some(Config { status: Some(status.clone()), ..config })).await
    }

    async fn keep(&self, revision: u32, desired: &Desired) -> Result<SnapshotRef, Error> {
        self.turn().await?;
        self.state.borrow_mut().copies.insert((self.acting.config.owner.uid.clone(), revision), Snapshot::of(desired));
        self.turn().await.map(|()| SnapshotRef { digest: revision.to_string(), parts: 1, secret: false })
    }

    async fn discard(&self, revision: u32, _: &SnapshotRef) -> Result<(), Error> {
        self.state.borrow_mut().copies.remove(&(self.acting.config.owner.uid.clone(), revision));
        Ok(())
    }

    fn show(&mut self, _: Option<&Status>, _: bool, _: usize) {}

    fn record(&mut self, _: desiredconfig_core::status::Change<'_>) {}

    fn tell(&self, _: Event) {}

    fn tell_operator(&self, _: Event) {}
}
