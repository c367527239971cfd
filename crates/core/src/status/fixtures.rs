//! Records for tests.

use super::record::{NotificationKind, Object, Record};
use crate::model::ObjectKey;

pub fn posted(config: &str, event: NotificationKind, object: Option<&str>) -> Record {
    Record {
        time: String::new(),
        event,
        namespace: "shop".into(),
        name: config.into(),
        text: "text".into(),
        reason: format!("{event:?}"),
        revision: None,
        object: object.map(|name| Object::new("v1", &ObjectKey::new("v1", "ConfigMap", "shop", name))),
        drift: Vec::new(),
        drift_omitted: None,
        count: None,
    }
}
