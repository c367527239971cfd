//! What all ports of a preview share.

use std::{collections::HashMap, sync::Arc, time::Instant};

use desiredconfig_core::{
    api::Spec,
    model::{Config, ConfigId, Error, ObjectKey},
    pass::ports::{Ports, Runner, Runtime, Watch},
    plan::Desired,
    source::Content,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    cluster::ObjectClient,
    preview::{
        assumed::Assumed,
        identity::{Grant, Identity},
        session::Session,
    },
};

/// A config of the command's input, as it would be stored.
#[derive(Clone)]
pub struct GivenConfig {
    /// The stored config with the new spec, or else a new one.
    pub config: Arc<Config>,
    pub spec: Arc<Spec>,
    pub content: Arc<Content>,
    /// The spec or the content is the caller's, and may not be what the operator has.
    pub is_proposed: bool,
    /// The stored config may not be read, so neither its UID nor its inventory is known.
    pub is_hidden: bool,
    pub identity: Identity,
    /// The content lacks a source that could not be read, so what the config would drop is not known.
    pub is_partial: bool,
    /// The spec or an input is made from another config's secret input, which any of its values may repeat.
    pub is_secret: bool,
    /// What could not be checked in loading it.
    pub gaps: Vec<String>,
}

impl GivenConfig {
    pub fn new(config: Arc<Config>, spec: Arc<Spec>, content: Arc<Content>) -> Self {
        let identity = Identity::of(config.id(), &spec, None);
        Self {
            config,
            spec,
            content,
            identity,
            is_proposed: false,
            is_hidden: false,
            is_partial: false,
            is_secret: false,
            gaps: Vec::new(),
        }
    }

    pub fn lists(&self, key: &ObjectKey) -> bool {
        lists(&self.content.desired, key)
    }
}

pub(super) fn lists(desired: &Desired, key: &ObjectKey) -> bool {
    let is_same = |listed: &ObjectKey| {
        listed.name == key.name
            && listed.of == key.of
            && (key.namespace.is_empty() || listed.namespace == key.namespace)
    };
    desired.objects.iter().any(|object| object.role().is_none() && is_same(&object.key))
}

/// The command's input.
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    pub configs: &'a [GivenConfig],
    pub plain: Option<&'a Desired>,
    /// The stored configs that the input deletes.
    pub deleted: &'a [Arc<Config>],
    pub grants: &'a [Grant],
    /// The input is a pull request, so each config is held to the rights of its identity.
    pub is_pull_request: bool,
    /// The configs go to another of their revisions, so what waits is no part of the preview.
    pub is_rollback: bool,
}

/// Manifests of the input that stand in for a config's ConfigMaps and Secrets of the same name. One that the input
/// deletes is null.
pub type GivenObjects<'a> = HashMap<ObjectKey, &'a Value>;

/// What the rest of the command's input means for the loading of one config.
#[derive(Clone, Copy, Default)]
pub struct Loading<'a> {
    pub given_objects: Option<&'a GivenObjects<'a>>,
    pub identity: Option<&'a Identity>,
    pub grants: &'a [Grant],
    pub is_pull_request: bool,
    /// A URL may spell out a secret, so only the allowed remotes are reached.
    pub is_secret: bool,
}

#[derive(Clone, Copy)]
pub struct PreviewPorts<'a> {
    pub session: &'a Session,
    pub(super) given: Given<'a>,
    pub(super) assumed: &'a Mutex<Assumed>,
    /// The config whose pass this is. Plain manifests have none.
    pub(super) own: Option<&'a Config>,
    pub(super) loading: Loading<'a>,
    /// The position of the source that a folder stands in for.
    pub(super) stand_in_index: Option<usize>,
    /// The positions of the sources whose `secretRef` is not sent.
    pub(super) withheld_credentials: &'a [usize],
}

/// A preview has one pass, so there is nothing to keep in view.
pub struct NoWatch;

impl<'a> Given<'a> {
    pub fn config(&self, id: &ConfigId) -> Option<&'a GivenConfig> {
        self.configs.iter().find(|given| given.config.id() == id)
    }

    pub fn deletes(&self, id: &ConfigId) -> bool {
        self.deleted.iter().any(|config| config.id() == id)
    }

    /// Returns what the configs want, and then the plain manifests.
    pub fn desired(&self) -> impl Iterator<Item = &'a Desired> + use<'a> {
        self.configs.iter().map(|given| &given.content.desired).chain(self.plain)
    }
}

impl<'a> PreviewPorts<'a> {
    pub fn new(session: &'a Session, given: Given<'a>, assumed: &'a Mutex<Assumed>) -> Self {
        Self {
            session,
            given,
            assumed,
            own: None,
            loading: Loading::default(),
            stand_in_index: None,
            withheld_credentials: &[],
        }
    }

    pub fn for_config(self, config: &'a Config) -> Self {
        Self { own: Some(config), ..self }
    }

    /// Returns the client for the config's objects.
    pub(super) fn actor(&self) -> Result<ObjectClient, Error> {
        self.own.map_or_else(|| Ok(self.session.actor.clone()), |own| self.session.target(own))
    }

    /// Whether the config's objects are written as its ServiceAccount. Through a Secret, the preview is the very user that
    /// the operator would be.
    pub(super) fn acts_at_home(&self) -> bool {
        self.own.is_none_or(|own| own.cluster_secret().is_none())
    }

    pub(super) fn own_given(&self) -> Option<&'a GivenConfig> {
        self.given.config(self.own?.id())
    }

    pub(super) fn own(&self) -> Result<&'a Config, Error> {
        self.own.ok_or_else(|| Error::invalid("plain manifests have neither sources nor revisions"))
    }
}

impl Watch for NoWatch {
    fn take_change(&self) -> bool {
        false
    }

    fn is_down(&self) -> bool {
        false
    }

    fn last_seen(&self) -> Option<Value> {
        None
    }

    fn stop(&mut self) {}
}

impl Runtime for PreviewPorts<'_> {
    fn runner(&self) -> Runner {
        Runner::Preview
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn yield_if_busy(&self) {
        tokio::task::coop::consume_budget().await;
    }

    fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

impl Ports for PreviewPorts<'_> {
    type Watch = NoWatch;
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
