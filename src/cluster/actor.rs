//! Requests about objects, made as a config's identity.

use std::{fmt::Write, sync::Arc};

use serde_json::{Value, json, value::RawValue};

use super::{
    ApiError, Cluster, Live, Metadata, Request, Resource,
    resource::{escape, pointer},
    reviews::Question,
    watch::Pages,
};
use crate::{api::DeleteOptions, manifest::key::ObjectKey, plan::live::is_terminating};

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
    SameObject(&'a Value),
    Unchanged(&'a Value),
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
        let Some(user) = &self.user else { return Ok(()) };
        let (group, plural) = (resource.of.group.clone(), resource.plural.clone());
        let mut question =
            Question { user: user.clone(), verb, group, plural, namespace: namespace.to_owned(), name: String::new() };
        if self.cluster.allows(&question).await? {
            return Ok(());
        }
        name.clone_into(&mut question.name);
        // The server takes a Namespace to be in itself, so a RoleBinding in it can grant access to it.
        if resource.of.is("", "Namespace") {
            name.clone_into(&mut question.namespace);
        }
        if !name.is_empty() && self.cluster.allows(&question).await? {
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
        let refusal = match self.cluster.client.send(Request::new("get", resource.url(key)).impersonate(user)).await {
            Ok(body) => return Live::from_reply(&body).map(Some),
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) if error.code == 403 && user.is_none() => error,
            Err(error) => return Err(error),
        };
        // The operator is granted `list` on all kinds but not `get`, which would include `pods/exec` and `nodes/proxy`.
        let name = key.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let url =
            format!("{}?fieldSelector=metadata.name%3D{}", resource.collection_url(&key.namespace), escape(&name));
        let mut found = None;
        let pages = Pages { client: &self.cluster.client, url: &url, user, metadata_only: false };
        let keep = |metadata: &Metadata, object: &RawValue| {
            if metadata.name == *key.name {
                found = Some(Live { json: object.into(), version: metadata.version() });
            }
        };
        pages.each(keep).await.map_err(|error| if error.code == 403 { refusal } else { error })?;
        Ok(found)
    }

    pub async fn get_value(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        self.get(resource, key).await?.map(|live| resource.parse(live.json.text())).transpose()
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
        let url = format!("{}?labelSelector={}", resource.collection_url(namespace), escape(selector));
        let mut picked = Vec::new();
        let pages = Pages { client: &self.cluster.client, url: &url, user, metadata_only: false };
        pages.each(|metadata, object| picked.extend(pick(&metadata.name, object.get()))).await?;
        Ok(picked)
    }

    pub async fn apply(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        mut body: Value,
        manager: &str,
        precondition: Precondition<'_>,
    ) -> Result<Live, ApiError> {
        let of = |live: &Value, field: &str| (field.to_owned(), live["metadata"][field].clone());
        if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.extend(match precondition {
                // A create ignores the version, and no object that exists has this one.
                Precondition::Absent => vec![("resourceVersion".to_owned(), "1".into())],
                Precondition::SameObject(live) => vec![of(live, "uid")],
                Precondition::Unchanged(live) => vec![of(live, "uid"), of(live, "resourceVersion")],
            });
        }
        let url = format!("{}?fieldManager={}&force=true&fieldValidation=Strict", resource.url(key), escape(manager));
        let request = Request::new("patch", url).body("application/apply-patch+yaml", yaml_safe(body.to_string()));
        Live::from_reply(&self.write(request).await?)
    }

    /// Makes `live` into `target` by an ordinary patch, which fails if the object has changed since it was read.
    pub async fn replace(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        (live, target): (&Value, &Value),
        manager: &str,
        dry_run: bool,
    ) -> Result<Live, ApiError> {
        let members = |object| Value::as_object(object).into_iter().flatten();
        // `metadata` is always sent, for the resource version in it.
        let set = members(target).filter(|(name, value)| *name == "metadata" || live.get(name) != Some(*value));
        let unset = members(live).filter(|(name, _)| target.get(name).is_none());
        let operations: Value = set
            .map(|(name, value)| json!({"op": "add", "path": pointer(&[name]), "value": value}))
            .chain(unset.map(|(name, _)| json!({"op": "remove", "path": pointer(&[name])})))
            .collect();
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let url = format!("{}?fieldManager={}&fieldValidation=Strict{dry_run}", resource.url(key), escape(manager));
        let request = Request::new("patch", url).body("application/json-patch+json", operations.to_string());
        Live::from_reply(&self.write(request).await?)
    }

    pub async fn dry_run_create(&self, resource: &Resource, namespace: &str, body: &Value) -> Result<Value, ApiError> {
        let url = format!("{}?dryRun=All&fieldValidation=Strict", resource.collection_url(namespace));
        resource.parse(Live::from_reply(&self.write(Request::new("create", url).json(body)).await?)?.json.text())
    }

    /// Deletes this very object, and says whether it is gone already or has yet to terminate.
    pub async fn delete(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        options: &DeleteOptions,
    ) -> Result<bool, ApiError> {
        let body = json!({
            "preconditions": {"uid": live["metadata"]["uid"]},
            "propagationPolicy": options.propagation_policy,
            "gracePeriodSeconds": options.grace_period_seconds,
        });
        match self.write(Request::new("delete", resource.url(key)).json(&body)).await {
            Ok(reply) => Ok(serde_json::from_slice::<Value>(&reply).is_ok_and(|reply| !is_terminating(&reply))),
            Err(error) if error.is_not_found() => Ok(true),
            Err(error) => Err(error),
        }
    }

    async fn write(&self, request: Request<'_>) -> Result<bytes::Bytes, ApiError> {
        if self.cluster.read_only {
            return Err(ApiError::new(403, "the operator runs with --read-only"));
        }
        self.cluster.client.send(request.impersonate(self.user.as_deref())).await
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
