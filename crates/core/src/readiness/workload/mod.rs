//! Verdicts for workloads. Ready needs a current generation and complete counters; then the pods may veto it.
//!
//! Counters alone are not enough: they leave out pods that are shutting down, and after a surge rollout is rolled
//! back they are complete while the withdrawn version runs on every node.

mod daemon_set;
mod fleet;
mod replicated;
mod revision;

pub(super) use daemon_set::{Tolerance, daemon_set};
pub(super) use replicated::{deployment, replica_set, stateful_set};
pub use revision::{current_revision, needs_pods, needs_revision, revision_key};
