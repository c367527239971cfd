//! A manifest with its origin, parsed or as text.

use serde_json::Value;

use crate::api::Json;

/// One manifest, and where it came from.
pub struct Document {
    /// The place to name in messages, such as `base/web.yaml:12` or `spec.resources[3]`.
    pub origin: String,
    pub value: Value,
    /// Whether it was loaded from a Secret, so that none of its values may be shown.
    pub from_secret: bool,
}

/// A [`Document`] as JSON text. A source is held in this form, because parsed it takes twenty times the memory.
#[derive(Clone)]
pub struct CompactDocument {
    pub origin: String,
    pub json: Json,
    pub from_secret: bool,
}

impl From<Document> for CompactDocument {
    fn from(Document { origin, value, from_secret }: Document) -> Self {
        Self { origin, json: Json::from(&value), from_secret }
    }
}

impl From<CompactDocument> for Document {
    fn from(CompactDocument { origin, json, from_secret }: CompactDocument) -> Self {
        // The text was printed from a value within the limit on depth, so it parses. If it did not, the null that
        // stands in for it would be refused as a manifest, and not skipped.
        Self { origin, value: json.parse().unwrap_or_default(), from_secret }
    }
}
