//! `staticPods`: patches to pods that are files on their nodes.
//!
//! The operator and the agents share one ConfigMap, the [`Board`]. It holds at most one [`Order`], and every write to
//! it names the version that was read. That keeps changes to one node at a time, across configs and restarts.
//!
//! For the operator, `targets` lists the pods and nodes that a config patches, and [`decide`] says what to report and
//! which order comes next. For the agent, [`next_agent_action`] says what the board asks of it, [`plan_order`] how to
//! change a file, and [`Trial::next_action`] whether that change stays.

mod agent_action;
mod assess;
mod blockers;
mod board;
mod bookkeeping;
mod cache;
mod edit;
mod entries;
mod file;
mod input;
mod mirror;
mod normalize;
mod order_plan;
mod orders;
mod read_only;
mod rollout;
mod target;
#[cfg(test)]
mod tests;
mod trial;
mod validity;

pub use agent_action::{AgentAction, AgentStatus, next_agent_action};
pub use board::{AgentReport, Board, Order, OrderStep, StaticPodKey};
pub use cache::Recall;
pub use edit::AppliedEdit;
pub use entries::{faults, namespace};
pub use file::PodFile;
pub use input::{Authority, Scene, orphans, unchecked};
pub use mirror::{is_mirror, is_ready};
pub use order_plan::{OrderInput, OrderPlan, plan_order};
pub use read_only::refusal;
pub use rollout::{Decision, decide};
pub use target::{Selected, selectors, sites, unmatched};
pub use trial::{Trial, TrialAction, TrialObservation, TrialPhase};
