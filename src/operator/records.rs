//! Writes a record to the log.

use desiredconfig_core::status::{NotificationKind, Record};
use serde_json::json;
use tracing::Level;

use crate::telemetry::logs;

pub fn log(record: &Record) {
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
