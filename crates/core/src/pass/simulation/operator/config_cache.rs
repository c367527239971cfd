//! The operator's cache of configs. It lags a little at any time, and without limit while its watch is broken.

use std::{sync::Arc, time::Duration};

use super::{
    super::{tally::Seen, world::World},
    Topic,
};
use crate::model::Config;

/// How far a watch that looks healthy may be behind.
pub const LONGEST_LAG: Duration = Duration::from_millis(300);

pub(super) struct ConfigEvent {
    at: Duration,
    slot: usize,
    /// It is `None` for a config that is gone.
    config: Option<Arc<Config>>,
}

impl World {
    pub fn send_config_event(&mut self, slot: usize) {
        let event = ConfigEvent { at: self.elapsed, slot, config: self.server.configs[slot].clone() };
        self.operator.config_events.push_back(event);
    }

    pub fn has_config_event(&self) -> bool {
        self.operator.config_watch_broken_since.is_none() && !self.operator.config_events.is_empty()
    }

    pub fn deliver_config_event(&mut self) {
        let Some(ConfigEvent { slot, config, .. }) = self.operator.config_events.pop_front() else { return };
        match config {
            Some(config) => self.cache_config(slot, config),
            None => {
                let known = &mut self.operator.configs[slot];
                known.config = None;
                known.unread_since = None;
                known.progress = None;
                known.is_queued = true;
                self.operator.announce(Topic::Config(slot));
            }
        }
    }

    pub fn deliver_overdue_config_events(&mut self) {
        while self.has_config_event() && self.operator.config_events[0].at + LONGEST_LAG <= self.elapsed {
            self.deliver_config_event();
        }
    }

    pub fn break_config_watch(&mut self) {
        self.say(|_| "the watch on configs breaks".to_owned());
        self.tally.note(Seen::BrokenConfigWatch);
        let now = self.now();
        self.operator.config_watch_broken_since.get_or_insert(now);
    }

    pub fn mend_config_watch(&mut self) {
        if self.operator.config_watch_broken_since.is_some() {
            self.say(|_| "the watch on configs catches up".to_owned());
            self.catch_up_with_configs();
            self.operator.config_watch_broken_since = None;
        }
    }

    pub(super) fn catch_up_with_configs(&mut self) {
        while !self.operator.config_events.is_empty() {
            self.deliver_config_event();
        }
    }

    /// Takes in the server's reply. A config that has been deleted since must not come back.
    pub fn cache_reply(&mut self, slot: usize, config: Arc<Config>) {
        if self.operator.configs[slot].config.is_some() {
            self.cache_config(slot, config);
        }
    }

    pub(super) fn cache_config(&mut self, slot: usize, config: Arc<Config>) {
        let edited_since = self.operator.config_watch_broken_since.unwrap_or(self.now());
        let known = &mut self.operator.configs[slot];
        let before = known.config.as_ref();
        if before.is_some_and(|before| before.version() >= config.version()) {
            return;
        }
        let is_new_spec = before.is_none_or(|before| before.generation != config.generation);
        let is_echo = before.is_some_and(|before| {
            (config.status == before.status || config.status == known.expected_status)
                && config.rollback_request == before.rollback_request
                && config.approval == before.approval
                && config.set_hold() == before.set_hold()
                && config.has_orphan_record >= before.has_orphan_record
        });
        if is_new_spec {
            known.unread_since.get_or_insert(edited_since);
        }
        known.is_queued |= is_new_spec || !is_echo;
        known.config = Some(config);
        self.operator.announce(Topic::Config(slot));
    }
}
