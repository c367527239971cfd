//! Applies, patches, creates and deletes objects.

use desiredconfig_core::{
    api::{DeleteOptions, Propagation, names},
    discovery::Resource,
    model::{ObjectKey, live::is_terminating},
};
use json_patch::{PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy};
use serde_json::Value;

use super::ObjectClient;
use crate::cluster::{
    client::Reply,
    error::ApiError,
    request::{Request, add_operation},
    resource::LiveObject,
};

/// What must be true of the live object for an apply to go through.
#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    Absent,
    /// The object still has the UID and the resource version of this one.
    Unchanged(&'a Value),
}

/// The reply to a write, or to its dry run.
pub struct WriteReply {
    pub live: LiveObject,
    pub warnings: Vec<String>,
}

/// How far a delete has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Deletion {
    Gone,
    /// The object still exists. A watch reports when that changes.
    Terminating,
}

impl ObjectClient {
    /// Sends a forced server-side apply. `options` has the field manager, and says whether it is a dry run.
    pub async fn apply(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        mut body: Value,
        options: &PatchParams,
        precondition: Precondition<'_>,
    ) -> Result<WriteReply, ApiError> {
        if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
            match precondition {
                Precondition::Absent => {
                    // A create ignores the version, and no object that exists has this one.
                    metadata.insert("resourceVersion".to_owned(), "1".into());
                }
                Precondition::Unchanged(live) => {
                    for field in ["uid", "resourceVersion"] {
                        metadata.insert(field.to_owned(), live["metadata"][field].clone());
                    }
                }
            }
        }
        // An apply always refuses unknown fields. Any other setting has the server parse the body a second time, only
        // to look for duplicate keys, which a `Value` can't have.
        let options = options.clone().force().validation_ignore();
        let empty_request = resource.within(&key.namespace).patch(&key.name, &options, &Patch::Apply(()));
        let request = empty_request.map(|request| request.map(|_| escape_for_yaml(body.to_string()).into()));
        // The parsed body is large, and is not needed while the request is under way.
        drop(body);
        self.write(Request::new("patch", request)).await
    }

    /// Makes `live` into `target` by an ordinary patch, which fails if the object has changed since it was read.
    pub async fn replace(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        target: &Value,
        options: &PatchParams,
    ) -> Result<WriteReply, ApiError> {
        let patch = Patch::Json::<()>(top_level_patch(live, target));
        let options = options.clone().validation_strict();
        self.write(Request::new("patch", resource.within(&key.namespace).patch(&key.name, &options, &patch))).await
    }

    /// Creates an object, and fails if its name is taken. It needs no right but `create`.
    pub async fn create(&self, resource: &Resource, namespace: &str, body: &Value) -> Result<WriteReply, ApiError> {
        let options = PostParams { dry_run: false, field_manager: Some(names::MANAGER.into()) };
        let request = resource.within(namespace).create(&options, body.to_string().into());
        self.write(Request::new("create", request)).await
    }

    /// Has the server judge an object as new even where its name is taken, which a dry run of an apply does not.
    pub async fn dry_run_create(
        &self,
        resource: &Resource,
        namespace: &str,
        body: &Value,
    ) -> Result<WriteReply, ApiError> {
        let options = PostParams { dry_run: true, field_manager: None };
        self.write(Request::new("create", resource.within(namespace).create(&options, body.to_string().into()))).await
    }

    /// Deletes exactly the version of the object that `live` is.
    pub async fn delete(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        options: &DeleteOptions,
    ) -> Result<Deletion, ApiError> {
        let metadata = |field| live["metadata"][field].as_str().map(str::to_owned);
        let options = DeleteParams {
            dry_run: false,
            preconditions: Some(Preconditions { uid: metadata("uid"), resource_version: metadata("resourceVersion") }),
            grace_period_seconds: options.grace_period_seconds.map(|seconds| seconds.try_into().unwrap_or(u32::MAX)),
            propagation_policy: Some(match options.propagation_policy {
                Propagation::Background => PropagationPolicy::Background,
                Propagation::Foreground => PropagationPolicy::Foreground,
                Propagation::Orphan => PropagationPolicy::Orphan,
            }),
        };
        match self.write(Request::new("delete", resource.within(&key.namespace).delete(&key.name, &options))).await {
            Ok(reply) => match reply.live.json.parse() {
                Ok(object) if !is_terminating(&object) => Ok(Deletion::Gone),
                // A reply that does not parse counts as terminating, so that the caller reads the object again.
                Ok(_) | Err(_) => Ok(Deletion::Terminating),
            },
            Err(error) if error.is_not_found() => Ok(Deletion::Gone),
            Err(error) => Err(error),
        }
    }

    async fn write(&self, request: Request<'_>) -> Result<WriteReply, ApiError> {
        if self.cluster.read_only {
            return Err(ApiError::new(403, "the operator runs with --read-only"));
        }
        let Reply { body, warnings } =
            self.cluster.client.send_with_warnings(request.impersonate(self.user.as_deref())).await?;
        Ok(WriteReply { live: LiveObject::from_reply(&body)?, warnings })
    }
}

/// Returns a JSON patch that sets or removes whole top-level fields. A finer patch would fail as invalid where it should
/// fail as stale.
fn top_level_patch(live: &Value, target: &Value) -> json_patch::Patch {
    let fields = |object| Value::as_object(object).into_iter().flatten();
    let mut operations = Vec::new();
    for (name, value) in fields(target) {
        // `metadata` is always sent, for the resource version in it.
        if name == "metadata" || live.get(name) != Some(value) {
            operations.push(add_operation(&[name], value.clone()));
        }
    }
    for (name, _) in fields(live) {
        if target.get(name).is_none() {
            operations.push(PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens([name.as_str()]) }));
        }
    }
    json_patch::Patch(operations)
}

/// The server reads an apply as YAML, which refuses some characters that JSON allows and folds others into a space.
fn escape_for_yaml(json: String) -> String {
    let needs_escape =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(needs_escape) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
