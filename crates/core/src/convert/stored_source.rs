//! The forms in which Flux's sources are kept. Each becomes a ConfigMap, in which the other configs of the tree find it.

use serde_json::{Value, json};

use super::{failure::Failure, name::ObjectName};
use crate::api::{InputName, Source, names};

/// The entry of the ConfigMap.
pub const SOURCE_KEY: &str = "source.json";
/// In place of a spec, this names the field that is secret.
const SECRET_FIELD: &str = "secretField";
/// In place of a spec, this has the fields of an entry of `resourcesFrom`.
pub(super) const OWN_REMOTE: &str = "ownRemote";

/// Returns the config's own remote as the source of this name, if it stands for that. The Flux Operator makes the source of
/// a repository itself, so that is in none of its files. `namespace` is the config's.
pub(super) fn own_remote(source: &Source, namespace: &str, name: &ObjectName) -> Option<Value> {
    let kind = source.git.as_ref().map(|_| "GitRepository").or(source.oci.as_ref().map(|_| "OCIRepository"))?;
    let stands_for = match &source.tree {
        Some(tree) if tree.source.is_some() || !tree.ancestors.is_empty() => tree.source.clone()?,
        _ => format!("{kind}/flux-system/flux-system"),
    };
    let placed = |secret: &InputName| json!({"name": secret.name, "namespace": secret.namespace.as_deref().unwrap_or(namespace)});
    let remote = json!({
        "git": source.git,
        "oci": source.oci,
        "interval": source.interval,
        "ignore": source.read_as.as_ref().and_then(|read_as| read_as.ignore.as_ref()),
        "secretRef": source.secret_ref.as_ref().map(placed),
        "signers": source.verify.as_ref().map(|verify| placed(&verify.secret_ref)),
    });
    (name.kind == kind && name.path() == stands_for).then(|| json!({OWN_REMOTE: remote}))
}

/// Returns what is kept of a source. With a secret field that is only its name, and whatever refers to it is refused.
pub(super) fn stored_form(source: &Value, name: &ObjectName, secret_field: Option<String>) -> Value {
    let metadata = json!({"name": name.name, "namespace": name.namespace});
    let mut stored = json!({"apiVersion": source["apiVersion"], "kind": name.kind, "metadata": metadata});
    match secret_field {
        Some(field) => stored[SECRET_FIELD] = field.into(),
        None => stored["spec"] = source["spec"].clone(),
    }
    stored
}

pub(super) fn refuse_if_secret(stored: &Value) -> Result<(), Failure> {
    stored[SECRET_FIELD].as_str().map_or(Ok(()), |field| Err(Failure::secret(field)))
}

/// `provided` is the name by which other objects refer to the source.
pub(super) fn config_map(stored: &Value, provided: &ObjectName, namespace: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": provided.config_name(), "namespace": namespace, "labels": {names::CONVERTED_SOURCE: provided.kind}},
        "data": {SOURCE_KEY: stored.to_string()},
    })
}
