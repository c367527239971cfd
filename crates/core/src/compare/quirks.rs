//! The facts about single kinds that no schema gives, each with its reason.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};

use super::{
    fields::Fields,
    path::{Path, Segment},
    schema::Schema,
};
use crate::api::names;

/// Returns the annotations that tools keep their own records in. They come along in exported manifests, where they
/// describe another object.
pub fn bookkeeping_annotations() -> impl Iterator<Item = &'static str> {
    names::STAMPS.into_iter().chain([
        names::LAST_APPLIED,
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
    ])
}

/// Metadata that the server sets. It refuses some of it in an apply.
pub const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// Undeclared fields that are never drift, whoever owns them.
pub(super) static NEVER_REMOVED: LazyLock<Vec<Path>> = LazyLock::new(|| {
    let annotations = bookkeeping_annotations().map(|name| Path::from_fields(&["metadata", "annotations", name]));
    let metadata = SERVER_METADATA.iter().map(|name| Path::from_fields(&["metadata", name]));
    // The server puts this label back on a Namespace, but credits it to whoever created that.
    let label = Path::from_fields(&["metadata", "labels", "kubernetes.io/metadata.name"]);
    annotations.chain(metadata).chain([label, Path::from_fields(&["status"])]).collect()
});

/// Undeclared fields that people set in the normal course of running things. They are removed only if the
/// config's own manifest had them.
pub(super) static OPERATIONAL: LazyLock<Vec<Path>> = LazyLock::new(|| {
    [
        &["spec", "replicas"][..],
        &["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"],
        &["metadata", "finalizers"],
        &["metadata", "generateName"],
    ]
    .map(Path::from_fields)
    .into()
});

/// Returns the [`OPERATIONAL`] fields that only this kind has: those of `kubectl rollout pause`, `cordon` and `taint`.
pub(super) fn operational_fields_of_kind(live: &Value) -> Vec<Path> {
    let fields: &[&str] = match live["kind"].as_str() {
        Some("Deployment" | "DeploymentConfig" | "Rollout") => &["paused"],
        _ if is_kind(live, "v1", "Node") => &["unschedulable", "taints"],
        _ => &[],
    };
    fields.iter().map(|name| Path::from_fields(&["spec", name])).collect()
}

/// A field of this name is [`OPERATIONAL`] at any depth, because install scripts patch a certificate in with kubectl.
pub(super) const CA_BUNDLE: &str = "caBundle";

/// Whether the object is a core Secret.
pub fn is_secret(object: &Value) -> bool {
    is_kind(object, "v1", "Secret")
}

pub(super) fn is_kind(object: &Value, api_version: &str, kind: &str) -> bool {
    object["apiVersion"] == api_version && object["kind"] == kind
}

/// Rewrites a manifest into the form in which the server stores it, and drops placeholders that something else fills.
pub fn normalize(manifest: &mut Value) -> Result<(), String> {
    if is_secret(manifest) {
        fold_string_data(manifest)?;
    }
    // The control plane overwrites the rules of an aggregated role.
    if is_kind(manifest, "rbac.authorization.k8s.io/v1", "ClusterRole")
        && manifest["aggregationRule"].is_object()
        && let Some(role) = manifest.as_object_mut()
    {
        role.remove("rules");
    }
    // An empty address asks for one to be allocated.
    if is_kind(manifest, "v1", "Service")
        && let Some(spec) = manifest.get_mut("spec").and_then(Value::as_object_mut)
    {
        spec.retain(|name, value| match name.as_str() {
            "clusterIP" => value != "",
            "clusterIPs" | "ipFamilies" => value.as_array().is_none_or(|list| !list.is_empty()),
            _ => true,
        });
    }
    Ok(())
}

/// Moves `stringData` into `data`. The server does the same and forgets `stringData`, so a key that a manifest drops
/// from it would otherwise stay for ever.
fn fold_string_data(secret: &mut Value) -> Result<(), String> {
    let Some(secret) = secret.as_object_mut() else { return Ok(()) };
    let strings = match secret.remove("stringData") {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(strings)) => strings,
        Some(_) => return Err(".stringData: expected a map of strings".to_owned()),
    };
    let mut data = match secret.remove("data") {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Object(data)) => data,
        Some(_) => return Err(".data: expected a map of strings".to_owned()),
    };
    for (key, value) in strings.into_iter().filter(|(_, value)| !value.is_null()) {
        let Value::String(value) = value else {
            return Err(format!(
                "{}: expected a string; put the value in quotes",
                Path::from_fields(&["stringData", &key])
            ));
        };
        data.insert(key, BASE64_STANDARD.encode(value).into());
    }
    secret.insert("data".to_owned(), data.into());
    Ok(())
}

/// Moves the ownership of `stringData` to `data`. Whoever applies `stringData` is recorded as owning that, although it
/// is `data` that changed.
pub(super) fn fold_string_data_owner(fields: &mut Fields) {
    if let Some(strings) = fields.children.remove(&Segment::field("stringData")) {
        fields.children.entry(Segment::field("data")).or_default().children.extend(strings.children);
    }
}

/// The deprecated alias of `serviceAccountName`. The server mirrors each into the other, so the alias would bring back
/// a name that was removed.
pub const SERVICE_ACCOUNT_ALIAS: &str = "serviceAccount";
/// The field of a pod's spec that names its service account.
pub const SERVICE_ACCOUNT_NAME: &str = "serviceAccountName";

/// Whether the schema has both names for the service account, as a pod's spec does.
pub(super) fn has_account_alias(schema: &Schema) -> bool {
    schema.named_field(SERVICE_ACCOUNT_ALIAS).is_some() && schema.named_field(SERVICE_ACCOUNT_NAME).is_some()
}

/// Whether a declared value only holds the place for what an injector or another controller will put there.
pub(super) fn is_placeholder(parent: &str, name: &str, value: &Value) -> bool {
    match (name, value) {
        // `Cg==` is a lone newline, which scaffolding tools write because the field may not be empty.
        (CA_BUNDLE, Value::String(bundle)) => bundle.is_empty() || bundle == "Cg==",
        ("annotations" | "labels", Value::Object(map)) => parent == "metadata" && map.is_empty(),
        ("finalizers" | "ownerReferences", Value::Array(list)) => parent == "metadata" && list.is_empty(),
        _ => false,
    }
}

/// Whether the order of this keyed list has a meaning. Variables expand, init containers run and webhooks mutate in
/// order.
pub(super) fn is_ordered(kind: &str, field: &str) -> bool {
    matches!((kind, field), (_, "env" | "initContainers") | ("MutatingWebhookConfiguration", "webhooks"))
}

/// Whether the order of this atomic list has no meaning. A write through `autoscaling/v1` moves the CPU metric last.
pub(super) fn is_unordered(kind: &str, field: &str) -> bool {
    (kind, field) == ("HorizontalPodAutoscaler", "metrics")
}

/// Whether this keyed list may have a key twice, although server-side apply refuses that. The last item counts.
pub(super) fn last_duplicate_wins(field: &str) -> bool {
    field == "env"
}
