//! Sends what a pass has reported: its metrics, its Events, and its records for the log and the chat.

use desiredconfig_core::{
    model::Config,
    pass::{Report, StatusMetrics},
    status::{NotificationKind, Record},
};
use serde_json::json;
use tracing::Level;

use super::shared::Shared;
use crate::telemetry::{logs, metrics::ConfigSeries};

pub fn send(report: Report, shared: &Shared, config: &Config, series: &mut ConfigSeries) {
    series.count_corrections(report.corrections);
    series.count_detected(report.drift_detected);
    match &report.metrics {
        Some(StatusMetrics::Status { status, is_paused }) => series.show(status, *is_paused),
        Some(StatusMetrics::Unreadable) => series.show_unreadable(),
        None => {}
    }
    for event in &report.events {
        shared.events.publish(&config.id().namespace, &config.owner, event);
    }
    for event in &report.operator_events {
        shared.events.publish(&shared.settings.own_namespace, &config.owner, event);
    }
    for record in report.records {
        log(&record);
        if let Some(notifier) = &shared.settings.notifier {
            notifier.send(record);
        }
    }
}

fn log(record: &Record) {
    let Record { event, namespace, name, text, reason, revision, .. } = record;
    let level = if *event == NotificationKind::Ready { Level::INFO } else { Level::WARN };
    if logs::is_json() {
        return logs::nested(level, text, json!(record));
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
