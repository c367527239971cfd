//! From a command's input to configs as they would be stored, and the manifests that are in none.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::{self, RollbackRequest, SOURCE_READY, Spec, describe_decode_error, names},
    compare::{Secrecy, first_violation, openapi},
    manifest::{
        Document,
        prepare::{ManifestIdentity, have_equal_content, strip_server_fields},
    },
    model::{
        Config, ConfigId, ObjectKey, Owner, Stall,
        inputs::{InputKind, InputRef},
        size::json_bytes,
    },
    plan::Desired,
    source::{Content, applied_digests},
};
use serde_json::{Value, json};

use super::{
    ports::{Given, GivenConfig, GivenObjects, load_as_operator, load_newest},
    session::Session,
};
use crate::source::input_resource;

#[derive(Default)]
pub struct Input {
    pub configs: Vec<GivenConfig>,
    pub plain: Desired,
    /// Each is about one config, which is then not among the `configs`.
    pub errors: Vec<String>,
}

impl Input {
    /// Returns the input for a stored config. With `documents`, those stand in for its manifests.
    pub async fn named(session: &Session, id: &ConfigId, documents: Option<Vec<Document>>) -> Result<Self, String> {
        let stored = session.stored(id).await.map_err(|error| session.explain(&error, Secrecy::Public).message)?;
        let config = stored.ok_or_else(|| format!("there is no DesiredConfig {id}"))?;
        let given = match documents {
            Some(documents) => with_documents(&config, documents),
            None if session.local_chart.is_some() => match config.spec.clone() {
                Ok(spec) => as_proposed(session, id, spec, &GivenObjects::new()).await,
                Err(why) => Err(why),
            },
            None => as_stored(session, config).await,
        };
        let mut input = Self::default();
        input.add(id, given);
        Ok(input)
    }

    /// Returns the input for configs and plain manifests. `namespace` is for those that name none.
    pub async fn given(session: &Session, documents: Vec<Document>, namespace: &str) -> Self {
        let is_config = |document: &Document| {
            document.value["apiVersion"] == names::API_VERSION && document.value["kind"] == names::KIND
        };
        let (configs, mut plain): (Vec<_>, Vec<_>) = documents.into_iter().partition(is_config);
        let key_of = |document: &Document| {
            let ManifestIdentity { api_version, kind, namespace: own, name } =
                ManifestIdentity::from_manifest(&document.value).ok()?;
            Some(ObjectKey::new(&api_version, &kind, own.as_deref().unwrap_or(namespace), &name))
        };
        let given_objects = plain.iter().filter_map(|document| Some((key_of(document)?, &document.value))).collect();
        let mut input = Self::default();
        let mut stored_sources = HashSet::new();
        let mut seen: HashMap<ObjectKey, &Document> = HashMap::new();
        for document in &configs {
            let Some(key) = key_of(document) else {
                input.errors.push(format!("{}: the DesiredConfig has no valid name", document.origin));
                continue;
            };
            let id = ConfigId { namespace: key.namespace.clone(), name: key.name.clone() };
            if let Some(first) = seen.get(&key) {
                if !have_equal_content(&first.value, &document.value) {
                    let places = format!("at {} and at {}", first.origin, document.origin);
                    input.add(&id, Err(format!("it is given twice with different content, {places}")));
                }
                continue;
            }
            seen.insert(key, document);
            let given = match decode(&document.value) {
                Ok(spec) => {
                    stored_sources.extend(keys_of_stored_sources(&spec, &id.namespace));
                    as_proposed(session, &id, spec.into(), &given_objects).await
                }
                Err(why) => Err(format!("{}: {why}", document.origin)),
            };
            input.add(&id, given);
        }
        // A config's parts differ whenever anything in them does, and would only bury that difference.
        plain.retain(|document| key_of(document).is_none_or(|key| !stored_sources.contains(&key)));
        Self { plain: Desired::unbounded(&Spec::of_plain_manifests(), namespace, plain), ..input }
    }

    /// Has each config go to this revision, as `rollback` or `resume` would.
    pub fn at_revision(&mut self, number: u32) {
        for GivenConfig { config, .. } in &mut self.configs {
            let newest = config.status.as_ref().and_then(|status| status.history.first()).map(|newest| newest.revision);
            let to = if newest == Some(number) { None } else { Some(number) };
            let request = RollbackRequest { from: newest.unwrap_or(0), to, time: String::new() };
            Arc::make_mut(config).rollback_request = Some(json!(request).to_string());
        }
    }

    /// Returns what the configs want, and then the plain manifests.
    pub fn desired(&self) -> impl Iterator<Item = &Desired> {
        Given { configs: &self.configs, plain: Some(&self.plain) }.desired()
    }

    fn add(&mut self, id: &ConfigId, given: Result<GivenConfig, String>) {
        match given {
            Ok(given) if given.config.status.is_some() => self.configs.push(given),
            Ok(_) => self.errors.push(format!("DesiredConfig {id}: its stored status does not decode")),
            Err(why) => self.errors.push(format!("DesiredConfig {id}: {why}")),
        }
    }
}

fn keys_of_stored_sources(spec: &Spec, namespace: &str) -> Vec<ObjectKey> {
    let inputs = spec.resources_from.iter().filter_map(InputRef::of_manifests);
    let objects = inputs.filter(|input| input.kind != InputKind::HelmRelease);
    objects.map(|input| input_resource(input.kind).key(namespace, &input.name)).collect()
}

/// The server would refuse or drop a field that the CRD does not have. No message quotes a value.
fn decode(config: &Value) -> Result<Spec, String> {
    let crd = api::crd().map_err(|error| error.to_string())?;
    let schema = serde_json::from_str(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].to_string());
    let schema = openapi::read_custom(&schema.map_err(|error| error.to_string())?);
    let mut config = config.clone();
    strip_server_fields(&mut config);
    if let Some(violation) = first_violation(&config, &schema) {
        return Err(violation);
    }
    // It goes through text, which `api::Json` needs.
    let text = if config["spec"].is_null() { "{}".to_owned() } else { config["spec"].to_string() };
    serde_json::from_str(&text).map_err(|error| format!("spec: {}", describe_decode_error(&error)))
}

async fn as_stored(session: &Session, config: Arc<Config>) -> Result<GivenConfig, String> {
    let spec = config.spec.clone()?;
    let source_ready = config.status.as_ref().and_then(|status| status.condition(SOURCE_READY));
    // The content that the operator has says nothing of the rights that newer content lacks.
    if session.reads_beyond_identity && source_ready.is_some_and(|it| it.reason == Stall::Forbidden.reason()) {
        let content =
            load_newest(session, &config, &spec, &GivenObjects::new()).await.map_err(|error| error.message)?;
        return Ok(GivenConfig { config, spec, content, is_hidden: false });
    }
    let content = load_as_operator(session, &config, &spec).await.map_err(|error| error.message)?;
    if let Some(failing) = source_ready.filter(|condition| condition.status != "True") {
        (session.warn)(&format!("the operator does not have the newest content: {}", failing.message));
    }
    Ok(GivenConfig { config, spec, content, is_hidden: false })
}

/// Returns the config as if it had been edited to have these manifests and no sources.
fn with_documents(stored: &Config, documents: Vec<Document>) -> Result<GivenConfig, String> {
    let spec = stored.spec.clone()?;
    let spec = Arc::new(Spec { resources: Vec::new(), resources_from: Vec::new(), ..Spec::clone(&spec) });
    let config = Arc::new(Config { generation: stored.generation + 1, spec: Ok(spec.clone()), ..stored.clone() });
    let digests = applied_digests(&spec, config.generation, &[]);
    let content = Content::new(&spec, &config.id().namespace, documents, digests, Vec::new());
    Ok(GivenConfig { content: content.map_err(|error| error.message)?.into(), config, spec, is_hidden: false })
}

/// Returns the config as if this spec had been applied.
async fn as_proposed(
    session: &Session,
    id: &ConfigId,
    spec: Arc<Spec>,
    given_objects: &GivenObjects<'_>,
) -> Result<GivenConfig, String> {
    let stored = session.stored(id).await;
    let is_hidden = stored.as_ref().is_err_and(|error| error.code == 403);
    let config = match stored {
        Ok(Some(stored)) => {
            let as_value = |spec: &Spec| serde_json::to_string(spec).and_then(|text| text.parse::<Value>()).ok();
            let is_edit = !stored.spec.as_ref().is_ok_and(|stored| as_value(stored) == as_value(&spec));
            Config {
                generation: stored.generation + i64::from(is_edit),
                spec: Ok(spec.clone()),
                ..Config::clone(&stored)
            }
        }
        Err(error) if !is_hidden => return Err(session.explain(&error, Secrecy::Public).message),
        Ok(None) | Err(_) => Config::new(Owner { id: id.clone(), uid: "new".into() }, spec.clone()),
    };
    let config = Arc::new(Config { bytes: json_bytes(&spec), ..config });
    let content = load_newest(session, &config, &spec, given_objects).await.map_err(|error| error.message)?;
    Ok(GivenConfig { config, spec, content, is_hidden })
}
