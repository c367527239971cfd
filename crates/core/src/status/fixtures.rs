//! Notifications for tests.

use super::record::{DriftedObject, Notification, NotificationKind};
use crate::model::ObjectKey;

/// Builds a notification about a config in the namespace `shop`, and about its ConfigMap `object` if that is given.
pub fn notification(config: &str, kind: NotificationKind, object: Option<&str>) -> Notification {
    Notification {
        time: String::new(),
        event: kind,
        namespace: "shop".into(),
        name: config.into(),
        text: "text".into(),
        text_without_values: "text".into(),
        reason: format!("{kind:?}"),
        revision: None,
        sources: Vec::new(),
        object: object.map(|name| DriftedObject::new("v1", &ObjectKey::new("v1", "ConfigMap", "shop", name))),
        drift: Vec::new(),
        drift_omitted: None,
        count: None,
    }
}
