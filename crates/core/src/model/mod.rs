//! The types that all other modules share: an object's key, its owner, its inventory record, and what a pass found.

mod applied_change;
pub mod chart;
mod config;
mod error;
mod finding;
pub mod hash;
pub mod inputs;
pub mod keep;
mod key;
pub mod live;
mod nulls;
mod owner;
pub mod provenance;
mod record;
mod set_marks;
pub mod size;
mod source_state;
mod target;

pub use applied_change::{AppliedChange, Cause, Verb};
pub use config::{Config, ORPHAN_RECORD, SpecVersion};
pub use error::{Blame, Error, Refusal, Severity, SnapshotError, Stall};
pub use finding::{Finding, Findings, Hold, Outcome, RolloutStatus, Waiting, earlier};
pub use key::{GroupKind, ObjectKey, describe, is_built_in_group, is_dns_label, is_dns_subdomain, split_api_version};
pub use nulls::LastApplied;
pub use owner::{ConfigId, Owner};
pub use record::Record;
pub use set_marks::{SetHold, SetMarks};
pub use source_state::{Fetch, Freshness, LastConfirmed, SourceState, SourceVerdict};
pub use target::{SERVER_ID_PREFIX, TargetCluster};
