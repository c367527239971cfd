//! Decides whether a live object is ready, as a pure function of the object, its pods and the user's rule.
//!
//! Start at [`dispatch`]. The user's rule comes first, and then the code for the object's kind. A custom resource with
//! neither is looked up in the [`catalogue`], and as a last resort read by the [`conventions`] that controllers follow.
//!
//! No verdict is remembered. Each is computed afresh, so a failed object is ready as soon as it recovers.

mod builtin;
mod catalogue;
mod cel;
mod condition;
mod conventions;
mod dispatch;
mod edit;
mod expected_status;
mod gateway;
mod inputs;
mod json_view;
mod kstatus;
mod object;
mod olm;
mod pod_json;
mod pod_reason;
mod pods;
mod rule;
#[cfg(test)]
mod tests;
mod timing;
mod verdict;
mod workload;
mod workload_id;

pub use cel::{Budget, Formula, Variable};
pub use dispatch::evaluate;
pub use edit::EditTracker;
pub use expected_status::ExpectedStatus;
pub use inputs::{SettingsChange, VerdictInputs};
pub use pods::{PodFacts, WorkloadPod};
pub use rule::CompiledRule;
pub use timing::Timing;
pub use verdict::Verdict;
pub use workload::{
    NodeRollout, NodeStage, current_revision_hash, needs_pods, needs_revision_hash, node_rollouts, pod_selector,
    revision_cache_key,
};
pub use workload_id::WorkloadId;
