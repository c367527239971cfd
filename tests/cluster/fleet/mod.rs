//! Configs in other clusters, the replicas that share those, and sets of configs.

mod clusters;
mod replicas;
mod sets;

use serde_json::Value;
use testbed::{Cluster, Config};

/// Returns a kubeconfig for the cluster that names no file, with these settings for its user.
fn kubeconfig(cluster: &Cluster, user: Value) -> Value {
    cluster.inline_kubeconfig(user)
}

/// Stores the kubeconfig in a Secret beside the config, and returns the value for `spec.cluster`.
#[track_caller]
fn store_kubeconfig(config: &Config, name: &str, kubeconfig: &Value) -> Value {
    config.cluster().store_kubeconfig(&config.namespace, name, kubeconfig)
}

/// Makes a Secret that reaches the other cluster as its audited user `operator`, and the config's namespace there. Returns
/// the value for `spec.cluster`.
#[track_caller]
pub fn register(config: &Config, name: &str, other: &Cluster) -> Value {
    other.join(config.cluster(), &config.namespace, name)
}

/// Returns the value of a ConfigMap from [`config_map`](crate::objects::config_map) in the other cluster, or null.
fn value_in(other: &Cluster, config: &Config, name: &str) -> Value {
    other.get(&config.object_path("v1", &format!("configmaps/{name}"))).body["data"]["key"].clone()
}
