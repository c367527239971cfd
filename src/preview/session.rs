//! Reads stored configs and their sources, with the rights of whoever runs the command.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    api::{ObservedSource, Spec},
    compare::{Secrecy, quirks},
    model::{Config, ConfigId, Error, ObjectKey},
};
use desiredconfig_render::{Failure, Remote, Renderer, Revision};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::{
    cluster::{Actor, ApiError, Resource},
    reconcile::explain,
    source::{Content, helm, references},
};

type Stored = Result<Option<Arc<Config>>, ApiError>;

pub struct Session {
    pub actor: Actor,
    /// Shows a warning to the user.
    pub warn: fn(&str),
    /// The prefixes of the remotes that may be sent a config's credential, or be reached without TLS.
    pub allowed_sources: Vec<String>,
    pub(super) renderer: Renderer,
    revisions: Mutex<HashMap<Remote, Result<Revision, Failure>>>,
    stored: Mutex<HashMap<ConfigId, Stored>>,
    all: OnceCell<Vec<Arc<Config>>>,
}

impl Session {
    pub fn new(actor: Actor, warn: fn(&str)) -> Self {
        Self {
            actor,
            warn,
            allowed_sources: Vec::new(),
            renderer: Renderer::local(),
            revisions: Mutex::default(),
            stored: Mutex::default(),
            all: OnceCell::new(),
        }
    }

    pub fn explain(&self, error: &ApiError, secrecy: Secrecy) -> Error {
        let mut explained = explain(error, &self.actor, secrecy);
        // The advice there is for a config's identity.
        error.missing_right().into_iter().for_each(|right| explained.message = format!("forbidden: {right}"));
        explained
    }

    /// `None` also where the CRD is not installed.
    pub async fn stored(&self, id: &ConfigId) -> Result<Option<Arc<Config>>, ApiError> {
        let mut known = self.stored.lock().await;
        if let Some(stored) = known.get(id) {
            return stored.clone();
        }
        let configs = Resource::configs();
        let stored = self.actor.get(&configs, &configs.key(&id.namespace, &id.name)).await;
        let stored = stored.map(|stored| Config::decode(stored?.json.text(), None).map(Arc::new));
        known.insert(id.clone(), stored.clone());
        stored
    }

    /// Every stored config or, without the right to list them all, those of this namespace.
    pub async fn all(&self, namespace: &str) -> &[Arc<Config>] {
        let list = async |namespace| {
            let decode = |_: &str, json: &str| Config::decode(json, None).map(Arc::new);
            self.actor.list(&Resource::configs(), namespace, "", decode).await
        };
        let read = || async {
            match list("").await {
                Err(error) if !error.is_not_found() => {
                    (self.warn)(
                        "not all DesiredConfigs can be listed, so a handover to one of them may show as a prune",
                    );
                    list(namespace).await.unwrap_or_default()
                }
                all => all.unwrap_or_default(),
            }
        };
        self.all.get_or_init(read).await
    }

    /// Looks once for all configs of a command.
    pub(super) async fn revision_of(&self, remote: &Remote) -> Result<Revision, Failure> {
        let mut known = self.revisions.lock().await;
        if let Some(revision) = known.get(remote) {
            return revision.clone();
        }
        let revision = self.renderer.look("", remote).await;
        known.insert(remote.clone(), revision.clone());
        revision
    }

    /// For a config with no remote source.
    pub(super) async fn content(
        &self,
        config: &Config,
        spec: &Spec,
        at_hand: &HashMap<ObjectKey, &Value>,
    ) -> Result<Content, Error> {
        let (objects, observed) = self.sources(config, spec, at_hand).await?;
        Ok(Content::new(spec, &config.id().namespace, config.generation, objects, observed))
    }

    /// The object of each source, and their versions.
    pub(super) async fn sources(
        &self,
        config: &Config,
        spec: &Spec,
        at_hand: &HashMap<ObjectKey, &Value>,
    ) -> Result<(Vec<Value>, Vec<ObservedSource>), Error> {
        let (mut objects, mut observed) = (Vec::new(), Vec::new());
        for ((resource, key), source) in references(spec, &config.id().namespace).into_iter().zip(&spec.resources_from)
        {
            if source.is_remote() {
                objects.push(Value::Null);
            } else if let Some(release) = &source.helm_release {
                let records = helm::read(&self.actor, &key.namespace, &release.name, &mut observed, |_| ()).await;
                objects.push(records.map_err(|(key, error)| {
                    Error::invalid(format!("resourcesFrom: {key}: {}", self.explain(&error, Secrecy::Secret).message))
                })?);
            } else {
                let (object, version) = self.source(&resource, &key, at_hand).await?;
                objects.push(object);
                observed.push(ObservedSource::stored(&key.of.kind, &key.name, &version));
            }
        }
        Ok((objects, observed))
    }

    /// A ConfigMap or Secret, from `at_hand` if it is there and else from the cluster, with its version.
    pub(super) async fn source(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        at_hand: &HashMap<ObjectKey, &Value>,
    ) -> Result<(Value, String), Error> {
        let failed = |why: &str| Error::invalid(format!("resourcesFrom: {key}: {why}"));
        let stored = self.actor.get_value(resource, key).await;
        let (object, is_stored) = match at_hand.get(key) {
            None => {
                (stored.as_ref().map_err(|error| failed(&self.explain(error, Secrecy::Secret).message))?.clone(), true)
            }
            Some(given) => {
                let mut given = Value::clone(given);
                quirks::normalize(&mut given).map_err(|error| failed(&error))?;
                let is_same = |stored: &Value| ["data", "binaryData"].iter().all(|field| stored[field] == given[field]);
                let is_stored = stored.iter().flatten().any(is_same);
                (Some(given), is_stored)
            }
        };
        // An edit would give the source a version that no inventory knows.
        let version =
            stored.iter().flatten().find(|_| is_stored).and_then(|it| it["metadata"]["resourceVersion"].as_str());
        Ok((object.unwrap_or_default(), version.unwrap_or("new").to_owned()))
    }
}
