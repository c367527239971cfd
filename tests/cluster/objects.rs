//! Small manifests for tests in which the object itself does not matter.

use serde_json::{Value, json};

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

/// A Deployment, DaemonSet or StatefulSet named `app`, with one container named `app` and these further fields of its spec.
pub fn workload(kind: &str, image: &str, mut spec: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app": "app"}});
    spec["template"] =
        json!({"metadata": {"labels": {"app": "app"}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "app"}, "spec": spec})
}

pub fn deployment(image: &str) -> Value {
    workload("Deployment", image, json!({}))
}

/// The CRD of a namespaced `Widget` that takes any content.
pub fn widget_crd(group: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [{
            "name": "v1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }]},
    })
}

pub fn widget(group: &str, size: u32) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "one"}, "spec": {"size": size}})
}
