//! How a spec names a ConfigMap or a Secret. The doc comments here are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patterns::{DNS_LABEL, DNS_NAME};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct InputName {
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub name: String,
    /// Defaults to the config's namespace. The config's identity must be allowed to read the object there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct SourceRef {
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub name: String,
    /// Defaults to the config's namespace. The config's identity must be allowed to read the object there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub namespace: Option<String>,
    /// The one key to read. Without it, all keys are read in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}
