//! How a config names another cluster. The doc comments here are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patterns::DNS_NAME;

/// The reason of Ready while the config's cluster does not answer.
pub const CLUSTER_UNREACHABLE: &str = "ClusterUnreachable";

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
