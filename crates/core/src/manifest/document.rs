//! What reading yields.

use serde_json::Value;

use crate::api::Json;

/// One manifest, and where it came from.
pub struct Document {
    /// For messages, such as `base/web.yaml:12` or `spec.resources[3]`.
    pub origin: String,
    pub value: Value,
    /// It was loaded from a Secret, so none of its values may be shown.
    pub from_secret: bool,
}

/// A document as JSON text. Parsed, it takes twenty times the memory, so a source is held like this.
#[derive(Clone)]
pub struct Compact {
    pub origin: String,
    pub json: Json,
    pub from_secret: bool,
}

impl From<Document> for Compact {
    fn from(Document { origin, value, from_secret }: Document) -> Self {
        Self { origin, json: Json::from(&value), from_secret }
    }
}

impl From<Compact> for Document {
    fn from(Compact { origin, json, from_secret }: Compact) -> Self {
        // It was read within the limit on depth, so it parses.
        Self { origin, value: json.parse().unwrap_or_default(), from_secret }
    }
}
