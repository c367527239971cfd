//! Compares a cluster with what it says itself was intended: Helm's releases, and kubectl's last-applied annotations.
//!
//! This module only gathers, with one paged list for each kind. The verdicts are those of a [preview](crate::preview).

mod applied;
mod gaps;
mod group;
mod judge;
mod kinds;
mod reader;
mod releases;
mod run;
mod stock;

pub use gaps::Gaps;
pub use group::{Group, Origin};
pub use judge::{Judged, Times};
pub use run::gather;
