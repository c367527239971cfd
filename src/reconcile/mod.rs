//! One pass over one config: observe, plan, execute, report.
//!
//! The code here decides nothing. It gathers what the [`plan`](crate::plan) needs, does what that says, and remembers
//! between passes what need not be asked again. All that it reads and writes goes through the traits in [`world`]. The
//! operator implements them with its cache and real writes, `diff` with direct reads and dry runs, and the simulation
//! with a model of the server, so all three run the same code.

mod act;
mod backoff;
mod converge;
mod execute;
mod explain;
mod helm;
mod memory;
mod object;
mod pass;
mod removal;
#[cfg(test)]
mod simulation;
mod survey;
pub mod world;

pub use backoff::{BLIND_POLL, Backoff};
pub use converge::converge;
pub use execute::Executor;
pub use explain::explain;
pub use memory::{Memory, Notes};
pub use object::{Job, sync};
pub use pass::reconcile;
pub use survey::{Pass, WIDTH, survey};
