//! What one command reads once and shares: stored configs, and the revisions of remotes. It reads with the rights of
//! whoever runs it.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Instant,
};

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, ConfigId, Error, ObjectKey},
    source::Content,
};
use desiredconfig_render::{Remote, RenderError, Renderer, Revision};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use super::{
    checkout::{Checkout, StandIn},
    connections::OtherClusters,
    focus::Focus,
};
use crate::cluster::{ApiError, Audience, Cluster, ObjectClient, Resource, explain_for};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io/v1";

type StoredConfig = Result<Option<Arc<Config>>, ApiError>;

/// Which content of a stored config is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ContentVersion {
    /// What the operator has now.
    Loaded,
    /// What the operator is about to have, since the remotes have it now.
    Newest,
}

type LoadedContents = HashMap<(ConfigId, ContentVersion), Result<Arc<Content>, Error>>;

/// The key has the remote, and whether it was resolved with the checkouts.
type Revisions = HashMap<(Remote, bool), Result<Revision, RenderError>>;

pub struct Session {
    pub actor: ObjectClient,
    /// Shows a warning to the user.
    pub warn: fn(&str),
    /// The prefixes of the remotes that may be sent a config's credential, or be reached without TLS.
    pub allowed_sources: Vec<String>,
    /// The prefixes of the other clusters' servers that may be reached. With none, those that the operator has accepted may.
    pub allowed_clusters: Vec<String>,
    /// With false, a config with `spec.cluster` is an error.
    pub reaches_other_clusters: bool,
    pub(super) other_clusters: OtherClusters,
    pub stand_in: Option<StandIn>,
    /// A chart may look up whatever the caller may read. That is for finding out which rights its identity lacks.
    pub reads_beyond_identity: bool,
    pub(super) checkouts: Vec<Checkout>,
    renderer: Renderer,
    /// This one reads the checkouts in place of their repositories.
    checkout_renderer: Option<Renderer>,
    reviewer: OnceLock<Arc<Cluster>>,
    roles: Mutex<HashMap<ObjectKey, Result<Option<Value>, ApiError>>>,
    /// The content of configs that are not in the input.
    pub(super) other_contents: Mutex<LoadedContents>,
    revisions: Mutex<Revisions>,
    began_at: Instant,
    stored: Mutex<HashMap<ConfigId, StoredConfig>>,
    all: OnceCell<Vec<Arc<Config>>>,
    /// With this, `all` has only the configs that can matter.
    pub(super) focus: Option<Focus>,
}

impl Session {
    pub fn new(actor: ObjectClient, warn: fn(&str)) -> Self {
        Self {
            actor,
            warn,
            allowed_sources: Vec::new(),
            allowed_clusters: Vec::new(),
            reaches_other_clusters: true,
            other_clusters: OtherClusters::default(),
            stand_in: None,
            reads_beyond_identity: false,
            checkouts: Vec::new(),
            renderer: Renderer::local(),
            checkout_renderer: None,
            reviewer: OnceLock::new(),
            roles: Mutex::default(),
            other_contents: Mutex::default(),
            revisions: Mutex::default(),
            began_at: Instant::now(),
            stored: Mutex::default(),
            all: OnceCell::new(),
            focus: None,
        }
    }

    /// Returns a session that fetches and renders nothing, and reaches no other cluster. It goes by what the operator stored.
    pub fn without_renderer(actor: ObjectClient, warn: fn(&str)) -> Self {
        let renderer = Renderer::refusing("this server fetches and renders nothing; run `desiredconfig diff`");
        Self { renderer, reaches_other_clusters: false, ..Self::new(actor, warn) }
    }

    pub fn use_checkouts(&mut self, checkouts: Vec<Checkout>) {
        let trees = checkouts.iter().flat_map(Checkout::working_trees).collect();
        self.checkout_renderer = Some(Renderer::with_working_trees(trees));
        self.checkouts = checkouts;
    }

    /// Whether the config's sources are read from the checkouts. A config with a stand-in keeps its other sources.
    fn uses_checkouts(&self, id: &ConfigId) -> bool {
        self.stand_in_of(id).is_none()
    }

    pub(super) fn stand_in_of(&self, id: &ConfigId) -> Option<&StandIn> {
        self.stand_in.as_ref().filter(|stand_in| stand_in.config == *id)
    }

    pub(super) fn reads_a_checkout(&self, config: &Config) -> bool {
        let is_read = |spec| self.checkouts.iter().any(|checkout| checkout.is_read_by(spec, Some(config)));
        config.spec.as_deref().is_ok_and(is_read)
    }

    pub(super) fn renderer(&self, id: &ConfigId) -> &Renderer {
        self.checkout_renderer.as_ref().filter(|_| self.uses_checkouts(id)).unwrap_or(&self.renderer)
    }

    /// Returns the cluster for asking about an account's rights without impersonating it.
    pub fn reviewer(&self) -> &Arc<Cluster> {
        self.reviewer.get_or_init(|| Cluster::read_only(self.actor.cluster.client.clone()))
    }

    /// Reads a Role or a ClusterRole.
    pub(super) async fn role(&self, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        let mut known = self.roles.lock().await;
        if let Some(role) = known.get(key) {
            return role.clone();
        }
        let resource = if key.namespace.is_empty() {
            Resource::known(RBAC, "ClusterRole", "clusterroles", false)
        } else {
            Resource::known(RBAC, "Role", "roles", true)
        };
        let role = self.actor.get_value(&resource, key).await;
        known.insert(key.clone(), role.clone());
        role
    }

    /// Returns the configs of this namespace, or of all if it is empty. Later reads of them give the same versions.
    pub async fn select(&self, namespace: &str) -> Result<Vec<Arc<Config>>, ApiError> {
        let configs = self.list(namespace).await?;
        self.stored.lock().await.extend(configs.iter().map(|config| (config.id().clone(), Ok(Some(config.clone())))));
        if namespace.is_empty() {
            self.all.get_or_init(async || configs.clone()).await;
        }
        Ok(configs)
    }

    pub fn explain(&self, error: &ApiError, secrecy: Secrecy) -> Error {
        explain_for(Audience::Caller, error, &self.actor, secrecy)
    }

    /// Returns `None` also where the CRD is not installed.
    pub async fn stored(&self, id: &ConfigId) -> StoredConfig {
        let mut known = self.stored.lock().await;
        if let Some(stored) = known.get(id) {
            return stored.clone();
        }
        let live = self.actor.get(&Resource::of_config(id), &id.key()).await;
        let stored = live.and_then(|live| live.map(|live| decode(live.json.text())).transpose());
        known.insert(id.clone(), stored.clone());
        stored
    }

    /// Returns every stored config or, without the right to list them all, those of this namespace.
    pub(super) async fn all(&self, namespace: &str) -> Result<&[Arc<Config>], ApiError> {
        let read = async || match self.list("").await {
            Err(error) if error.code == 403 => {
                (self.warn)("not all DesiredConfigs can be listed, so a handover to one of them may show as a prune");
                self.list(namespace).await.or_else(|error| if error.code == 403 { Ok(Vec::new()) } else { Err(error) })
            }
            all => all,
        };
        Ok(self.all.get_or_try_init(read).await?)
    }

    async fn list(&self, namespace: &str) -> Result<Vec<Arc<Config>>, ApiError> {
        let is_kept = |config: &Arc<Config>| self.focus.as_ref().is_none_or(|focus| focus.includes(config));
        let pick = |_: &str, json: &str| decode(json).map(|config| Some(config).filter(is_kept));
        match self.actor.list(&Resource::configs(), namespace, "", pick).await {
            // The CRD is not installed.
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Polls the remote, once for all configs of a command.
    pub(super) async fn revision_of(&self, id: &ConfigId, remote: &Remote) -> Result<Revision, RenderError> {
        let mut known = self.revisions.lock().await;
        let key = (remote.clone(), self.uses_checkouts(id));
        if let Some(revision) = known.get(&key) {
            return revision.clone();
        }
        let revision = self.renderer(id).resolve_since("", remote, self.began_at).await;
        known.insert(key, revision.clone());
        revision
    }
}

fn decode(json: &str) -> Result<Arc<Config>, ApiError> {
    Config::decode(json, None)
        .map(Arc::new)
        .ok_or_else(|| ApiError::new(0, "a DesiredConfig's metadata does not decode"))
}
