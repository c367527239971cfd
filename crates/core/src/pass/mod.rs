//! One *pass* over one config: observe, plan, execute, report. Begin with [`reconcile`].
//!
//! The code here gathers what the [`plan`](crate::plan) needs, does what that says, and remembers between passes what
//! need not be asked again. All that it reads and writes goes through the [`ports`]. The operator implements those with
//! its cache and real writes, `diff` with direct reads and dry runs, and the simulation with a model of the server, so all
//! three run the same code.

mod access;
mod approval;
mod approved;
mod backoff;
mod batch;
mod children;
mod cluster;
mod context;
mod conversion;
mod deletion;
mod dependencies;
mod disposal;
mod enforce;
mod helm;
mod hooks;
mod last_packed;
mod listing;
pub mod load;
mod memory;
mod namespace;
mod object;
pub mod ports;
mod prune;
mod reconcile;
mod removal;
mod report;
mod resolve;
mod restore;
mod revision;
mod rollout;
mod set_memory;
#[cfg(test)]
mod simulation;
mod snapshots;
mod static_pods;
mod stuck_pods;
mod undo_secret;
mod waits;
mod waves;
mod write_ahead;

pub use backoff::UNWATCHED_POLL;
pub use batch::OBJECT_CONCURRENCY;
pub use memory::{Memory, ObjectCache};
pub use object::{ObjectJob, sync_object};
pub use reconcile::{PassResult, reconcile};
pub use report::{Report, StatusMetrics};
