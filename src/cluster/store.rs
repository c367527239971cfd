//! What one watch keeps: the tracked objects, deflated, a hash of every other object's name, and a few facts of each pod.

mod packed;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use desiredconfig_core::{
    discovery::Resource,
    readiness::{PodFacts, Workload},
};
use kube::core::{Selector, SelectorExt};
pub(super) use packed::Packed;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::{sync::watch, time::Instant};

use super::{error::ApiError, handle::Cluster, resource::Metadata, signal::Signal, watch::Sink};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sight {
    Listing(Instant),
    Clear,
    /// The watch broke, and has yet to catch up. It counts as blind, but nobody is queued on that account.
    Interrupted,
    Blind,
}

#[derive(Clone, Default)]
pub(super) enum Known {
    #[default]
    Nothing,
    Present(Packed),
    /// With its last state, if the deletion was seen.
    Absent(Option<Packed>),
}

impl Known {
    /// Replies and events arrive in any order, so only what is newer may replace what is known.
    pub fn is_older_than(&self, version: u64) -> bool {
        match self {
            Self::Present(live) | Self::Absent(Some(live)) => version == 0 || live.version < version,
            Self::Nothing | Self::Absent(None) => true,
        }
    }
}

#[derive(Default)]
pub(super) struct Slot {
    pub known: Known,
    pub signals: Vec<Arc<Signal>>,
    /// While the object's only reader writes it: whether the watch has brought something that it was not told of.
    pub held_back: Option<bool>,
}

#[derive(Default)]
pub(super) struct Pods {
    pub facts: Vec<PodFacts>,
    pub signals: Vec<Arc<Signal>>,
}

/// A set of objects whose names are not known beforehand.
pub struct Query {
    pub namespace: String,
    pub name_prefix: String,
    pub selector: Selector,
}

pub(super) struct Subscription {
    pub query: Query,
    pub signal: Arc<Signal>,
    /// So that an object that stops matching is noticed.
    pub matched: HashSet<NameHash>,
    /// False until a list has filled `matched`.
    pub complete: bool,
}

/// 128 bits, keyed at random, so that it can stand in for the name.
pub(super) type NameHash = (u64, u64);

#[derive(Default)]
pub(super) struct Contents {
    pub slots: HashMap<NameHash, Slot>,
    /// Half of the hash of every object's name. A collision costs one needless read.
    pub present: HashSet<u64>,
    pub pods: HashMap<Workload, Pods>,
    /// Under which workload each pod is filed: adoption and orphaning move it.
    filed: HashMap<u64, Arc<Workload>>,
    pub subscriptions: Vec<Subscription>,
    /// The resource version of the last list. It is 0 while a list is under way.
    list_version: u64,
}

pub(super) struct Store {
    pub cluster: Arc<Cluster>,
    pub resource: Arc<Resource>,
    pub contents: Mutex<Contents>,
    pub sight: watch::Sender<Sight>,
    hasher: RandomState,
}

impl Store {
    pub fn new(cluster: Arc<Cluster>, resource: Arc<Resource>) -> Self {
        let sight = watch::Sender::new(Sight::Listing(Instant::now()));
        Self { cluster, resource, contents: Mutex::default(), sight, hasher: RandomState::new() }
    }

    pub fn hash(&self, namespace: &str, name: &str) -> NameHash {
        (self.hasher.hash_one((0, namespace, name)), self.hasher.hash_one((1, namespace, name)))
    }

    fn change(&self, metadata: &Metadata, object: &RawValue, exists: bool) {
        let hash = self.hash(&metadata.namespace, &metadata.name);
        let is_pod = self.resource.of.is("", "Pod");
        let facts = (is_pod && exists).then(|| PodFacts::read(object.get())).flatten();
        let version = metadata.version();
        // The reply to the write that removes the last finalizer has the version of the deletion.
        let is_news =
            |slot: &Slot| slot.known.is_older_than(if exists || version == 0 { version } else { version + 1 });
        let pack = || Packed::new(object.get(), version);
        // Without the lock, which readers wait for.
        let is_wanted = self.contents.lock().slots.get(&hash).is_some_and(is_news);
        let packed = is_wanted.then(pack);
        let mut contents = self.contents.lock();
        match exists {
            true => contents.present.insert(hash.0),
            false => contents.present.remove(&hash.0),
        };
        if let Some(slot) = contents.slots.get_mut(&hash).filter(|slot| is_news(slot)) {
            let packed = packed.unwrap_or_else(pack);
            slot.known = if exists { Known::Present(packed) } else { Known::Absent(Some(packed)) };
            match &mut slot.held_back {
                Some(held_back) if slot.signals.len() == 1 => *held_back = true,
                _ => self.raise(&slot.signals),
            }
        }
        for subscription in contents.subscriptions.iter_mut().filter(|s| s.query.covers(metadata)) {
            let matches = exists && subscription.query.selects(metadata);
            let did_match =
                if matches { !subscription.matched.insert(hash) } else { subscription.matched.remove(&hash) };
            if matches || did_match || !subscription.complete {
                self.raise(std::slice::from_ref(&subscription.signal));
            }
        }
        if is_pod {
            self.file_pod(&mut contents, hash.0, &metadata.name, facts);
        }
    }

    fn file_pod(&self, contents: &mut Contents, hash: u64, name: &str, facts: Option<(Workload, PodFacts)>) {
        let moved = |filed: &Arc<Workload>| facts.as_ref().is_none_or(|(workload, _)| *workload != **filed);
        if contents.filed.get(&hash).is_some_and(moved)
            && let Some(workload) = contents.filed.remove(&hash)
            && let Some(pods) = contents.pods.get_mut(&workload)
        {
            pods.facts.retain(|pod| &*pod.name != name);
            self.raise(&pods.signals);
            if pods.facts.is_empty() && pods.signals.is_empty() {
                contents.pods.remove(&workload);
            }
        }
        let Some((workload, facts)) = facts else { return };
        contents.filed.entry(hash).or_insert_with(|| workload.clone().into());
        let pods = contents.pods.entry(workload).or_default();
        match pods.facts.iter_mut().find(|pod| pod.name == facts.name) {
            Some(known) if *known == facts => return,
            Some(known) => *known = facts,
            None => pods.facts.push(facts),
        }
        self.raise(&pods.signals);
    }

    /// During a list, everybody is told once, at its end.
    fn raise(&self, signals: &[Arc<Signal>]) {
        if matches!(*self.sight.borrow(), Sight::Clear | Sight::Interrupted) {
            signals.iter().for_each(|signal| signal.raise());
        }
    }

    fn see(&self, sight: Sight) {
        if self.sight.send_replace(sight) != sight {
            self.contents.lock().signals().for_each(Signal::raise);
        }
    }

    /// Says whether the sight was `from`. In any other case it stays.
    fn shift(&self, from: Sight, to: Sight) -> bool {
        self.sight.send_if_modified(|sight| (*sight == from).then(|| *sight = to).is_some())
    }
}

impl Contents {
    /// Whether the last list shows that this version of an object has been deleted. No event will ever say so.
    pub fn was_deleted_before_list(&self, hash: NameHash, version: u64) -> bool {
        version != 0 && version <= self.list_version && !self.present.contains(&hash.0)
    }

    fn signals(&self) -> impl Iterator<Item = &Signal> {
        let of_slots = self.slots.values().flat_map(|slot| &slot.signals);
        let of_pods = self.pods.values().flat_map(|pods| &pods.signals);
        of_slots.chain(of_pods).chain(self.subscriptions.iter().map(|s| &s.signal)).map(Arc::as_ref)
    }
}

impl Query {
    fn covers(&self, metadata: &Metadata) -> bool {
        metadata.namespace == self.namespace && metadata.name.starts_with(&self.name_prefix)
    }

    fn selects(&self, metadata: &Metadata) -> bool {
        let labels = metadata.labels.and_then(|labels| serde_json::from_str::<BTreeMap<_, _>>(labels.get()).ok());
        self.selector.matches(&labels.unwrap_or_default())
    }
}

impl Sink for Store {
    fn listing(&self) {
        if *self.sight.borrow() != Sight::Blind {
            self.sight.send_replace(Sight::Listing(Instant::now()));
        }
        let mut contents = self.contents.lock();
        contents.list_version = 0;
        contents.present.clear();
        contents.filed.clear();
        contents.slots.values_mut().for_each(|slot| slot.known = Known::Nothing);
        contents.pods.retain(|_, pods| {
            pods.facts.clear();
            !pods.signals.is_empty()
        });
        for subscription in &mut contents.subscriptions {
            subscription.matched.clear();
            subscription.complete = true;
        }
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        self.change(metadata, object, true);
    }

    /// Drops what a direct read has put into a slot during the list, if the list shows that it is gone.
    fn list_version(&self, version: u64) {
        let mut contents = self.contents.lock();
        contents.list_version = version;
        let mut slots = std::mem::take(&mut contents.slots);
        for (hash, slot) in &mut slots {
            if matches!(&slot.known, Known::Present(live) if contents.was_deleted_before_list(*hash, live.version)) {
                slot.known = Known::Nothing;
            }
        }
        contents.slots = slots;
    }

    fn listed(&self) {
        self.see(Sight::Clear);
    }

    fn delete(&self, metadata: &Metadata, object: &RawValue) {
        self.change(metadata, object, false);
    }

    fn interrupted(&self) {
        if self.shift(Sight::Clear, Sight::Interrupted) {
            self.contents.lock().signals().for_each(Signal::raise_quietly);
        }
    }

    fn caught_up(&self) {
        self.shift(Sight::Interrupted, Sight::Clear);
    }

    fn blind(&self, error: &ApiError) {
        if error.is_not_found() {
            self.cluster.catalog.forget(&self.resource.of.group);
        }
        self.see(Sight::Blind);
    }
}
