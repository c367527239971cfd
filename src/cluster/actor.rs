//! Requests about objects, made as a config's identity.

use std::{fmt::Write, sync::Arc};

use desiredconfig_core::{
    api::{DeleteOptions, Propagation, names},
    discovery::Resource,
    model::{ObjectKey, live::is_terminating},
};
use json_patch::{PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy,
};
use serde_json::{Value, value::RawValue};

use super::{
    error::ApiError,
    handle::Cluster,
    pages::Pages,
    request::{JSON, Request, add},
    resource::{Live, Metadata, parse_object},
    reviews::{Question, Stake},
};

#[derive(Clone)]
pub struct Actor {
    pub cluster: Arc<Cluster>,
    /// The ServiceAccount's user name. Without one, requests are made as whoever the client logs in as.
    user: Option<Arc<str>>,
}

/// What must be true of the live object for an apply to go through.
#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    Absent,
    Unchanged(&'a Value),
}

/// The reply to a write, or to its dry run.
pub struct Written {
    pub live: Live,
    pub warnings: Vec<String>,
}

impl Actor {
    pub fn itself(cluster: &Arc<Cluster>) -> Self {
        Self { cluster: cluster.clone(), user: None }
    }

    pub fn service_account(cluster: &Arc<Cluster>, namespace: &str, name: &str) -> Self {
        Self { cluster: cluster.clone(), user: Some(format!("system:serviceaccount:{namespace}:{name}").into()) }
    }

    /// `namespace:name` of the ServiceAccount.
    pub fn account(&self) -> Option<&str> {
        self.user.as_deref()?.strip_prefix("system:serviceaccount:")
    }

    /// Fails as the request itself would. It guards everything that is read on this identity's behalf by another.
    pub async fn require(
        &self,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<(), ApiError> {
        self.review(verb, resource, (namespace, name), Stake::Content).await
    }

    pub(super) async fn require_get(&self, resource: &Resource, key: &ObjectKey, stake: Stake) -> Result<(), ApiError> {
        self.review("get", resource, (&key.namespace, &key.name), stake).await
    }

    async fn review(
        &self,
        verb: &'static str,
        resource: &Resource,
        (namespace, name): (&str, &str),
        stake: Stake,
    ) -> Result<(), ApiError> {
        let Some(user) = &self.user else { return Ok(()) };
        let (group, plural) = (resource.of.group.clone(), resource.plural.clone());
        let mut question =
            Question { user: user.clone(), verb, group, plural, namespace: namespace.to_owned(), name: String::new() };
        if self.cluster.reviews.allows(&question, stake).await? {
            return Ok(());
        }
        name.clone_into(&mut question.name);
        // The server takes a Namespace to be in itself, so a RoleBinding in it can grant access to it.
        if resource.of.is("", "Namespace") {
            name.clone_into(&mut question.namespace);
        }
        if !name.is_empty() && self.cluster.reviews.allows(&question, stake).await? {
            return Ok(());
        }
        let Question { group, plural, .. } = question;
        let scope = if namespace.is_empty() {
            "at the cluster scope".to_owned()
        } else {
            format!("in the namespace {namespace:?}")
        };
        let denial = format!("User {user:?} cannot {verb} resource {plural:?} in API group {group:?} {scope}");
        Err(ApiError::new(403, format!("{plural} is forbidden: {denial}")))
    }

    /// Whom to impersonate for a read. A read-only operator reads as itself, after a review.
    async fn reader(
        &self,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<&str>, ApiError> {
        if self.cluster.read_only {
            return self.require(verb, resource, namespace, name).await.map(|()| None);
        }
        Ok(self.user.as_deref())
    }

    pub async fn get(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Live>, ApiError> {
        let user = self.reader("get", resource, &key.namespace, &key.name).await?;
        let collection = resource.within(&key.namespace);
        let request = Request::new("get", collection.get(&key.name, &GetParams::default())).impersonate(user);
        let refusal = match self.cluster.client.send(request).await {
            Ok(body) => return Live::from_reply(&body).map(Some),
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) if error.code == 403 && user.is_none() => error,
            Err(error) => return Err(error),
        };
        // The operator is granted `list` on all kinds but not `get`, which would include `pods/exec` and `nodes/proxy`.
        let name = key.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let selection = ListParams::default().fields(&format!("metadata.name={name}"));
        let mut found = None;
        let pages = Pages { client: &self.cluster.client, collection: &collection, selection, user, accept: JSON };
        let keep = |metadata: &Metadata, object: &RawValue| {
            if metadata.name == *key.name {
                found = Some(Live { json: object.into(), version: metadata.version() });
            }
        };
        pages.each(keep).await.map_err(|error| if error.code == 403 { refusal } else { error })?;
        Ok(found)
    }

    pub async fn get_value(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        self.get(resource, key).await?.map(|live| parse_object(resource, live.json.text())).transpose()
    }

    /// Lists page by page, and keeps what `pick` makes of each object's name and JSON.
    pub async fn list<T>(
        &self,
        resource: &Resource,
        namespace: &str,
        selector: &str,
        mut pick: impl FnMut(&str, &str) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        let user = self.reader("list", resource, namespace, "").await?;
        let (collection, selection) = (&resource.within(namespace), ListParams::default().labels(selector));
        let mut picked = Vec::new();
        let pages = Pages { client: &self.cluster.client, collection, selection, user, accept: JSON };
        pages.each(|metadata, object| picked.extend(pick(&metadata.name, object.get()))).await?;
        Ok(picked)
    }

    /// `options` has the field manager, and says whether it is a dry run.
    pub async fn apply(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        mut body: Value,
        options: &PatchParams,
        precondition: Precondition<'_>,
    ) -> Result<Written, ApiError> {
        let of = |live: &Value, field: &str| (field.to_owned(), live["metadata"][field].clone());
        if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.extend(match precondition {
                // A create ignores the version, and no object that exists has this one.
                Precondition::Absent => vec![("resourceVersion".to_owned(), "1".into())],
                Precondition::Unchanged(live) => vec![of(live, "uid"), of(live, "resourceVersion")],
            });
        }
        // An apply always refuses unknown fields. Any other setting has the server parse the body a second time, only
        // to look for duplicate keys, which a `Value` can't have.
        let options = options.clone().force().validation_ignore();
        let request = resource.within(&key.namespace).patch(&key.name, &options, &Patch::Apply(()));
        let request = request.map(|request| request.map(|_| yaml_safe(body.to_string()).into()));
        drop(body);
        self.write(Request::new("patch", request)).await
    }

    /// Makes `live` into `target` by an ordinary patch, which fails if the object has changed since it was read.
    pub async fn replace(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        (live, target): (&Value, &Value),
        options: &PatchParams,
    ) -> Result<Written, ApiError> {
        let members = |object| Value::as_object(object).into_iter().flatten();
        // Whole members, since a finer patch would fail as invalid where it should as stale. `metadata` is always
        // sent, for the resource version in it.
        let set = members(target).filter(|(name, value)| *name == "metadata" || live.get(name) != Some(*value));
        let unset = members(live).filter(|(name, _)| target.get(name).is_none());
        let remove = |name: &str| PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens([name]) });
        let steps = set.map(|(name, value)| add(&[name], value.clone())).chain(unset.map(|(name, _)| remove(name)));
        let (patch, options) =
            (Patch::Json::<()>(json_patch::Patch(steps.collect())), options.clone().validation_strict());
        self.write(Request::new("patch", resource.within(&key.namespace).patch(&key.name, &options, &patch))).await
    }

    /// Takes no right but `create`, and fails if the name is taken.
    pub async fn create(&self, resource: &Resource, namespace: &str, body: &Value) -> Result<(), ApiError> {
        let options = PostParams { dry_run: false, field_manager: Some(names::MANAGER.into()) };
        let request = resource.within(namespace).create(&options, body.to_string().into());
        self.write(Request::new("create", request)).await.map(drop)
    }

    /// Unlike a dry run of an apply, this has the object judged as new even where its name is taken.
    pub async fn dry_run_create(
        &self,
        resource: &Resource,
        namespace: &str,
        body: &Value,
    ) -> Result<Written, ApiError> {
        let options = PostParams { dry_run: true, field_manager: None };
        self.write(Request::new("create", resource.within(namespace).create(&options, body.to_string().into()))).await
    }

    /// Deletes this very version of the object, and says whether it is gone already or has yet to terminate.
    pub async fn delete(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        options: &DeleteOptions,
    ) -> Result<bool, ApiError> {
        let of = |field| live["metadata"][field].as_str().map(str::to_owned);
        let options = DeleteParams {
            dry_run: false,
            preconditions: Some(Preconditions { uid: of("uid"), resource_version: of("resourceVersion") }),
            grace_period_seconds: options.grace_period_seconds.map(|seconds| seconds.try_into().unwrap_or(u32::MAX)),
            propagation_policy: Some(match options.propagation_policy {
                Propagation::Background => PropagationPolicy::Background,
                Propagation::Foreground => PropagationPolicy::Foreground,
                Propagation::Orphan => PropagationPolicy::Orphan,
            }),
        };
        match self.write(Request::new("delete", resource.within(&key.namespace).delete(&key.name, &options))).await {
            Ok(reply) => Ok(reply.live.json.parse().is_ok_and(|reply| !is_terminating(&reply))),
            Err(error) if error.is_not_found() => Ok(true),
            Err(error) => Err(error),
        }
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, ApiError> {
        if self.cluster.read_only {
            return Err(ApiError::new(403, "the operator runs with --read-only"));
        }
        let (body, warnings) = self.cluster.client.send_heeding(request.impersonate(self.user.as_deref())).await?;
        Ok(Written { live: Live::from_reply(&body)?, warnings })
    }
}

/// The server reads an apply as YAML, which refuses some characters that JSON allows and folds others into a space.
fn yaml_safe(json: String) -> String {
    let troublesome =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(troublesome) {
        return json;
    }
    json.chars().fold(String::with_capacity(json.len()), |mut safe, character| {
        let _ = if troublesome(character) {
            write!(safe, "\\u{:04x}", u32::from(character))
        } else {
            safe.write_char(character)
        };
        safe
    })
}
