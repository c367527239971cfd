//! Why a remote could not be resolved, fetched or rendered.

use std::{fmt::Display, time::Duration};

use serde::{Deserialize, Serialize};

/// The message names the cause, and has no credential and no secret value.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct RenderError {
    pub message: String,
    /// The error may go away with no change to the config or the remote's content, as when a remote is down.
    pub is_transient: bool,
    /// A digest of what Helm said, if the message leaves that out because it may quote a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_cause: Option<String>,
    /// The remote has asked to be left alone for this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Duration>,
}

impl RenderError {
    /// Returns an error that stays until the config or the remote's content changes.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: false, hidden_cause: None, retry_after: None }
    }

    /// Returns an error that is worth a retry.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { is_transient: true, ..Self::permanent(message) }
    }

    /// Puts `context: ` in front of the message.
    pub(crate) fn context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

/// This is only for errors with the renderer's own files, as when its disk is full.
impl From<std::io::Error> for RenderError {
    fn from(error: std::io::Error) -> Self {
        Self::transient(format!("the renderer cannot use its cache folder: {error}"))
    }
}
