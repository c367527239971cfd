//! Which configs follow the same repository or have the same parent, and how current each one's list of objects is.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Instant,
};

use desiredconfig_core::{
    model::{Config, ConfigId},
    plan::moves::{ListProgress, Relation},
};

use crate::source::{RemotePoller, Repositories};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Group {
    /// The configs that a push to this repository can change.
    Repository(String),
    ChildrenOf(ConfigId),
}

#[derive(Default)]
pub struct Relations {
    groups: HashMap<Group, HashSet<ConfigId>>,
    configs: HashMap<ConfigId, Published>,
}

/// What one config has made known.
#[derive(Default)]
pub struct Published {
    groups: Box<[Group]>,
    pub progress: Option<Arc<ListProgress>>,
    /// When a watch last reported a change to one of its ConfigMaps or Secrets.
    pub input_changed_at: Option<Instant>,
    pub pollers: Vec<Weak<RemotePoller>>,
}

impl Relations {
    /// Takes in a config that is new, or has a new spec or a new parent.
    pub fn update(&mut self, config: &Config) {
        let followed = Repositories::of(config).followed.into_iter().map(Group::Repository);
        let groups: Box<[_]> = followed.chain(config.parent.clone().map(Group::ChildrenOf)).collect();
        self.leave_groups(config.id());
        for group in &groups {
            self.groups.entry(group.clone()).or_default().insert(config.id().clone());
        }
        self.configs.entry(config.id().clone()).or_default().groups = groups;
    }

    pub fn remove(&mut self, id: &ConfigId) {
        self.leave_groups(id);
        self.configs.remove(id);
    }

    fn leave_groups(&mut self, id: &ConfigId) {
        for group in self.configs.get(id).iter().flat_map(|published| &published.groups) {
            let Some(members) = self.groups.get_mut(group) else { continue };
            members.remove(id);
            if members.is_empty() {
                self.groups.remove(group);
            }
        }
    }

    /// Returns `None` for a config that is gone.
    pub fn get_mut(&mut self, id: &ConfigId) -> Option<&mut Published> {
        self.configs.get_mut(id)
    }

    /// Returns the other configs that are related to this one, each with its closest relation.
    pub fn related_to(&self, config: &Config, repositories: &Repositories) -> HashMap<ConfigId, Relation> {
        let members = |group| self.groups.get(&group).into_iter().flatten().cloned();
        let mut related = HashMap::new();
        if let Some(parent) = &config.parent {
            related.insert(parent.clone(), Relation::Parent);
            related.extend(members(Group::ChildrenOf(parent.clone())).map(|id| (id, Relation::Sibling)));
        }
        for name in &repositories.all {
            related.extend(members(Group::Repository(name.clone())).map(|id| (id, Relation::SameRepository)));
        }
        related.remove(config.id());
        related
    }
}
