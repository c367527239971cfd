//! Sends what a pass has reported: its metrics, its Events, and its records for the log and the chat.

use desiredconfig_core::{
    model::Config,
    pass::{Report, StatusMetrics},
    status::{Notification, NotificationKind},
};
use serde_json::json;
use tracing::Level;

use super::shared::Shared;
use crate::telemetry::{logs, metrics::ConfigMetrics};

pub fn send(report: Report, shared: &Shared, config: &Config, series: &mut ConfigMetrics) {
    series.count_corrections(report.corrections);
    series.count_detected_drift(report.drift_detected);
    match &report.metrics {
        Some(StatusMetrics::Status { status, is_paused }) => series.set_from_status(status, *is_paused),
        Some(StatusMetrics::Unreadable) => series.set_unreadable(),
        None => {}
    }
    for event in &report.events {
        shared.events.emit(&config.id().namespace, &config.owner, event);
    }
    for event in &report.operator_events {
        shared.events.emit(&shared.settings.own_namespace, &config.owner, event);
    }
    for record in report.records {
        log(&record);
        if let Some(notifier) = &shared.settings.notifier {
            notifier.send(record);
        }
    }
}

fn log(record: &Notification) {
    let Notification { event, namespace, name, text, reason, revision, .. } = record;
    let level = if *event == NotificationKind::Ready { Level::INFO } else { Level::WARN };
    if logs::is_json() {
        return logs::log_nested_json(level, text, json!(record));
    }
    let (namespace, name) = (&**namespace, &**name);
    let object = record.object.as_ref().map(|object| object.describe());
    let drift = (!record.drift.is_empty()).then(|| json!(record.drift).to_string());
    // The level of tracing's macros must be a constant.
    match level {
        Level::INFO => tracing::info!(?event, namespace, name, reason, revision, "{text}"),
        _ => tracing::warn!(?event, namespace, name, reason, revision, object, drift, "{text}"),
    }
}
