//! What people and other programs do to a config's objects, and what they see.

use serde_json::{Value, json};
use testbed::{Config, eventually, eventually_eq, items};

pub const CORRECTIONS: &str = "desiredconfig_drift_corrections_total";

/// Merges a patch into a ConfigMap as this field manager.
#[track_caller]
pub fn patch_config_map(config: &Config, name: &str, manager: &str, patch: Value) {
    let path = config.object_path("v1", &format!("configmaps/{name}?fieldManager={manager}"));
    config.cluster().merge(&path, &patch).success();
}

/// Changes the value of an [`objects::config_map`](crate::objects::config_map), as `kubectl edit` would.
#[track_caller]
pub fn edit(config: &Config, name: &str, value: &str) {
    patch_config_map(config, name, "kubectl-edit", json!({"data": {"key": value}}));
}

/// The live value of such a ConfigMap; null if it is gone.
pub fn value(config: &Config, name: &str) -> Value {
    config.live("v1", &format!("configmaps/{name}"))["data"]["key"].clone()
}

#[track_caller]
pub fn wait_value(config: &Config, name: &str, wanted: impl Into<Value>) {
    eventually_eq(&format!("the value of {name}"), || value(config, name), wanted.into());
}

/// Creates a ServiceAccount that may use these verbs on these resources of any group, in the config's namespace.
#[track_caller]
pub fn grant(config: &Config, account: &str, verbs: &[&str], resources: &[&str]) {
    let (cluster, rbac, metadata) = (config.cluster(), "rbac.authorization.k8s.io/v1", json!({"name": account}));
    cluster.post(&config.object_path("v1", "serviceaccounts"), &json!({"metadata": metadata}));
    let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]);
    cluster.post(&config.object_path(rbac, "roles"), &json!({"metadata": metadata, "rules": rules})).success();
    let binding = json!({
        "metadata": metadata, "roleRef": {"kind": "Role", "name": account},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": config.namespace}],
    });
    cluster.post(&config.object_path(rbac, "rolebindings"), &binding).success();
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:{}:{account}", config.namespace),
        "resourceAttributes": {"namespace": config.namespace, "verb": verbs[0], "resource": resources[0]},
    }});
    eventually("the right is in force", || {
        cluster.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).success()["status"]["allowed"]
            == true
    });
}

/// The paths in the `drift` of a status entry or a correction, sorted.
pub fn drift_paths(entry: &Value) -> Vec<&str> {
    let mut paths: Vec<_> = items(&entry["drift"]).iter().map(|drift| testbed::text(&drift["path"])).collect();
    paths.sort_unstable();
    paths
}
