//! The stages of a set's rollout. The doc comments here are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
