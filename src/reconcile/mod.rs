//! One pass over one config: observe, plan, execute, report.
//!
//! The code here decides nothing. It gathers what the [`plan`](desiredconfig_core::plan) needs, does what that says, and remembers
//! between passes what need not be asked again. All that it reads and writes goes through the traits in [`world`]. The
//! operator implements them with its cache and real writes, `diff` with direct reads and dry runs, and the simulation
//! with a model of the server, so all three run the same code.

mod act;
mod apply;
mod backoff;
mod converge;
mod deletion;
mod execute;
mod explain;
mod group;
mod helm;
mod hooks;
mod memory;
pub mod nodes;
mod object;
mod pass;
mod prune;
mod removal;
mod report;
mod revision;
#[cfg(test)]
mod simulation;
mod static_pods;
mod survey;
pub mod world;

pub use backoff::{BLIND_POLL, Backoff};
pub use converge::converge;
pub use execute::Executor;
pub use explain::{explain, explain_copy};
pub use hooks::describe;
pub use memory::{Memory, Notes};
pub use object::{Job, sync};
pub use pass::reconcile;
pub use revision::choose;
pub use survey::{Pass, WIDTH, survey};
