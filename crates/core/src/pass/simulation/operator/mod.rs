//! The model of all that the operator has beside its passes: its caches, its queue, the registry and the pollers.

mod config_cache;
mod remotes;
mod watches;

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    rc::Weak,
    sync::Arc,
    time::Instant,
};

pub use config_cache::LONGEST_LAG;
pub use remotes::SourceWorker;
pub use watches::{ModelWatch, Watched};

use super::{
    server::{OBJECTS, SLOTS, index},
    tally::Seen,
    world::World,
};
use crate::{
    api::Status,
    model::Config,
    plan::{moves::ListProgress, sharing::Questions},
};

#[derive(Default)]
pub struct Operator {
    pub configs: [KnownConfig; SLOTS],
    /// The changes to configs that the watch has yet to bring.
    config_events: VecDeque<config_cache::ConfigEvent>,
    /// Since when the operator has known that the watch on configs brings nothing.
    pub config_watch_broken_since: Option<Instant>,
    /// For each object, how much of its history the cache has seen.
    pub cached: [usize; OBJECTS],
    signals: Vec<Weak<watches::Signal>>,
    followers: BTreeSet<(Topic, usize)>,
    /// The questions of the leader, which runs a set, and of the replica that has the other cluster of that set's configs.
    pub questions: [Questions; 2],
}

/// What the operator has of the config in one slot.
#[derive(Default)]
pub struct KnownConfig {
    pub config: Option<Arc<Config>>,
    /// The status that is being written. Its echo needs no pass.
    pub expected_status: Option<Arc<Status>>,
    pub is_queued: bool,
    pub requeue_at: Option<Instant>,
    /// When a spec came that no pass has read yet.
    pub unread_since: Option<Instant>,
    pub listing: [Listed; OBJECTS],
    pub progress: Option<Arc<ListProgress>>,
    pub worker: Option<SourceWorker>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Listed {
    #[default]
    No,
    Enforced,
    HeldBack,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Config(usize),
    /// A config has begun or ceased to list this object.
    Listed(usize),
    Crd,
}

impl Operator {
    /// Queues the config at the topic's next change, and only at that one.
    pub fn follow(&mut self, topic: Topic, slot: usize) {
        self.followers.insert((topic, slot));
    }

    fn announce(&mut self, topic: Topic) {
        for (slot, known) in self.configs.iter_mut().enumerate() {
            known.is_queued |= self.followers.remove(&(topic, slot));
        }
    }

    pub fn publish_listing(&mut self, slot: usize, listing: [Listed; OBJECTS]) {
        let before = std::mem::replace(&mut self.configs[slot].listing, listing);
        for object in (0..OBJECTS).filter(|object| before[*object] != listing[*object]) {
            self.announce(Topic::Listed(object));
        }
    }

    /// Notes that a pass has read this version of the config.
    pub fn note_read(&mut self, slot: usize, config: &Config) {
        let known = &mut self.configs[slot];
        if known.config.as_ref().is_none_or(|newest| newest.generation <= config.generation) {
            known.unread_since = None;
        }
    }
}

impl World {
    /// The next operator starts as the real one does: with fresh caches, and with each inventory for a listing.
    pub fn restart_operator(&mut self) {
        self.say(|_| "the operator crashes".to_owned());
        self.tally.note(Seen::Crash);
        self.operator = Operator::default();
        self.operator.cached = std::array::from_fn(|object| self.server.objects[object].history.len());
        self.load_configs(0..SLOTS);
    }

    /// Another replica takes these configs, and knows nothing of them but what is stored.
    pub fn replace_replica(&mut self, slots: Range<usize>) {
        self.say(|_| format!("the replica of the configs {slots:?} is killed"));
        self.tally.note(Seen::ReplicaKilled);
        self.catch_up_with_configs();
        self.operator.questions[usize::from(slots.start > 0)] = Questions::default();
        self.operator.configs[slots.clone()].fill_with(KnownConfig::default);
        self.load_configs(slots);
    }

    fn load_configs(&mut self, slots: Range<usize>) {
        for slot in slots {
            let Some(config) = self.server.configs[slot].clone() else { continue };
            for entry in config.status.iter().flat_map(|status| &status.resources) {
                self.operator.configs[slot].listing[index(&entry.name)] = Listed::Enforced;
            }
            self.cache_config(slot, config);
        }
    }
}
