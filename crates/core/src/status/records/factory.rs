//! Builds the notifications of one pass, and writes their text.

use jiff::Timestamp;

use crate::{
    api::{Drift, ObservedSource, summarize},
    model::ConfigId,
    status::{
        budget::truncate_drift,
        entry::format_timestamp,
        record::{DriftedObject, Notification, NotificationKind, code_span, drift_without_values},
    },
};

/// Holds what all the notifications of one pass have in common.
pub(super) struct NotificationFactory<'a> {
    pub config: &'a ConfigId,
    pub revision: Option<u32>,
    pub sources: &'a [ObservedSource],
    pub now: Timestamp,
}

/// What happened to an object that drifted.
#[derive(Clone, Copy)]
pub(super) enum DriftEvent {
    Detected,
    /// Something else keeps changing the object back.
    Contested,
    Corrected,
}

/// What follows the colon in a notification's text. Either form may be empty.
#[derive(Clone, Copy)]
pub(super) struct Detail<'a> {
    pub full: &'a str,
    pub without_values: &'a str,
}

impl<'a> Detail<'a> {
    /// This is for a text that can hold no value.
    pub fn public(text: &'a str) -> Self {
        Self { full: text, without_values: text }
    }
}

impl NotificationFactory<'_> {
    /// Builds a notification whose text is the config's name, then `predicate`, then `detail` if there is one.
    pub fn about_config(&self, kind: NotificationKind, predicate: &str, detail: Detail) -> Notification {
        let start = format!("{} {predicate}", code_span(&self.config.to_string()));
        let text =
            |detail: &str| if detail.is_empty() { start.clone() } else { format!("{start}: {}", code_span(detail)) };
        Notification {
            time: format_timestamp(self.now),
            event: kind,
            namespace: self.config.namespace.clone(),
            name: self.config.command_name().into(),
            text: text(detail.full),
            text_without_values: text(detail.without_values),
            reason: format!("{kind:?}"),
            revision: self.revision,
            sources: self.sources.iter().filter(|source| source.is_remote()).cloned().collect(),
            object: None,
            drift: Vec::new(),
            drift_omitted: None,
            count: None,
        }
    }

    /// `message` is used if no field differs, as when the object was deleted.
    pub fn about_drift(
        &self,
        event: DriftEvent,
        object: DriftedObject,
        drift: &[Drift],
        message: Detail,
    ) -> Notification {
        let (kind, verb) = match event {
            DriftEvent::Detected => (NotificationKind::DriftDetected, "found drift in"),
            DriftEvent::Contested => (NotificationKind::DriftDetected, "found contested drift in"),
            DriftEvent::Corrected => (NotificationKind::DriftCorrected, "corrected drift in"),
        };
        let drift = truncate_drift(drift);
        let full = summarize(&drift.kept, drift.omitted);
        let without_values = summarize(&drift_without_values(&drift.kept), drift.omitted);
        let detail = Detail {
            full: full.as_deref().unwrap_or(message.full),
            without_values: without_values.as_deref().unwrap_or(message.without_values),
        };
        let predicate = format!("{verb} {}", code_span(&object.describe()));
        Notification {
            object: Some(object),
            drift: drift.kept,
            drift_omitted: if drift.omitted > 0 { Some(drift.omitted) } else { None },
            ..self.about_config(kind, &predicate, detail)
        }
    }
}
