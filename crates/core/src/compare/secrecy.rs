//! Masks secret values, and the paths that contain them.

use serde_json::Value;

use super::path::{Path, value_text};

/// Whether an object's values may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Public,
    /// The object is a Secret, or its manifest was loaded from one.
    Secret,
}

impl Secrecy {
    /// What is shown in place of a secret value.
    pub const MASK: &str = "(hidden)";

    /// Returns the value as it may be shown.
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
