//! Sends what a pass has reported: its metrics, its Events, and its notifications for the log and the chat.

use desiredconfig_core::{
    model::Config,
    pass::{Report, StatusMetrics},
    status::{Notification, NotificationKind},
};
use serde_json::json;
use tracing::Level;

use super::shared::Shared;
use crate::telemetry::{
    logs,
    metrics::{ConfigMetrics, PassFacts},
};

pub fn send(report: Report, shared: &Shared, config: &Config, series: &mut ConfigMetrics) {
    series.count_corrections(report.corrections);
    series.count_detected_drift(report.drift_detected);
    match &report.metrics {
        Some(StatusMetrics::Status { status, is_paused }) => {
            let facts = PassFacts { is_suspended: *is_paused, waits_for_children: report.waits_for_children };
            series.set_from_status(status, facts);
        }
        Some(StatusMetrics::Unreadable) => series.set_unreadable(),
        None => {}
    }
    for event in &report.events {
        shared.events.emit(&config.id().namespace, &config.owner, event);
    }
    for event in &report.operator_events {
        shared.events.emit(&shared.settings.own_namespace, &config.owner, event);
    }
    for notification in report.records {
        log(&notification);
        if let Some(notifier) = &shared.settings.notifier {
            notifier.send(notification);
        }
    }
}

fn log(notification: &Notification) {
    let Notification { event, namespace, name, text, reason, revision, .. } = notification;
    let level = if *event == NotificationKind::Ready { Level::INFO } else { Level::WARN };
    if logs::is_json() {
        return logs::log_nested_json(level, text, json!(notification));
    }
    let (namespace, name) = (&**namespace, &**name);
    let object = notification.object.as_ref().map(|object| object.describe());
    let drift = (!notification.drift.is_empty()).then(|| json!(notification.drift).to_string());
    // The level of tracing's macros must be a constant.
    match level {
        Level::INFO => tracing::info!(?event, namespace, name, reason, revision, "{text}"),
        _ => tracing::warn!(?event, namespace, name, reason, revision, object, drift, "{text}"),
    }
}
