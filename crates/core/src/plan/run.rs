//! Names one run of a revision's hooks.

use std::fmt;

use crate::{
    api::{HookEvent, Revision, Status},
    model::{Owner, hash::digest},
};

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
        Some(Self::of(revision, *revision.hooks.first()?))
    }

    pub fn of(revision: &Revision, event: HookEvent) -> Self {
        let revision_id = revision.id.as_deref().and_then(|id| u64::from_str_radix(id, 16).ok());
        Self { revision: revision.revision, event, revision_id }
    }

    /// Returns a run of a config's deletion, which belongs to no revision. The config's UID tells it from any other.
    pub fn of_deletion(config: &Owner, event: HookEvent) -> Self {
        Self { revision: 0, event, revision_id: u64::from_str_radix(&digest(&[&config.uid]), 16).ok() }
    }

    /// Returns whether the stored form of a run is one of this event.
    pub fn is_stored_run_of(stored: &str, event: HookEvent) -> bool {
        stored.split('/').nth(1) == Some(&event.to_string())
    }

    /// Returns the run that the status has as due. In a rollback it is one of the revision that is gone back to.
    pub fn due_in(status: &Status) -> Option<Self> {
        Self::next_of(match &status.rollback {
            Some(rollback) => status.history.iter().find(|revision| revision.revision == rollback.to)?,
            None => status.history.first()?,
        })
    }
}
