//! All that one run consists of, apart from the passes that are under way.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    api::{Mode, Policy},
    model::{Config, ConfigId},
};

use super::server::{Change, NAMES, Object};
use crate::source::{Content, Snapshot};

/// What a config's author last asked for.
#[derive(Clone, Debug, Default)]
pub struct Wish {
    /// For each object, its value and its wave if it is listed.
    pub objects: [Option<(u8, i32)>; NAMES.len()],
    pub mode: Mode,
    pub policy: Policy,
    pub waits_for_dependency: bool,
    /// The last object is a hook for every event, with this delete policy.
    pub hook: Option<&'static str>,
}

/// The place of one config's name.
#[derive(Default)]
pub struct Slot {
    pub wish: Wish,
    pub edited_at: Duration,
    pub config: Option<Arc<Config>>,
    pub content: Option<Arc<Content>>,
    /// What the operator has made known of it, which a crash loses.
    pub listed: [bool; NAMES.len()],
    pub unread_since: Option<Instant>,
    /// The objects that it has read.
    pub watched: [bool; NAMES.len()],
    pub is_woken: bool,
    pub timer: Option<Instant>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub deletes: usize,
    pub handovers: usize,
    pub swaps_undone_midway: usize,
    pub crashes: usize,
    pub late_writes: usize,
    pub stale_reads: usize,
    pub hooks: usize,
    pub rollbacks: usize,
}

pub struct State {
    pub random: fastrand::Rng,
    pub start: Instant,
    pub elapsed: Duration,
    pub objects: [Object; NAMES.len()],
    pub slots: Vec<Slot>,
    /// In some runs no edit changes an object's wave, so that the order of removal is known.
    pub waves: Option<[i32; NAMES.len()]>,
    /// By the config's UID and the revision.
    pub copies: HashMap<(Arc<str>, u32), Snapshot>,
    /// The writes that are on their way, by their number. A crash does not call them back.
    pub in_flight: Vec<(usize, Change)>,
    pub requests: usize,
    /// One request may go through now.
    pub has_turn: bool,
    pub has_faults: bool,
    /// Counts what is stored, of objects and of configs.
    pub writes: usize,
    pub tally: Tally,
    pub is_verbose: bool,
}

impl State {
    pub fn new(seed: u64, is_verbose: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            slots: (0..random.usize(2..=3)).map(|_| Slot::default()).collect(),
            waves: random.bool().then(|| NAMES.map(|_| i32::from(random.u8(..4) == 0))),
            random,
            start: Instant::now(),
            elapsed: Duration::ZERO,
            objects: Default::default(),
            copies: HashMap::new(),
            in_flight: Vec::new(),
            requests: 0,
            has_turn: false,
            has_faults: false,
            writes: 0,
            tally: Tally::default(),
            is_verbose,
        }
    }

    pub fn now(&self) -> Instant {
        self.start + self.elapsed
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn say(&self, what: impl FnOnce() -> String) {
        if self.is_verbose {
            println!("{:>8.2?} {}", self.elapsed, what());
        }
    }

    pub fn slot_of(&self, id: &ConfigId) -> &Slot {
        &self.slots[id.name.parse::<usize>().unwrap()]
    }

    pub fn wake_all(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.is_woken = true);
    }

    pub fn wake_watchers(&mut self, object: usize) {
        self.slots.iter_mut().for_each(|slot| slot.is_woken |= slot.watched[object]);
    }

    /// Says whether the object was still in the version that the change was decided on.
    pub fn land(&mut self, change: Change) -> bool {
        let is_accepted = self.objects[change.object].accepts(&change);
        self.say(|| {
            let result =
                change.result.as_ref().map(|it| (it["data"].to_string(), it["metadata"]["annotations"].to_string()));
            format!("{} {}: {result:?}", if is_accepted { "stored" } else { "refused" }, NAMES[change.object])
        });
        if is_accepted {
            let object = &mut self.objects[change.object];
            if change.expected_version.is_none() {
                (object.must_not_be_left, object.is_a_persons) = (true, false);
            }
            object.store(change.result);
            self.writes += 1;
        }
        is_accepted
    }
}

impl Tally {
    pub fn add(self, other: Self) -> Self {
        Self {
            deletes: self.deletes + other.deletes,
            handovers: self.handovers + other.handovers,
            swaps_undone_midway: self.swaps_undone_midway + other.swaps_undone_midway,
            crashes: self.crashes + other.crashes,
            late_writes: self.late_writes + other.late_writes,
            stale_reads: self.stale_reads + other.stale_reads,
            hooks: self.hooks + other.hooks,
            rollbacks: self.rollbacks + other.rollbacks,
        }
    }
}
