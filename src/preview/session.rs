//! What one command reads once and shares: stored configs, and the revisions of remotes. It reads with the rights of
//! whoever runs it.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, ConfigId, Error},
    source::Content,
};
use desiredconfig_render::{Remote, RenderError, Renderer, Revision};
use tokio::sync::{Mutex, OnceCell};

use crate::cluster::{ApiError, Audience, ObjectClient, Resource, explain_for};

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

/// A chart on this machine that stands in for the only remote source of a config.
pub struct LocalChart {
    pub config: ConfigId,
    pub folder: PathBuf,
    /// The texts of values files that come after the config's own.
    pub values: Vec<String>,
    pub release_name: Option<String>,
}

pub struct Session {
    pub actor: ObjectClient,
    /// Shows a warning to the user.
    pub warn: fn(&str),
    /// The prefixes of the remotes that may be sent a config's credential, or be reached without TLS.
    pub allowed_sources: Vec<String>,
    pub local_chart: Option<LocalChart>,
    /// A chart may look up whatever the caller may read. That is for finding out which rights its identity lacks.
    pub reads_beyond_identity: bool,
    pub(super) renderer: Renderer,
    /// The content of configs that are not in the input.
    pub(super) other_contents: Mutex<LoadedContents>,
    revisions: Mutex<HashMap<Remote, Result<Revision, RenderError>>>,
    stored: Mutex<HashMap<ConfigId, StoredConfig>>,
    all: OnceCell<Vec<Arc<Config>>>,
}

impl Session {
    pub fn new(actor: ObjectClient, warn: fn(&str)) -> Self {
        Self {
            actor,
            warn,
            allowed_sources: Vec::new(),
            local_chart: None,
            reads_beyond_identity: false,
            renderer: Renderer::local(),
            other_contents: Mutex::default(),
            revisions: Mutex::default(),
            stored: Mutex::default(),
            all: OnceCell::new(),
        }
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
        let configs = Resource::configs();
        let live = self.actor.get(&configs, &configs.key(&id.namespace, &id.name)).await;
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
        match self.actor.list(&Resource::configs(), namespace, "", |_, json| decode(json).map(Some)).await {
            // The CRD is not installed.
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Polls the remote, once for all configs of a command.
    pub(super) async fn revision_of(&self, remote: &Remote) -> Result<Revision, RenderError> {
        let mut known = self.revisions.lock().await;
        if let Some(revision) = known.get(remote) {
            return revision.clone();
        }
        let revision = self.renderer.resolve("", remote).await;
        known.insert(remote.clone(), revision.clone());
        revision
    }
}

fn decode(json: &str) -> Result<Arc<Config>, ApiError> {
    Config::decode(json, None)
        .map(Arc::new)
        .ok_or_else(|| ApiError::new(0, "a DesiredConfig's metadata does not decode"))
}
