//! What `diff` and `explain` look at: configs from the input or the cluster, and plain manifests.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Connection, arguments, input, terminal};
use crate::{
    api::{Entry, Spec, Status, names},
    cluster::{Actor, ApiError, Client, Cluster, KindInfo, Resource, Unresolved},
    controller::{CONFIGS, source_references},
    diff::{Secrecy, quirks},
    manifest::{Document, flatten::flatten, key::ObjectKey, prepare::Identity, sources},
    plan::{
        claim::{Claimant, ConfigId},
        desired::{Desired, Item},
        live::{annotation, uid},
        patch::restore_nulls,
    },
    sync::explain,
};

#[derive(clap::Args)]
pub struct Selection {
    /// A DesiredConfig in the cluster. With -f, the manifests stand in for its resources
    #[arg(value_parser = arguments::name, required_unless_present = "paths")]
    name: Option<String>,
    /// DesiredConfigs or plain manifests: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// The namespace of NAME, and of configs and manifests that name none [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
}

pub struct Bundle {
    /// `None` for plain manifests.
    pub id: Option<ConfigId>,
    pub spec: Spec,
    pub desired: Desired,
    pub stored: Option<Arc<Stored>>,
}

/// A config as the cluster has it.
pub struct Stored {
    pub claimant: Claimant,
    pub spec: Spec,
    pub inventory: HashMap<ObjectKey, Entry>,
    /// Its rules, without its manifests.
    pub rules: Desired,
}

pub struct Session {
    pub actor: Actor,
    stored: Mutex<HashMap<ConfigId, Option<Arc<Stored>>>>,
}

/// An item whose kind the cluster serves.
pub struct Located {
    pub resource: Arc<Resource>,
    pub info: Arc<KindInfo>,
    pub key: ObjectKey,
}

/// Through text, which `api::Json` needs. serde's own message could quote a secret in the wrong place.
fn decode<T: serde::de::DeserializeOwned>(value: &Value) -> anyhow::Result<T> {
    let text = if value.is_null() { "{}".to_owned() } else { value.to_string() };
    serde_json::from_str(&text).map_err(|error| anyhow!(crate::api::describe_decode_error(&error)))
}

fn is_config(document: &Document) -> bool {
    document.value["apiVersion"] == names::API_VERSION && document.value["kind"] == names::KIND
}

impl Session {
    pub async fn open(selection: Selection, connection: &Connection) -> anyhow::Result<(Self, Vec<Bundle>)> {
        let flattened = flatten(if selection.paths.is_empty() { Vec::new() } else { input::read(&selection.paths)? });
        flattened.warnings.iter().for_each(|warning| terminal::warn(warning));
        let config = connection.config().await?;
        let namespace = selection.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let cluster = Cluster::new(Client::connect(config, Duration::from_secs(30))?, false);
        // One clear error for a cluster that is out of reach, and not one for each object.
        cluster.catalog.resolve("v1", "Namespace").await?;
        let session = Self { actor: Actor::itself(&cluster), stored: Mutex::default() };
        let bundles = match selection.name {
            Some(name) => {
                let documents = (!selection.paths.is_empty()).then_some(flattened.documents);
                vec![session.named(ConfigId::new(&namespace, &name), documents).await?]
            }
            None => session.given(flattened.documents, &namespace).await?,
        };
        Ok((session, bundles))
    }

    async fn named(&self, id: ConfigId, documents: Option<Vec<Document>>) -> anyhow::Result<Bundle> {
        let stored =
            self.stored(&id).await.map_err(|error| anyhow!(explain(&error, &self.actor, Secrecy::Public).message))?;
        let mut spec = stored.with_context(|| format!("there is no DesiredConfig {id}"))?.spec.clone();
        let loaded = match documents {
            Some(documents) => {
                (spec.resources, spec.resources_from) = (Vec::new(), Vec::new());
                documents
            }
            None => self.load_sources(&id, &spec, &[]).await?.0,
        };
        self.bundle(id, spec, loaded).await
    }

    async fn given(&self, documents: Vec<Document>, namespace: &str) -> anyhow::Result<Vec<Bundle>> {
        let (configs, plain): (Vec<_>, Vec<_>) = documents.into_iter().partition(is_config);
        let key_of = |document: &Document| {
            let Identity { api_version, kind, namespace: own, name } = Identity::of(&document.value).ok()?;
            Some(ObjectKey::new(&api_version, &kind, own.as_deref().unwrap_or(namespace), &name))
        };
        let at_hand: Vec<_> = plain.iter().filter_map(|document| Some((key_of(document)?, &document.value))).collect();
        let (mut bundles, mut parts) = (Vec::new(), Vec::new());
        for config in &configs {
            let key =
                key_of(config).with_context(|| format!("{}: the DesiredConfig has no valid name", config.origin))?;
            let spec = decode(&config.value["spec"]).with_context(|| format!("{}: spec", config.origin))?;
            let id = ConfigId { namespace: key.namespace, name: key.name };
            let (loaded, used) = self.load_sources(&id, &spec, &at_hand).await?;
            parts.extend(used);
            bundles.push(self.bundle(id, spec, loaded).await?);
        }
        // A config's parts differ whenever anything in them does, and would only bury that.
        let plain: Vec<_> =
            plain.into_iter().filter(|document| key_of(document).is_none_or(|key| !parts.contains(&key))).collect();
        if !plain.is_empty() {
            let spec = Spec::default();
            let desired = Desired::unbounded(&spec, namespace, plain);
            bundles.push(Bundle { id: None, spec, desired, stored: None });
        }
        Ok(bundles)
    }

    async fn bundle(&self, id: ConfigId, spec: Spec, loaded: Vec<Document>) -> anyhow::Result<Bundle> {
        let desired =
            Desired::new(&spec, &id.namespace, loaded).map_err(|error| anyhow!("DesiredConfig {id}: {error}"))?;
        let stored = match self.stored(&id).await {
            Err(error) if error.code == 403 => {
                terminal::warn(&format!("the DesiredConfig {id} may not be read, so what it would prune is not shown"));
                None
            }
            other => other?,
        };
        Ok(Bundle { id: Some(id), spec, desired, stored })
    }

    /// Takes each source from the input if it is there, and else from the cluster. Also gives the keys of the sources.
    async fn load_sources(
        &self,
        id: &ConfigId,
        spec: &Spec,
        at_hand: &[(ObjectKey, &Value)],
    ) -> anyhow::Result<(Vec<Document>, Vec<ObjectKey>)> {
        let (mut objects, mut keys) = (Vec::new(), Vec::new());
        for (resource, key) in source_references(spec, &id.namespace) {
            let mut object = match at_hand.iter().find(|(known, _)| *known == key) {
                Some((_, object)) => (*object).clone(),
                None => self
                    .actor
                    .get_value(&resource, &key)
                    .await
                    .with_context(|| format!("cannot read {key}"))?
                    .unwrap_or_default(),
            };
            if let Err(error) = quirks::normalize(&mut object) {
                bail!("{key}: {error}");
            }
            objects.push(object);
            keys.push(key);
        }
        Ok((sources::unpack(spec, &objects).with_context(|| format!("DesiredConfig {id}"))?, keys))
    }

    /// `None` also where the CRD is not installed.
    pub async fn stored(&self, id: &ConfigId) -> Result<Option<Arc<Stored>>, ApiError> {
        let mut known = self.stored.lock().await;
        if let Some(stored) = known.get(id) {
            return Ok(stored.clone());
        }
        let decode = |config: Value| {
            let (mut spec, status): (Spec, Status) = (decode(&config["spec"])?, decode(&config["status"])?);
            restore_nulls(&mut spec.patches, annotation(&config, quirks::LAST_APPLIED).unwrap_or_default());
            let rules = Spec { ignore: spec.ignore.clone(), ..Spec::default() };
            anyhow::Ok(Arc::new(Stored {
                claimant: Claimant { id: id.clone(), uid: uid(&config).into() },
                inventory: status.resources.into_iter().map(|entry| (ObjectKey::of_entry(&entry), entry)).collect(),
                rules: Desired::unbounded(&rules, &id.namespace, Vec::new()),
                spec,
            }))
        };
        let config = self.actor.get_value(&CONFIGS, &CONFIGS.key(&id.namespace, &id.name)).await?;
        let stored = config
            .map(decode)
            .transpose()
            .map_err(|error| ApiError::new(400, format!("DesiredConfig {id}: {error}")))?;
        known.insert(id.clone(), stored.clone());
        Ok(stored)
    }

    pub async fn locate(&self, item: &Item) -> Result<Located, Unresolved> {
        let (resource, info) = self.actor.cluster.catalog.look_up(item).await?;
        Ok(Located { key: resource.key(&item.key.namespace, &item.key.name), resource, info })
    }
}
