//! Why a text cannot be read, and where.

use super::budget::Limit;

/// Why a file cannot be read. It gives the file's name, a line and a cause, and never any of the text.
#[derive(Debug, thiserror::Error)]
#[error("{name}:{line}: {cause}")]
pub struct ReadError {
    name: String,
    line: usize,
    cause: Cause,
}

impl ReadError {
    /// Returns the cause without the place, for a text that the user has never seen.
    pub fn cause(&self) -> String {
        self.cause.to_string()
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("not valid {0} text; save the file as UTF-8")]
    Encoding(&'static str),
    #[error("a control character, which YAML does not allow; is this a binary file, or UTF-16 without a BOM?")]
    ControlCharacter,
    #[error("text follows the --- that separates documents; begin it on a new line")]
    TextAfterSeparator,
    #[error("the document has a second kind or name; is a --- missing between two manifests?")]
    MissingSeparator,
    #[error("invalid YAML: {0}")]
    Yaml(String),
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("this document is {0}, but a manifest is a mapping with apiVersion, kind and metadata")]
    NotAMapping(&'static str),
    #[error("a key must be a string, a number or a boolean; is this an unrendered {{{{ template }}}}?")]
    InvalidKey,
    #[error("the value of a merge key (<<) must be a mapping or a list of mappings")]
    InvalidMerge,
    #[error("an alias refers to the node that contains it")]
    AliasCycle,
    #[error("the value is not of the type that its !! tag gives")]
    TagMismatch,
    #[error("infinity and NaN cannot be sent to Kubernetes; quote the value if it is a string")]
    NotFinite,
    #[error(transparent)]
    Limit(#[from] Limit),
}

/// An error in a text whose name is not known yet.
#[derive(Debug)]
pub(super) struct LineError {
    pub line: usize,
    pub cause: Cause,
}

impl LineError {
    pub fn in_file(self, name: &str) -> ReadError {
        ReadError { name: name.to_owned(), line: self.line, cause: self.cause }
    }
}

pub(super) fn count_line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
