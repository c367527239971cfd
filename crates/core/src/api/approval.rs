//! What makes a change wait, and how the status shows one that does. The doc comments here are what `kubectl explain`
//! prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patterns::DURATION;

/// Which changes wait for `desiredconfig approve`. With Manual, all do. With Deletions, only one does that would delete
/// or recreate an object, or run a delete hook.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
    Deletions,
}

/// A recurring span of time in which a change may start, or may not.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    pub kind: WindowKind,
    /// When the window opens, as a cron schedule of five fields, such as `0 22 * * MON-FRI`.
    #[schemars(length(max = 128))]
    pub schedule: String,
    /// How long it stays open, such as `2h`.
    #[schemars(regex(pattern = DURATION), length(max = 32))]
    pub duration: String,
    /// The IANA time zone of the schedule, such as `Europe/Berlin`. Defaults to UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum WindowKind {
    Allow,
    Deny,
}

/// A change that waits.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    /// Stands for exactly this change, and reveals nothing of it.
    pub id: String,
    pub reason: PendingReason,
    /// The objects that the change adds, changes and drops.
    pub changes: String,
    /// When the next window lets the change start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

/// What a change waits for. This is also the reason of the Ready condition.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum PendingReason {
    AwaitingApproval,
    OutsideWindow,
}
