//! How a config names another cluster. The doc comments here are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::patterns::DNS_NAME;

/// The reason of Ready while the config's cluster does not answer.
pub const CLUSTER_UNREACHABLE: &str = "ClusterUnreachable";

/// What `status.cluster` says if the Secret reaches the cluster that holds the config.
pub const HOME_CLUSTER: &str = "home";

/// Returns the rules of the spec's schema that keep `cluster` as it was created.
pub(super) fn cluster_rules() -> Value {
    json!([{
        "rule": "has(self.cluster) == has(oldSelf.cluster) && (!has(self.cluster) || self.cluster == oldSelf.cluster)",
        "message": "cluster cannot be added, changed or removed; create another config instead",
    }])
}

/// The cluster that the objects go to.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct ClusterRef {
    pub secret_ref: KubeconfigRef,
}

/// A Secret in the config's namespace, with a kubeconfig in the entry `kubeconfig` or `value`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct KubeconfigRef {
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub name: String,
}
