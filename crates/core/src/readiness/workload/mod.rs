//! Verdicts for workloads. A workload is Ready when its status is of the current generation, its counters are
//! complete, and no pod of an old revision remains.
//!
//! The counters alone are not enough. They leave out terminating pods, and after a surge rollout is rolled back they
//! are complete while the withdrawn version still runs on every node.

mod daemon_set;
mod nodes;
mod pod_set;
mod replicated;
mod revision;
mod selector;

pub(super) use daemon_set::{MaxUnavailable, daemon_set_verdict};
pub use nodes::{NodeRollout, NodeStage, node_rollouts};
pub(super) use replicated::{deployment_verdict, replica_set_verdict, stateful_set_verdict};
pub use revision::{current_revision_hash, needs_pods, needs_revision_hash, revision_cache_key};
pub use selector::pod_selector;
