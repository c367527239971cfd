//! Names one run of a revision's hooks.

use std::fmt;

use crate::api::{HookEvent, Revision, Status};

/// One hook event of one revision, such as the pre-upgrade hooks of revision 3.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Run {
    pub revision: u32,
    pub event: HookEvent,
    /// The revision's id. Numbers start again after a rename or a lost status, while a hook keeps its annotation. A
    /// revision that release 0.2.0 began has no id.
    pub revision_id: Option<u64>,
}

/// This is the form that is stored in a hook's annotation and in its inventory entry.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.revision, self.event)?;
        match self.revision_id {
            Some(id) => write!(f, "/{id:016x}"),
            None => Ok(()),
        }
    }
}

impl Run {
    /// Returns the first of the revision's events that has yet to finish.
    pub fn next_of(revision: &Revision) -> Option<Self> {
        let revision_id = revision.id.as_deref().and_then(|id| u64::from_str_radix(id, 16).ok());
        Some(Self { revision: revision.revision, event: *revision.hooks.first()?, revision_id })
    }

    /// Returns the run that the status has as due. A rollback runs no hooks.
    pub fn due_in(status: &Status) -> Option<Self> {
        match status.rollback {
            Some(_) => None,
            None => Self::next_of(status.history.first()?),
        }
    }
}
