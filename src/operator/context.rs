//! The config that a pass is about, and its identity.

use std::sync::Arc;

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, ConfigId, Error, GroupKind},
};

use super::{registry::Topic, shared::Shared};
use crate::{
    cluster::{Actor, ApiError},
    reconcile::explain,
};

pub struct Context<'a> {
    pub shared: &'a Shared,
    pub config: &'a Config,
    pub actor: Actor,
}

impl<'a> Context<'a> {
    pub fn new(shared: &'a Shared, config: &'a Config) -> Self {
        Self { shared, config, actor: shared.actor(config.id(), config.spec.as_deref().ok()) }
    }

    /// For an error that quotes nothing of a manifest.
    pub fn explain(&self, error: &ApiError) -> Error {
        explain(error, &self.actor, Secrecy::Public)
    }

    /// Another config, whose next change brings this one a pass.
    pub fn follow(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.shared.registry.follow(Topic::Config(id.clone()), self.config.id());
        self.shared.configs.get(id)
    }

    /// Has a change to a CRD of this group bring a pass.
    pub fn follow_group(&self, of: &GroupKind) {
        // Only a group with a dot can have CRDs.
        if of.group.contains('.') {
            self.shared.registry.follow(Topic::Group(of.group.clone()), self.config.id());
        }
    }
}
