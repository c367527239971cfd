//! One watch for each kind in use, shared by all configs. It runs for as long as somebody holds a handle to it.
//!
//! The watches have the operator's rights. [`Tracked::read`] therefore asks whether the reader may see the object.
//! While a watch is down, reads go to the server instead, so nothing is judged from data that is known to be stale.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use desiredconfig_core::{
    discovery::Resource,
    model::ObjectKey,
    readiness::{PodFacts, Workload},
};
use parking_lot::Mutex;
use tokio::{sync::watch, task::AbortHandle};

pub use super::store::Query;
use super::{
    actor::Actor,
    error::ApiError,
    handle::Cluster,
    resource::Live,
    reviews::Stake,
    signal::Signal,
    store::{Known, NameHash, Packed, Sight, Store, Subscription},
    watch::Watch,
};

/// How long a read waits for a list before it asks the server itself.
const PATIENCE: Duration = Duration::from_secs(5);

/// A kind, and a namespace or `""` for all.
type Scope = (Arc<Resource>, String);

pub struct Cache {
    cluster: Arc<Cluster>,
    /// Empty for the whole cluster.
    namespaces: Vec<String>,
    period: Duration,
    watches: Mutex<HashMap<Scope, Weak<Running>>>,
    started: watch::Sender<bool>,
}

struct Running {
    store: Arc<Store>,
    task: Option<AbortHandle>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.iter().for_each(AbortHandle::abort);
    }
}

impl Running {
    /// Whether the store can be believed, once a list that is under way has had its time.
    async fn is_clear(&self) -> bool {
        let mut sight = self.store.sight.subscribe();
        let now = *sight.borrow_and_update();
        if let Sight::Listing(since) = now {
            let done = sight.wait_for(|sight| !matches!(sight, Sight::Listing(_)));
            let _ = tokio::time::timeout_at(since + PATIENCE, done).await;
        }
        self.sees()
    }

    fn sees(&self) -> bool {
        *self.store.sight.borrow() == Sight::Clear
    }
}

impl Cache {
    pub fn new(cluster: Arc<Cluster>, namespaces: Vec<String>, period: Duration) -> Self {
        Self { cluster, namespaces, period, watches: Mutex::default(), started: watch::Sender::new(false) }
    }

    /// Lets the watches begin, and waits for their first lists. What is tracked before this needs no read of its own.
    pub async fn start(&self) {
        const LONGEST: Duration = Duration::from_secs(30);
        self.started.send_replace(true);
        let running: Vec<_> = self.watches.lock().values().filter_map(Weak::upgrade).collect();
        let listed = running.iter().map(|running| async {
            let _ = running.store.sight.subscribe().wait_for(|sight| !matches!(sight, Sight::Listing(_))).await;
        });
        let _ = tokio::time::timeout(LONGEST, futures::future::join_all(listed)).await;
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|covered| covered == namespace)
    }

    fn watch(&self, resource: &Arc<Resource>, namespace: &str) -> Arc<Running> {
        let id = (resource.clone(), if self.namespaces.is_empty() { String::new() } else { namespace.to_owned() });
        let mut watches = self.watches.lock();
        if let Some(running) = watches.get(&id).and_then(Weak::upgrade) {
            return running;
        }
        let store = Arc::new(Store::new(self.cluster.clone(), resource.clone()));
        let task = if resource.watchable && self.covers(namespace) {
            let watch = Watch {
                client: self.cluster.client.clone(),
                resource: resource.clone(),
                namespace: id.1.clone(),
                period: self.period,
                sink: store.clone(),
            };
            let mut started = self.started.subscribe();
            let task = tokio::spawn(async move {
                if started.wait_for(|started| *started).await.is_ok() {
                    watch.run().await;
                }
            });
            Some(task.abort_handle())
        } else {
            store.sight.send_replace(Sight::Blind);
            None
        };
        let running = Arc::new(Running { store, task });
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert(id, Arc::downgrade(&running));
        running
    }

    pub fn track(&self, resource: &Arc<Resource>, key: &ObjectKey, signal: &Arc<Signal>) -> Tracked {
        let watch = self.watch(resource, &key.namespace);
        let hash = watch.store.hash(&key.namespace, &key.name);
        let mut contents = watch.store.contents.lock();
        let signals = &mut contents.slots.entry(hash).or_default().signals;
        signals.reserve_exact(1);
        signals.push(signal.clone());
        drop(contents);
        Tracked { watch, hash, signal: signal.clone() }
    }

    /// Tracks the object in `slot`, unless it is there already. No watch is started for an identity that may not see it.
    pub async fn track_as<'a>(
        &self,
        actor: &Actor,
        slot: &'a mut Option<Tracked>,
        resource: &Arc<Resource>,
        key: &ObjectKey,
        signal: &Arc<Signal>,
    ) -> Result<&'a Tracked, ApiError> {
        let tracked = match slot.take() {
            Some(tracked) if tracked.resource() == resource => tracked,
            _ => {
                actor.require_get(resource, key, Stake::Absence).await?;
                self.track(resource, key, signal)
            }
        };
        Ok(slot.insert(tracked))
    }

    pub fn track_pods(&self, pods: &Arc<Resource>, workload: Workload, signal: &Arc<Signal>) -> TrackedPods {
        let watch = self.watch(pods, &workload.namespace);
        watch.store.contents.lock().pods.entry(workload.clone()).or_default().signals.push(signal.clone());
        TrackedPods { watch, workload, signal: signal.clone() }
    }

    /// Raises the signal whenever the answer to the query may have changed. It keeps no objects.
    pub fn subscribe(&self, resource: &Arc<Resource>, query: Query, signal: &Arc<Signal>) -> Subscribed {
        let watch = self.watch(resource, &query.namespace);
        let subscription = Subscription { query, signal: signal.clone(), matched: Default::default(), complete: false };
        watch.store.contents.lock().subscriptions.push(subscription);
        Subscribed { watch, signal: signal.clone() }
    }
}

fn remove_one(signals: &mut Vec<Arc<Signal>>, signal: &Arc<Signal>) {
    if let Some(position) = signals.iter().position(|other| Arc::ptr_eq(other, signal)) {
        signals.swap_remove(position);
    }
}

pub struct Tracked {
    watch: Arc<Running>,
    hash: NameHash,
    signal: Arc<Signal>,
}

impl Tracked {
    pub fn resource(&self) -> &Arc<Resource> {
        &self.watch.store.resource
    }

    /// Whether a change will raise the signal. If not, the reader has to come back by itself.
    pub fn is_watched(&self) -> bool {
        self.watch.sees()
    }

    /// The object, as far as `actor` may see it. With `fresh`, from the server.
    pub async fn read(&self, actor: &Actor, key: &ObjectKey, fresh: bool) -> Result<Option<Live>, ApiError> {
        if !fresh
            && self.watch.is_clear().await
            && let Some(cached) = self.cached()
            && let Some(cached) = cached.map_or(Some(None), |packed| packed.unpack().map(Some))
        {
            let stake = if cached.is_some() || self.last_state().is_some() { Stake::Content } else { Stake::Absence };
            return actor.require_get(self.resource(), key, stake).await.map(|()| cached);
        }
        let before = self.cached().flatten().map(|live| live.version);
        let live = actor.get(self.resource(), key).await?;
        match &live {
            Some(live) => self.put(live),
            None => self.update(|known| {
                if matches!(known, Known::Present(live) if Some(live.version) == before) {
                    *known = Known::Absent(None);
                }
            }),
        }
        Ok(live)
    }

    fn cached(&self) -> Option<Option<Packed>> {
        let contents = self.watch.store.contents.lock();
        match &contents.slots.get(&self.hash)?.known {
            Known::Present(live) => Some(Some(live.clone())),
            Known::Absent(_) => Some(None),
            Known::Nothing => (self.watch.sees() && !contents.present.contains(&self.hash.0)).then_some(None),
        }
    }

    /// The object as it was when it was deleted, if that was seen.
    pub fn last_state(&self) -> Option<Live> {
        match &self.watch.store.contents.lock().slots.get(&self.hash)?.known {
            Known::Absent(last) => last.as_ref()?.unpack(),
            _ => None,
        }
    }

    /// Call this before a write. The watch often brings the result before the reply does, which is no news to the writer
    /// and would cost it a second pass.
    pub fn await_reply(&self) -> Awaited<'_> {
        let mut contents = self.watch.store.contents.lock();
        let slot = contents.slots.get_mut(&self.hash).filter(|slot| slot.signals.len() == 1);
        Awaited { tracked: self, holds_back: slot.map(|slot| slot.held_back = Some(false)).is_some(), reply: 0.into() }
    }

    /// Records the reply to a request, which the watch has perhaps yet to bring.
    fn put(&self, live: &Live) {
        let contents = &self.watch.store.contents;
        if !contents.lock().slots.get(&self.hash).is_some_and(|slot| slot.known.is_older_than(live.version)) {
            return;
        }
        let packed = Packed::new(live.json.text(), live.version);
        let mut contents = contents.lock();
        if contents.was_deleted_before_list(self.hash, live.version) {
            return;
        }
        if let Some(slot) = contents.slots.get_mut(&self.hash).filter(|it| it.known.is_older_than(live.version)) {
            slot.known = Known::Present(packed);
            // The watch will take this version for old news, so the others must hear of it here.
            slot.signals.iter().filter(|other| !Arc::ptr_eq(other, &self.signal)).for_each(|other| other.raise());
        }
    }

    fn update(&self, change: impl FnOnce(&mut Known)) {
        if let Some(slot) = self.watch.store.contents.lock().slots.get_mut(&self.hash) {
            change(&mut slot.known);
        }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let mut contents = self.watch.store.contents.lock();
        let Some(slot) = contents.slots.get_mut(&self.hash) else { return };
        remove_one(&mut slot.signals, &self.signal);
        if slot.signals.is_empty() {
            contents.slots.remove(&self.hash);
        }
    }
}

/// When this is dropped, the signal is raised if the watch has brought anything that the reply does not show.
pub struct Awaited<'a> {
    tracked: &'a Tracked,
    holds_back: bool,
    /// Its version, or 0.
    reply: AtomicU64,
}

impl Awaited<'_> {
    pub fn put(&self, reply: &Live) {
        self.tracked.put(reply);
        self.reply.store(reply.version, Ordering::Relaxed);
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let (mut contents, reply) = (self.tracked.watch.store.contents.lock(), *self.reply.get_mut());
        let Some(slot) = contents.slots.get_mut(&self.tracked.hash).filter(|_| self.holds_back) else { return };
        let is_as_replied = matches!(&slot.known, Known::Present(live) if reply != 0 && live.version == reply);
        if slot.held_back.take() == Some(true) && !is_as_replied {
            self.tracked.signal.raise();
        }
    }
}

pub struct TrackedPods {
    watch: Arc<Running>,
    workload: Workload,
    signal: Arc<Signal>,
}

impl TrackedPods {
    /// `None` while the watch is down.
    pub async fn facts(&self) -> Option<Vec<PodFacts>> {
        self.watch.is_clear().await;
        let contents = self.watch.store.contents.lock();
        contents.pods.get(&self.workload).filter(|_| self.watch.sees()).map(|pods| pods.facts.clone())
    }
}

impl Drop for TrackedPods {
    fn drop(&mut self) {
        let mut contents = self.watch.store.contents.lock();
        let Some(pods) = contents.pods.get_mut(&self.workload) else { return };
        remove_one(&mut pods.signals, &self.signal);
        if pods.signals.is_empty() && pods.facts.is_empty() {
            contents.pods.remove(&self.workload);
        }
    }
}

pub struct Subscribed {
    watch: Arc<Running>,
    signal: Arc<Signal>,
}

impl Subscribed {
    pub fn resource(&self) -> &Arc<Resource> {
        &self.watch.store.resource
    }

    pub fn is_watched(&self) -> bool {
        self.watch.sees()
    }
}

impl Drop for Subscribed {
    fn drop(&mut self) {
        let subscriptions = &mut self.watch.store.contents.lock().subscriptions;
        if let Some(position) = subscriptions.iter().position(|other| Arc::ptr_eq(&other.signal, &self.signal)) {
            subscriptions.remove(position);
        }
    }
}
