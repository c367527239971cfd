//! From a command's input to configs as they would be stored, and the manifests that are in none.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    api::{self, RollbackRequest, SOURCE_READY, Spec, describe_decode_error, names},
    compare::{Secrecy, first_violation, openapi},
    manifest::{
        Document,
        prepare::{Identity, have_equal_content, strip_server_fields},
    },
    model::{Config, ConfigId, ObjectKey, Owner, size::json_bytes},
    plan::{AppliedDigests, Desired},
};
use serde_json::{Value, json};

use super::{remote, session::Session};
use crate::source::{marks, references};

pub struct Bundle {
    /// The stored config with the new spec, or else a new one.
    pub config: Arc<Config>,
    pub spec: Arc<Spec>,
    pub desired: Desired,
    /// The stored config may not be read, so neither its UID nor its inventory is known.
    pub is_hidden: bool,
}

#[derive(Default)]
pub struct Input {
    pub bundles: Vec<Bundle>,
    pub plain: Desired,
    /// Each is of one config, which is not among the bundles.
    pub errors: Vec<String>,
}

impl Input {
    /// A stored config. With `documents`, they stand in for its resources.
    pub async fn named(session: &Session, id: &ConfigId, documents: Option<Vec<Document>>) -> Result<Self, String> {
        let stored = session.stored(id).await.map_err(|error| session.explain(&error, Secrecy::Public).message)?;
        let config = stored.ok_or_else(|| format!("there is no DesiredConfig {id}"))?;
        let bundle = async {
            let spec = config.spec.clone()?;
            let Some(documents) = documents else {
                let kept = remote::kept(session, &config, &spec, true).await.map_err(|error| error.message)?;
                let desired = match kept.filter(|_| spec.has_remote()) {
                    Some(kept) => kept,
                    None => desired(session, &config, &spec, &HashMap::new()).await?,
                };
                let condition = config.status.as_ref().and_then(|status| status.condition(SOURCE_READY));
                if let Some(failing) = condition.filter(|condition| condition.status != "True") {
                    (session.warn)(&format!("the operator does not have the newest content: {}", failing.message));
                }
                return Ok(Bundle { desired, config, spec, is_hidden: false });
            };
            let hooks = Some(spec.runs_hooks());
            let spec =
                Arc::new(Spec { resources: Vec::new(), resources_from: Vec::new(), hooks, ..Spec::clone(&spec) });
            let config = Arc::new(Config {
                generation: config.generation + 1,
                spec: Ok(spec.clone()),
                ..Config::clone(&config)
            });
            let marks: AppliedDigests = marks(&spec, config.generation, &[]);
            Ok(Bundle {
                desired: Desired::new(&spec, &id.namespace, documents, marks)?,
                config,
                spec,
                is_hidden: false,
            })
        };
        let mut input = Self::default();
        input.add(id, bundle.await);
        Ok(input)
    }

    /// Has each config go to this revision, as `rollback` or `resume` would.
    pub fn at_revision(&mut self, number: u32) {
        for Bundle { config, .. } in &mut self.bundles {
            let from = config.status.iter().flat_map(|status| status.history.first()).map(|it| it.revision).sum();
            let request =
                RollbackRequest { from, to: Some(number).filter(|to| *to != from || from == 0), time: String::new() };
            Arc::make_mut(config).rollback_request = serde_json::to_string(&request).ok();
        }
    }

    /// Configs and plain manifests. `namespace` is for those that name none.
    pub async fn given(session: &Session, documents: Vec<Document>, namespace: &str) -> Self {
        let is_config = |it: &Document| it.value["apiVersion"] == names::API_VERSION && it.value["kind"] == names::KIND;
        let (configs, mut plain): (Vec<_>, Vec<_>) = documents.into_iter().partition(is_config);
        let key_of = |document: &Document| {
            let Identity { api_version, kind, namespace: own, name } = Identity::of(&document.value).ok()?;
            Some(ObjectKey::new(&api_version, &kind, own.as_deref().unwrap_or(namespace), &name))
        };
        let at_hand = plain.iter().filter_map(|document| Some((key_of(document)?, &document.value))).collect();
        let (mut input, mut parts) = (Self::default(), Vec::new());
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
            let bundle = async {
                let spec = decode(&document.value).map_err(|error| format!("{}: {error}", document.origin))?;
                parts.extend(references(&spec, &id.namespace).into_iter().map(|(_, key)| key));
                propose(session, &id, spec.into(), &at_hand).await
            };
            input.add(&id, bundle.await);
        }
        // A config's parts differ whenever anything in them does, and would only bury that.
        plain.retain(|document| key_of(document).is_none_or(|key| !parts.contains(&key)));
        Self { plain: Desired::unbounded(&Spec::default(), namespace, plain), ..input }
    }

    fn add(&mut self, id: &ConfigId, bundle: Result<Bundle, String>) {
        let error = match bundle {
            Ok(bundle) if bundle.config.status.is_none() => "its stored status does not decode".to_owned(),
            Ok(bundle) => return self.bundles.push(bundle),
            Err(error) => error,
        };
        self.errors.push(format!("DesiredConfig {id}: {error}"));
    }

    pub fn bundle(&self, id: &ConfigId) -> Option<&Bundle> {
        self.bundles.iter().find(|bundle| bundle.config.id() == id)
    }

    /// What the configs want, and then the plain manifests.
    pub fn desired(&self) -> impl Iterator<Item = &Desired> {
        self.bundles.iter().map(|bundle| &bundle.desired).chain([&self.plain])
    }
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
    // Through text, which `api::Json` needs.
    let text = Some(&config["spec"]).filter(|spec| !spec.is_null()).unwrap_or(&json!({})).to_string();
    serde_json::from_str(&text).map_err(|error| format!("spec: {}", describe_decode_error(&error)))
}

async fn propose(
    session: &Session,
    id: &ConfigId,
    spec: Arc<Spec>,
    at_hand: &HashMap<ObjectKey, &Value>,
) -> Result<Bundle, String> {
    let (stored, is_hidden) = match session.stored(id).await {
        Err(error) if error.code == 403 => (None, true),
        stored => (stored.map_err(|error| session.explain(&error, Secrecy::Public).message)?, false),
    };
    let config = match stored {
        Some(stored) => {
            let as_value = |spec: &Spec| serde_json::to_string(spec).and_then(|text| text.parse::<Value>()).ok();
            let is_edit = !stored.spec.as_ref().is_ok_and(|stored| as_value(stored) == as_value(&spec));
            Config {
                generation: stored.generation + i64::from(is_edit),
                spec: Ok(spec.clone()),
                ..Config::clone(&stored)
            }
        }
        None => Config::new(Owner { id: id.clone(), uid: "new".into() }, spec.clone()),
    };
    let config = Arc::new(Config { bytes: json_bytes(&spec), ..config });
    Ok(Bundle { desired: desired(session, &config, &spec, at_hand).await?, config, spec, is_hidden })
}

async fn desired(
    session: &Session,
    config: &Config,
    spec: &Arc<Spec>,
    at_hand: &HashMap<ObjectKey, &Value>,
) -> Result<Desired, String> {
    let desired = match spec.has_remote() {
        true => remote::fetched(session, config, spec, at_hand).await,
        false => session.content(config, spec, at_hand).await.and_then(|content| content.desired),
    };
    desired.map_err(|error| error.message)
}
