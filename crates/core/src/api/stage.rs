//! The stages of a set's rollout. The doc comments here are what `kubectl explain` prints.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patterns::DURATION;

/// Configs that get a change together.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// A CEL expression over the generators' names that selects the stage's configs. Without it, all are selected that
    /// no earlier stage has.
    #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// How long the stage must have been Ready with a change before the next stage gets it, such as `10m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION), length(max = 32))]
    pub soak: Option<String>,
    /// How many of the stage's configs may be updating at once, as a count or a percentage. Defaults to all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent: Option<IntOrString>,
    /// How many of the stage's configs may be unreachable, suspended, paused or waiting for an approval or a window without
    /// holding up the rollout, as a count or a percentage. Defaults to none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct StageStatus {
    /// The names of the stage's configs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configs: Vec<String>,
    /// How many of them have the newest content.
    pub updated: u32,
    /// How many of them are Ready with it.
    pub ready: u32,
    pub phase: StagePhase,
    /// What the stage waits for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// An opaque value that identifies the content that `phase` and `readySince` are about.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content: String,
    /// Since when the stage has been Ready with that content. The soak counts from then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum StagePhase {
    #[default]
    Waiting,
    Updating,
    Soaking,
    Halted,
    Done,
}
