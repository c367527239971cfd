//! The other configs, from the lagging cache and from what each has published.

use std::{cell::Cell, sync::Arc, time::Instant};

use super::{
    super::{
        faults::Request,
        operator::{KnownConfig, Listed, Topic},
        server::{KINDS, OBJECTS, SLOTS, edit_of, index, slot_of},
    },
    ModelPorts,
};
use crate::{
    model::{Config, ConfigId, Error, ObjectKey},
    pass::ports::{Listing, OtherConfigs, Runtime, Target},
    plan::{
        acting_mode,
        dependency_graph::Component,
        moves::{ListProgress, RelatedConfig, Relation},
        ownership::{OtherConfig, Peer},
        sharing::CannotTell,
    },
};

impl ModelPorts {
    fn other_config(&self, slot: usize, object: usize) -> Option<OtherConfig> {
        let now = self.timestamp();
        let operator = &mut self.world().operator;
        operator.follow(Topic::Config(slot), self.acting.slot);
        let known = &operator.configs[slot];
        let config = known.config.clone()?;
        let listed = known.listing[object];
        Some(OtherConfig {
            mode: acting_mode(config.spec.as_ref().unwrap(), now),
            lists: listed == Listed::Enforced,
            holds_back: listed == Listed::HeldBack,
            config,
        })
    }

    fn relation(&self, slot: usize, other: &Config) -> Option<Relation> {
        let repository = self.world().edits[edit_of(other)].wishes[slot].settings.repository;
        let parent = self.acting.config.parent.as_ref();
        if repository.is_some() && repository == self.acting.wish.settings.repository {
            Some(Relation::SameRepository)
        } else if parent.is_some() && parent == other.parent.as_ref() {
            Some(Relation::Sibling)
        } else {
            (parent == Some(other.id())).then_some(Relation::Parent)
        }
    }

    /// Whether the other config is a set that the leader runs, while this one runs on the replica that has its cluster.
    fn is_at_leader(&self, other: &ConfigId) -> bool {
        other.is_set() && self.acting.config.cluster_secret().is_some()
    }

    /// Lets the two replicas exchange their notes about the set, as they do through their Leases.
    fn exchange_notes(&self, set: &RelatedConfig) {
        let (now, world) = (self.now(), &mut *self.world());
        let unread_since = world.operator.configs[0].unread_since;
        let asked_since = Cell::new(None);
        let awaited = |_: &ConfigId, since: Instant| {
            asked_since.set(asked_since.get().max(Some(since)));
            if unread_since.is_some_and(|at| at < since) {
                Err(CannotTell)
            } else {
                Ok(set.clone().awaited(since, now))
            }
        };
        let [leader, replica] = &mut world.operator.questions;
        let not_leading = Some(&awaited).filter(|_| false);
        let answers = leader.exchange(&[&replica.exchange(&[], not_leading, now)], Some(&awaited), now);
        replica.exchange(&[&answers], not_leading, now);
        if let Some(since) = asked_since.get() {
            world.request_poll(0, since);
        }
    }

    fn other_slots(&self) -> impl Iterator<Item = usize> {
        (0..SLOTS).filter(|slot| *slot != self.acting.slot)
    }
}

impl OtherConfigs for ModelPorts {
    fn publish_listing(&self, listing: Listing) {
        let mut listed = [Listed::No; OBJECTS];
        for (keys, how) in [(listing.held_back, Listed::HeldBack), (listing.enforced, Listed::Enforced)] {
            for key in keys {
                let object = index(&key.name);
                if KINDS[object].resource.namespaced != key.namespace.is_empty() {
                    listed[object] = how;
                }
            }
        }
        let operator = &mut self.world().operator;
        operator.publish_listing(self.acting.slot, listed);
        operator.note_read(self.acting.slot, &self.acting.config);
    }

    fn publish_progress(&self, progress: ListProgress) {
        let known = &mut self.world().operator.configs[self.acting.slot];
        if known.config.is_some() {
            known.progress = Some(progress.into());
        }
    }

    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer {
        let object = index(&key.name);
        self.world().operator.follow(Topic::Listed(object), self.acting.slot);
        slot_of(id).and_then(|slot| self.other_config(slot, object)).map_or(Peer::Gone, Peer::Living)
    }

    async fn listers(&self, key: &ObjectKey) -> Result<Vec<OtherConfig>, Error> {
        let object = index(&key.name);
        self.world().operator.follow(Topic::Listed(object), self.acting.slot);
        let lists = |slot: &usize| self.world().operator.configs[*slot].listing[object] != Listed::No;
        Ok(self.other_slots().filter(lists).filter_map(|slot| self.other_config(slot, object)).collect())
    }

    async fn may_write(&self, other: &ConfigId, _: Target<'_>) -> Result<bool, Error> {
        if self.get(other).is_none() {
            return Ok(false);
        }
        self.request(Request::AccessReview).await.map(|()| true)
    }

    async fn related(&self) -> Result<Vec<RelatedConfig>, Error> {
        let related = |slot: usize| {
            let config = self.world().operator.configs[slot].config.clone()?;
            let progress = self.world().operator.configs[slot].progress.clone();
            Some(RelatedConfig { relation: self.relation(slot, &config)?, config, progress, input_changed_at: None })
        };
        let mut related: Vec<_> = self.other_slots().filter_map(related).collect();
        if let Some(position) = related.iter().position(|other| self.is_at_leader(other.config.id())) {
            let set = related.remove(position);
            if !self.world().one_in(3) {
                self.exchange_notes(&set);
            }
            let now = self.now();
            related.extend(self.world().operator.questions[1].stand_in(self.acting.config.id(), vec![set.config], now));
        }
        Ok(related)
    }

    fn request_poll(&self, other: &ConfigId, since: Instant) {
        let (now, mut world) = (self.now(), self.world());
        if self.is_at_leader(other) {
            world.operator.questions[1].ask(self.acting.config.id(), since, now);
        } else {
            world.request_poll(slot_of(other).unwrap(), since);
        }
    }

    fn is_any_unread(&self, before: Instant) -> bool {
        let operator = &self.world().operator;
        let runs_here = |known: &&KnownConfig| known.config.as_ref().is_none_or(|it| !self.is_at_leader(it.id()));
        let mut unread = operator.configs.iter().filter(runs_here).filter_map(|known| known.unread_since);
        operator.config_watch_broken_since.is_some() || unread.any(|since| since < before)
    }

    fn get(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.world().operator.configs[slot_of(id)?].config.clone()
    }

    fn follow(&self, id: &ConfigId) {
        if let Some(slot) = slot_of(id) {
            self.world().operator.follow(Topic::Config(slot), self.acting.slot);
        }
    }

    async fn require_read(&self, _: &str, _: Option<&str>) -> Result<(), Error> {
        self.request(Request::AccessReview).await
    }

    fn dependency_cycle(&self, _: &ConfigId) -> Option<Arc<Component>> {
        None
    }
}
