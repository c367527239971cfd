//! Compares a cluster with its own records of what was intended: Helm's releases, and kubectl's last-applied annotations.
//!
//! This module only gathers, with one paged list for each kind. The verdicts are those of a [preview](crate::preview).

mod compare;
mod gaps;
mod group;
mod kinds;
mod last_applied;
mod lister;
mod live;
mod namespace;
mod observable;
mod releases;
mod run;
#[cfg(test)]
mod tests;

pub use compare::{ComparedGroup, EditTimes, read_edit_times};
pub use gaps::Gaps;
pub use group::{GroupOrigin, ManifestGroup};
pub use namespace::check_namespace;
pub use run::{ComparedAudit, gather};
