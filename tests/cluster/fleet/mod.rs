//! Configs in other clusters, the replicas that share those, and sets of configs.

mod clusters;
mod replicas;
mod sets;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testbed::{APPLY, Cluster, Config};

/// Returns a kubeconfig for the cluster that names no file, with these settings for its user.
fn kubeconfig(cluster: &Cluster, user: Value) -> Value {
    cluster.inline_kubeconfig(user)
}

/// Stores the kubeconfig in a Secret beside the config, and returns the value for `spec.cluster`.
#[track_caller]
fn store_kubeconfig(config: &Config, name: &str, kubeconfig: &Value) -> Value {
    let data = json!({"kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
    let path = config.object_path("v1", &format!("secrets/{name}?fieldManager=testbed&force=true"));
    config.cluster().call("PATCH", &path, APPLY, &secret).success();
    json!({"secretRef": {"name": name}})
}

/// Makes a Secret that reaches the other cluster as its audited user `operator`, and the config's namespace there. Returns
/// the value for `spec.cluster`.
#[track_caller]
pub fn register(config: &Config, name: &str, other: &Cluster) -> Value {
    other.namespace(&config.namespace);
    store_kubeconfig(config, name, &kubeconfig(other, json!({"token": other.operator_token()})))
}

/// Returns the value of a ConfigMap from [`config_map`](crate::objects::config_map) in the other cluster, or null.
fn value_in(other: &Cluster, config: &Config, name: &str) -> Value {
    other.get(&config.object_path("v1", &format!("configmaps/{name}"))).body["data"]["key"].clone()
}
