//! The manifests that the scenes share.

use serde_json::{Value, json};

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

/// Returns the Secret `login`.
pub fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": value}})
}

pub fn annotated(mut manifest: Value, name: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][name] = value.into();
    manifest
}

/// The image says how the Job ends: `succeeds`, `fails`, or anything else for never.
pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]});
    let spec = json!({"backoffLimit": 0, "template": {"spec": pod}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

/// Returns a workload whose pods use the ConfigMap `created`.
pub fn workload(kind: &str, name: &str) -> Value {
    let container = json!({
        "name": "app", "image": "example.com/app:1", "args": ["--v=2", "--profiling=true"],
        "envFrom": [{"configMapRef": {"name": "created"}}],
    });
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
    }})
}
