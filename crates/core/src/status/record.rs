//! One thing that happened to a config, as it is logged and posted.

use std::sync::Arc;

use serde::Serialize;

use super::budget::cut_message;
use crate::{
    api::Drift,
    model::{ConfigId, ObjectKey, describe},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum NotificationKind {
    DriftDetected,
    DriftCorrected,
    Ready,
    Stalled,
    RolledBack,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub time: String,
    pub event: NotificationKind,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    /// All that a user or the server chose is [`quoted`].
    pub text: String,
    /// That of the Event which tells of the same.
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Object>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_omitted: Option<u32>,
    /// In a summary, how many records it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Object {
    pub api_version: Arc<str>,
    pub kind: Arc<str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Object {
    pub(super) fn new(api_version: &str, key: &ObjectKey) -> Self {
        let (kind, namespace, name) = (key.of.kind.clone(), key.namespace.clone(), key.name.clone());
        Self { api_version: api_version.into(), kind, namespace, name }
    }

    pub fn describe(&self) -> String {
        describe(&self.kind, &self.namespace, &self.name)
    }
}

impl Record {
    pub fn config(&self) -> ConfigId {
        ConfigId { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// With a text that mentions nobody and links to nothing. Slack reads `<…>` even in a code span, and wants these
    /// three entities. A zero-width space breaks up a mention and a bare URL.
    pub fn for_chat(mut self) -> Self {
        for (markup, inert) in
            [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@\u{200b}"), ("://", ":\u{200b}//")]
        {
            self.text = self.text.replace(markup, inert);
        }
        self
    }
}

/// A code span, in which no Markdown counts, and which the text can neither end nor reorder.
pub(super) fn quoted(text: &str) -> String {
    let moves_text = |character| matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    format!("`{}`", cut_message(text).replace('`', "'").replace(moves_text, " "))
}
