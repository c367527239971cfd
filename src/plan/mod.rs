//! Every decision, as a function of what was observed. No I/O; time is an argument.
//!
//! For a whole config: [`revision`] says which manifests it enforces, [`inventory`] which objects it lists and which
//! it has dropped, [`waves`] and [`hooks`] in which order they are written, [`prune`] whether the dropped ones may go,
//! and [`deletion`] what its own deletion takes along.
//! For one object: [`ownership`] says whose it is, [`object`] what to do with a listed one, and [`disposal`] with a
//! dropped one. Where a decision needs the server's word, it is a question, and is made again with the answer.

pub mod addresses;
pub mod claims;
pub mod deletion;
mod desired;
pub mod disposal;
pub mod fetch;
#[cfg(test)]
pub mod fixtures;
pub mod hooks;
mod identity;
pub mod inventory;
mod item;
pub mod object;
pub mod ownership;
pub mod pacing;
mod patch;
pub mod pods;
pub mod prune;
pub mod restart;
pub mod revision;
pub mod rights;
mod run;
mod settings;
mod stage;
mod terms;
mod wait;
pub mod waves;
mod write;

pub use desired::{Desired, Marks};
pub use item::{Item, Task, finish_manifest};
pub use run::Run;
pub use terms::{Terms, acting_mode, pause_left};
pub use wait::Wait;
pub use write::{Reply, Write, may_resend_apply, may_resend_delete, show_warnings};
