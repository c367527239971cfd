//! Whether text about an object may be shown. `redaction.rs` decides about single values.

use serde_json::Value;

use super::{
    embedded,
    path::{Path, value_text},
    secret_fields::SecretFields,
};
use crate::api::names;

/// Whether any of an object's values is secret. Text that may quote the object, such as a server's error, is then withheld.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Public,
    /// The object is a Secret, has one inside, or has a field that came from one.
    Secret,
}

impl Secrecy {
    /// What is shown in place of a secret value.
    pub const MASK: &str = "(hidden)";

    /// Returns the secrecy of a manifest or a live object that has these secret fields.
    pub fn of(object: &Value, fields: &SecretFields) -> Self {
        if fields.is_nothing() && !embedded::shows_secret(object) { Self::Public } else { Self::Secret }
    }

    /// Returns the secrecy of a live object's status. The status of a DesiredConfig never quotes the Secrets inside it.
    pub fn of_status(live: &Value, fields: &SecretFields) -> Self {
        let is_config = live["apiVersion"] == names::API_VERSION && live["kind"] == names::KIND;
        if is_config && fields.is_nothing() { Self::Public } else { Self::of(live, fields) }
    }

    /// Returns the stricter of the two.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Secret { self } else { other }
    }

    /// Returns the value as it may be shown, if it may be any of the object's values.
    pub fn format_value(self, value: &Value) -> String {
        match self {
            Self::Public => value_text(value).into_owned(),
            Self::Secret => Self::MASK.to_owned(),
        }
    }

    /// Returns the path as it may be shown. List keys and set members are values too, so a secret path has only names.
    pub fn format_path(self, path: &Path) -> String {
        match self {
            Self::Public => path.to_string(),
            Self::Secret => path.without_values().to_string(),
        }
    }
}
