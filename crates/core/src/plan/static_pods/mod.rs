//! `staticPods`: patches to pods that are files on their nodes.
//!
//! The operator and the agents share one ConfigMap, the [`Board`]. It holds at most one [`Order`], and is only ever
//! written on the version that was read. That is what keeps changes to one node at a time, across configs and restarts.
//!
//! For the operator, [`sites`] says which pod on which node a config is about, and [`decide`] what to report and which
//! order comes next. For the agent, [`duty()`] says what the board asks of it, [`begin`] what to make of a file, and
//! [`Trial::next`] whether that stays.

mod assess;
mod board;
mod duty;
mod edit;
mod entries;
mod file;
mod ledger;
mod meaning;
mod mirror;
mod obstacles;
mod rollout;
mod scene;
mod site;
#[cfg(test)]
mod tests;
mod trial;
mod validity;

pub use board::{Board, Order, Place, Report, Step};
pub use duty::{Duty, duty};
pub use edit::Holding;
pub use entries::{faults, namespace};
pub use file::File;
pub use mirror::{is_mirror, is_up};
pub use rollout::{Decision, decide};
pub use scene::{Authority, Recall, Scene, orphans, refusal, unchecked};
pub use site::{Selected, selectors, sites, unmatched};
pub use trial::{Beginning, Move, Phase, Sight, Trial, begin};
