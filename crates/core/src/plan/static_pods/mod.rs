//! `staticPods`: patches to pods that are files on their nodes.
//!
//! The operator and the agents share one ConfigMap, the [`Board`]. It holds at most one [`Order`], and every write to
//! it names the version that was read. That keeps changes to one node at a time, across configs and restarts.
//!
//! For the operator, `targets` lists the pods and nodes that a config patches, and [`decide`] says what to report and
//! which order comes next. For the agent, [`next_agent_action`] says what the board asks of it, [`plan_order`] how to
//! change a file, and [`Trial::next_action`] whether that change stays. [`plan_repair`] is the one change that an
//! agent makes without an order.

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
mod repair;
mod rollout;
mod target;
#[cfg(test)]
mod tests;
mod trial;
mod validity;

pub use agent_action::{AgentAction, AgentStatus, next_agent_action};
pub use board::{AgentReport, Board, Order, OrderStep, StaticPodKey};
pub use cache::RolloutCache;
pub use edit::AppliedEdit;
pub use entries::{namespace, validation_errors};
pub use file::PodFile;
pub use input::{ActingAs, RolloutInput, orphans_changes, unchecked_outcomes};
pub use mirror::{is_mirror, is_ready};
pub use order_plan::{OrderInput, OrderPlan, plan_order};
pub use read_only::service_account_error;
pub use repair::{PodState, Repair, RepairInput, enforced_files, plan_repair, start_time};
pub use rollout::{RolloutDecision, decide};
pub use target::{NodesBySelector, node_selectors, targets, unmatched_entries};
pub use trial::{Trial, TrialAction, TrialObservation, TrialPhase};
