//! From a command's input to configs as they would be stored, and the manifests that are in none.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::{self, Pending, RollbackRequest, SOURCE_READY, SetSpec, Spec, describe_decode_error, names},
    compare::{Secrecy, first_violation, openapi},
    manifest::{
        Document,
        prepare::{ManifestIdentity, have_equal_content, strip_server_fields},
    },
    model::{
        Config, ConfigId, Error, ObjectKey, Owner, Stall,
        inputs::{InputKind, InputRef},
        size::json_bytes,
    },
    plan::Desired,
    source::{Content, applied_digests},
};
use serde_json::{Value, json};

use super::{
    focus::Focus,
    identity::{Access, Failure, Grant, Identity},
    other_cluster::Chosen,
    ports::{Given, GivenConfig, Loading, load_as_operator, load_newest, load_readable},
    session::Session,
};
use crate::source::input_resource;

#[derive(Default)]
pub struct Input {
    pub configs: Vec<GivenConfig>,
    pub plain: Desired,
    /// Each is about one config, which is then not among the `configs`.
    pub errors: Vec<String>,
    /// The configs and sources that the caller may not read.
    pub gaps: Vec<String>,
    pub(super) deleted: Vec<Arc<Config>>,
    pub(super) is_rollback: bool,
    pub(super) grants: Vec<Grant>,
    pub(super) is_pull_request: bool,
}

impl Input {
    /// Returns the input for a stored config. With `documents`, those stand in for its manifests.
    pub async fn named(session: &Session, id: &ConfigId, documents: Option<Vec<Document>>) -> Result<Self, String> {
        let stored = session.stored(id).await.map_err(|error| session.explain(&error, Secrecy::Public).message)?;
        let config =
            stored.ok_or_else(|| format!("there is no {} {}/{}", id.kind(), id.namespace, id.object_name()))?;
        let config = match session.connect(config, Chosen::ByOthers).await {
            Ok(config) => config,
            Err(failure) => {
                let mut input = Self::default();
                input.add(id, Err(failure));
                return Ok(input);
            }
        };
        let given = match documents {
            Some(documents) => with_documents(&config, documents).map_err(Failure::from),
            None if session.stand_in.is_some() => match config.spec.clone() {
                Ok(spec) => as_proposed(session, id, spec, Loading::default()).await,
                Err(why) => Err(Failure::invalid(why)),
            },
            None => as_stored(session, config).await.map_err(Failure::from),
        };
        let mut input = Self::default();
        input.add(id, given);
        Ok(input)
    }

    /// Returns the input for configs and plain manifests. `namespace` is for those that name none.
    pub async fn given(session: &Session, documents: Vec<Document>, namespace: &str) -> Self {
        let is_config = |document: &Document| {
            let kind = &document.value["kind"];
            document.value["apiVersion"] == names::API_VERSION && (kind == names::KIND || kind == names::SET_KIND)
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
            let Some((id, key)) = key_of(document).and_then(|key| Some((ConfigId::of_key(&key)?, key))) else {
                input.errors.push(format!("{}: the DesiredConfig has no valid name", document.origin));
                continue;
            };
            if let Some(first) = seen.get(&key) {
                if !have_equal_content(&first.value, &document.value) {
                    let places = format!("at {} and at {}", first.origin, document.origin);
                    input
                        .add(&id, Err(Failure::invalid(format!("it is given twice with different content, {places}"))));
                }
                continue;
            }
            seen.insert(key, document);
            let given = match decode(&document.value) {
                Ok(spec) => {
                    stored_sources.extend(keys_of_stored_sources(&spec, &id.namespace));
                    let loading = Loading { given_objects: Some(&given_objects), ..Loading::default() };
                    as_proposed(session, &id, spec.into(), loading).await
                }
                Err(why) => Err(Failure::invalid(why).context(&document.origin)),
            };
            input.add(&id, given);
        }
        // A config's parts differ whenever anything in them does, and would only bury that difference.
        plain.retain(|document| key_of(document).is_none_or(|key| !stored_sources.contains(&key)));
        Self { plain: Desired::unbounded(&Spec::of_plain_manifests(), namespace, plain), ..input }
    }

    /// Returns the input for the config's deletion, if that is what waits for an approval.
    pub async fn waiting_deletion(session: &Session, id: &ConfigId) -> Option<(Self, Pending)> {
        // Whoever goes on to load the config reports an error.
        let config = session.stored(id).await.ok()?.filter(|config| config.is_deleted)?;
        let pending = config.status.as_ref()?.pending.as_deref()?.clone();
        Some((Self { deleted: vec![config], ..Self::default() }, pending))
    }

    /// Has the session keep only those other configs that can matter to this input. It must preview no other.
    pub fn narrow(&self, session: &mut Session) {
        if let [given] = &self.configs[..] {
            session.focus = Focus::of(&given.config, &given.content);
        }
    }

    /// Has each config go to this revision, as `rollback` or `resume` would.
    pub fn at_revision(&mut self, number: u32) {
        self.is_rollback = true;
        for GivenConfig { config, .. } in &mut self.configs {
            let newest = config.status.as_ref().and_then(|status| status.history.first()).map(|newest| newest.revision);
            let to = if newest == Some(number) { None } else { Some(number) };
            let request = RollbackRequest { from: newest.unwrap_or(0), to, time: String::new() };
            Arc::make_mut(config).rollback_request = Some(json!(request).to_string());
        }
    }

    /// Returns what the configs want, and then the plain manifests.
    pub fn desired(&self) -> impl Iterator<Item = &Desired> {
        self.as_given().desired()
    }

    pub(super) fn as_given(&self) -> Given<'_> {
        let Self { configs, plain, deleted, grants, is_pull_request, is_rollback, .. } = self;
        Given {
            configs,
            plain: Some(plain),
            deleted,
            grants,
            is_pull_request: *is_pull_request,
            is_rollback: *is_rollback,
        }
    }

    pub(super) fn add(&mut self, id: &ConfigId, given: Result<GivenConfig, Failure>) {
        match given {
            Ok(given) if given.config.status.is_some() => {
                self.gaps.extend(given.gaps.iter().map(|gap| format!("DesiredConfig {id}: {gap}")));
                self.configs.push(given);
            }
            Ok(_) => self.errors.push(format!("DesiredConfig {id}: its stored status does not decode")),
            Err(Failure::Error(error)) => self.errors.push(format!("DesiredConfig {id}: {}", error.message)),
            Err(Failure::Gap(error)) => self.gaps.push(format!("DesiredConfig {id}: {}", error.message)),
        }
    }
}

fn keys_of_stored_sources(spec: &Spec, namespace: &str) -> Vec<ObjectKey> {
    let inputs = spec.resources_from.iter().filter_map(InputRef::of_manifests);
    let objects = inputs.filter(|input| input.kind != InputKind::HelmRelease);
    objects.map(|input| input.key(namespace)).collect()
}

/// The server would refuse or drop a field that the CRD does not have. No message quotes a value.
pub(super) fn decode(config: &Value) -> Result<Spec, String> {
    let is_set = config["kind"] == names::SET_KIND;
    let crd = if is_set { api::set_crd() } else { api::crd() }.map_err(|error| error.to_string())?;
    let schema = serde_json::from_str(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].to_string());
    let schema = openapi::read_custom(&schema.map_err(|error| error.to_string())?);
    let mut config = config.clone();
    strip_server_fields(&mut config);
    if let Some(violation) = first_violation(&config, &schema) {
        return Err(violation);
    }
    // It goes through text, which `api::Json` needs.
    let text = if config["spec"].is_null() { "{}".to_owned() } else { config["spec"].to_string() };
    let spec =
        if is_set { serde_json::from_str::<SetSpec>(&text).map(Spec::from) } else { serde_json::from_str(&text) };
    spec.map_err(|error| format!("spec: {}", describe_decode_error(&error)))
}

pub(super) async fn as_stored(session: &Session, config: Arc<Config>) -> Result<GivenConfig, Error> {
    let spec = config.spec.clone().map_err(Error::invalid)?;
    let source_ready = config.status.as_ref().and_then(|status| status.condition(SOURCE_READY));
    // The content that the operator has says nothing of the rights that newer content lacks.
    // A refusal that `convert` meets fails only one object.
    let may_be_refused = source_ready.is_some_and(|it| it.reason == Stall::Forbidden.reason())
        || (spec.resources_from.iter().any(|source| source.convert)
            && config
                .status
                .iter()
                .flat_map(|status| &status.resources)
                .any(|entry| entry.sync != api::SyncState::InSync));
    if session.reads_beyond_identity && may_be_refused {
        let content = load_newest(session, &config, &spec).await?;
        return Ok(GivenConfig::new(config, spec, content));
    }
    let content = load_as_operator(session, &config, &spec).await?;
    if let Some(failing) = source_ready.filter(|condition| condition.status != "True") {
        (session.warn)(&format!("the operator does not have the newest content: {}", failing.message));
    }
    Ok(GivenConfig::new(config, spec, content))
}

/// Returns the config as if it had been edited to have these manifests and no sources.
fn with_documents(stored: &Config, documents: Vec<Document>) -> Result<GivenConfig, Error> {
    let spec = stored.spec.clone().map_err(Error::invalid)?;
    let spec = Arc::new(Spec { resources: Vec::new(), resources_from: Vec::new(), ..Spec::clone(&spec) });
    let config = Arc::new(Config { generation: stored.generation + 1, spec: Ok(spec.clone()), ..stored.clone() });
    let digests = applied_digests(&spec, config.generation, &[]);
    let content = Content::new(&spec, &config.id().namespace, documents, digests, Vec::new())?;
    Ok(GivenConfig { is_proposed: true, ..GivenConfig::new(config, spec, content.into()) })
}

/// Whether applying this spec would change the stored one.
pub(super) fn is_edit(stored: &Config, spec: &Spec) -> bool {
    let as_value =
        |spec: &Spec| serde_json::to_string(&(spec, spec.set.as_deref())).and_then(|text| text.parse::<Value>()).ok();
    !stored.spec.as_ref().is_ok_and(|stored| as_value(stored) == as_value(spec))
}

/// Returns the config as if this spec had been applied.
pub(super) async fn as_proposed(
    session: &Session,
    id: &ConfigId,
    spec: Arc<Spec>,
    loading: Loading<'_>,
) -> Result<GivenConfig, Failure> {
    let (stored, is_hidden) = match session.stored(id).await {
        Ok(stored) => (stored, false),
        Err(error) if error.code == 403 => (None, true),
        Err(error) => return Err(session.explain(&error, Secrecy::Public).into()),
    };
    if stored.as_ref().is_some_and(|stored| stored.spec.as_ref().is_ok_and(|stored| stored.cluster != spec.cluster)) {
        return Err(Failure::invalid("cluster cannot be added, changed or removed; create another config instead"));
    }
    let config = match &stored {
        Some(stored) => Config {
            generation: stored.generation + i64::from(is_edit(stored, &spec)),
            spec: Ok(spec.clone()),
            ..Config::clone(stored)
        },
        None => Config::new(Owner::new(id.clone(), "new"), spec.clone()),
    };
    let config = Arc::new(Config { bytes: json_bytes(&spec), ..config });
    let identity = loading.identity.cloned().unwrap_or_else(|| Identity::of(id, &spec, stored.as_deref()));
    if let Some(secret) = config.cluster_secret().filter(|_| loading.is_pull_request) {
        let resource = &input_resource(InputKind::Secret);
        let allowed = identity.require(session, loading.grants, Access::to("get", resource, &secret)).await;
        allowed.map_err(|failure| failure.context("cluster"))?;
    }
    let is_callers = stored.is_none() && !loading.is_pull_request;
    let config = session.connect(config, if is_callers { Chosen::ByCaller } else { Chosen::ByOthers }).await?;
    let readable = load_readable(session, &config, &spec, Loading { identity: Some(&identity), ..loading }).await?;

    let is_partial = !readable.unread_sources.is_empty();
    let lacking =
        |error: &Error| format!("{}; that source's objects, and all prunes and hooks, are left out", error.message);
    let mut gaps: Vec<_> = readable.unread_sources.iter().map(lacking).collect();
    let made_anew = |error: Error| {
        format!("its charts' generated values are made anew, for lack of its snapshot: {}", error.message)
    };
    gaps.extend(readable.unread_snapshot.map(made_anew));
    let is_secret = loading.is_secret;
    Ok(GivenConfig {
        config,
        spec,
        content: readable.content,
        is_proposed: true,
        is_hidden,
        identity,
        is_partial,
        is_secret,
        gaps,
    })
}
