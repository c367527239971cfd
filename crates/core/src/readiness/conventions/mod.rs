//! Reads the status of a custom resource that no rule covers, by the conventions that controllers follow. The docs
//! call this the general reading.
//!
//! [`conditions`], [`fields`] and [`counters`] each look for one convention and return findings, which are reasons why
//! the object is not ready. [`status`] combines them: the worst finding becomes the verdict. A finding is Failed only
//! where the status itself says so. With no finding, [`no_verdict`] decides whether the status is finished.

mod condition_meaning;
mod conditions;
mod counters;
mod expected;
mod fields;
mod finding;
mod no_verdict;
mod status;
mod verdict;
mod vocabulary;
mod words;

pub(super) use status::{describes_earlier_generation, names_current_generation, progress_markers, worst_finding};
pub(super) use verdict::verdict;
