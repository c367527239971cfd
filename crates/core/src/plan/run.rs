//! Names one run of a revision's hooks.

use std::fmt;

use crate::api::{HookEvent, Revision, Status};

/// One event of one revision.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Run {
    pub revision: u32,
    pub event: HookEvent,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.revision, self.event)
    }
}

impl Run {
    /// The first of the revision's events that has yet to finish.
    pub fn next_of(revision: &Revision) -> Option<Self> {
        Some(Self { revision: revision.revision, event: *revision.hooks.first()? })
    }

    /// A rollback runs none.
    pub fn due_in(status: &Status) -> Option<Self> {
        status.history.first().filter(|_| status.rollback.is_none()).and_then(Self::next_of)
    }
}
