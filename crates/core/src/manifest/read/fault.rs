//! Why a text cannot be read, and where.

use super::budget::Limit;

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("not valid {0} text; save the file as UTF-8")]
    Encoding(&'static str),
    #[error("a control character, which YAML does not allow; is this a binary file, or UTF-16 without a BOM?")]
    ControlCharacter,
    #[error("text follows the --- that separates documents; begin it on a new line")]
    Separator,
    #[error("the document has a second kind or name; is a --- missing between two manifests?")]
    Unseparated,
    #[error("invalid YAML: {0}")]
    Yaml(String),
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("this document is {0}, but a manifest is a mapping with apiVersion, kind and metadata")]
    NotAMapping(&'static str),
    #[error("a key must be a string, a number or a boolean; is this an unrendered {{{{ template }}}}?")]
    Key,
    #[error("the value of a merge key (<<) must be a mapping or a list of mappings")]
    Merge,
    #[error("an alias refers to the node that contains it")]
    AliasCycle,
    #[error("the value is not of the type that its !! tag gives")]
    Tag,
    #[error("infinity and NaN cannot be sent to Kubernetes; quote the value if it is a string")]
    NotFinite,
    #[error(transparent)]
    Limit(#[from] Limit),
}

/// A cause, and its line.
pub(super) type Fault = (usize, Cause);

pub(super) fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
