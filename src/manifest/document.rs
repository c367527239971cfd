//! What reading yields.

use serde_json::Value;

/// One manifest, and where it came from.
pub struct Document {
    /// For messages, such as `base/web.yaml:12` or `spec.resources[3]`.
    pub origin: String,
    pub value: Value,
    /// It was loaded from a Secret, so none of its values may be shown.
    pub from_secret: bool,
}
