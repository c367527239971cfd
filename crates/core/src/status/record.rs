//! A notification: one thing that happened to a config, as it is logged and sent to a webhook.

use std::sync::Arc;

use serde::Serialize;

use super::budget::truncate_message;
use crate::{
    api::{Drift, ObservedSource},
    compare::{Secrecy, path::Path},
    model::{ConfigId, ObjectKey, describe},
};

/// What a notification reports. The names of the variants appear in its JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum NotificationKind {
    DriftDetected,
    DriftCorrected,
    Ready,
    Stalled,
    RolledBack,
    /// A change has begun to wait, or now waits for something else.
    Pending,
}

/// A notification. Its JSON is the body of the webhook's request.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// The time of the pass, in RFC 3339.
    pub time: String,
    pub event: NotificationKind,
    /// The config's namespace.
    pub namespace: Arc<str>,
    /// The config's name, or `set/NAME`.
    pub name: Arc<str>,
    /// A sentence for people. Every part of it that a user or the API server chose is in a Markdown code span.
    pub text: String,
    /// The same sentence, made only of names, paths and managers. It quotes no message, since the API server, a template
    /// or a controller may put any value into one.
    #[serde(skip)]
    pub text_without_values: String,
    /// The reason of the Kubernetes Event that reports the same thing.
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The remotes that the enforced manifests came from, each with its commit, digest or chart version.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<ObservedSource>,
    /// Only a notification about drift has an object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<DriftedObject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    /// How many differences were left out of `drift`, if any were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_omitted: Option<u32>,
    /// If this is a summary, how many notifications it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
}

/// Names the object that a notification about drift is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftedObject {
    pub api_version: Arc<str>,
    pub kind: Arc<str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl DriftedObject {
    pub(super) fn new(api_version: &str, key: &ObjectKey) -> Self {
        Self {
            api_version: api_version.into(),
            kind: key.of.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
        }
    }

    /// Returns the object's kind, namespace and name, as messages show them.
    pub fn describe(&self) -> String {
        describe(&self.kind, &self.namespace, &self.name)
    }
}

impl Notification {
    /// Returns the config that the notification is about.
    pub fn config_id(&self) -> ConfigId {
        ConfigId::of_command_name(&self.namespace, &self.name)
    }

    /// Returns the notification for readers who may not see the objects, such as those of a chat that all tenants share.
    pub fn without_values(self) -> Self {
        Self { text: self.text_without_values.clone(), drift: drift_without_values(&self.drift), ..self }
    }

    /// Escapes the text so that in a chat it mentions nobody and links to nothing.
    ///
    /// Slack interprets `<…>` even in a code span, and expects `&`, `<` and `>` as HTML entities. A zero-width space
    /// breaks up a mention and a bare URL.
    pub fn escaped_for_chat(mut self) -> Self {
        for (markup, escaped) in
            [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@\u{200b}"), ("://", ":\u{200b}//")]
        {
            self.text = self.text.replace(markup, escaped);
        }
        self
    }
}

/// Keeps the paths and the managers. A member of a set, and a list key other than `name`, is a value too.
pub(super) fn drift_without_values(drift: &[Drift]) -> Vec<Drift> {
    let without_values = |field: &Drift| {
        let path = match field.path.parse::<Path>() {
            Ok(path) => Secrecy::Secret.format_path(&path),
            // The path was cut to size. Every key comes after a bracket.
            Err(_) => format!("{}…", field.path.split('[').next().unwrap_or_default()),
        };
        Drift { path, desired: None, live: None, manager: field.manager.clone() }
    };
    drift.iter().map(without_values).collect()
}

/// Puts a text in a Markdown code span, where no markup is interpreted. Characters that could end the span, break the
/// line or change its direction are replaced.
pub(super) fn code_span(text: &str) -> String {
    let breaks_or_reorders_line = |character| matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    format!("`{}`", truncate_message(text).replace('`', "'").replace(breaks_or_reorders_line, " "))
}
