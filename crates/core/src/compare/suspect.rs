//! What the walk finds.

use super::{path::Path, values::Change};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Confidence {
    /// Probably a default, or an empty value that the server dropped.
    Doubtful,
    Likely,
    /// Not worth a dry run before a write.
    Certain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Declared,
    Undeclared,
    Order,
}

/// A place that differs, unless the server says otherwise.
#[derive(Debug)]
pub(super) struct Suspect {
    pub path: Path,
    pub cause: Cause,
    pub confidence: Confidence,
    pub manager: Option<String>,
    /// The differences at or below `path`, as far as they can be told locally.
    pub changes: Vec<Change>,
}
