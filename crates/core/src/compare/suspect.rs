//! What the walk finds.

use super::{path::Path, values::Change};

/// How sure the local comparison is that a suspect is drift. The variants are in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Confidence {
    /// It is probably a default, or an empty value that the server dropped.
    Unlikely,
    Likely,
    /// It is not worth a dry run before a write.
    Certain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// A declared value is missing or differs.
    Declared,
    /// The live object has a value that should be removed.
    Undeclared,
    /// A list whose order has a meaning is in another order.
    Order,
}

/// A place that differs, unless the server says otherwise.
#[derive(Debug)]
pub(super) struct Suspect {
    pub path: Path,
    pub cause: Cause,
    pub confidence: Confidence,
    /// The field manager, other than a config, that last wrote here.
    pub manager: Option<String>,
    /// The differences at or below `path`, as far as the local comparison can tell.
    pub changes: Vec<Change>,
}
