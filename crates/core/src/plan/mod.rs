//! Every decision, as a function of what was observed. No I/O; time is an argument.
//!
//! For a whole config: [`revision`] says which manifests it enforces, [`inventory`] which objects it lists and which
//! it has dropped, [`waves`] and [`hooks`] in which order they are written, [`prune`] whether the dropped ones may go,
//! and [`deletion`] what its own deletion takes along.
//! [`static_pods`] says which node's file changes next, and what its agent does.
//! For one object: [`ownership`] says whose it is, [`object`] what to do with a listed one, and [`disposal`] with a
//! dropped one. Where a decision needs the server's word, it is a question, and is made again with the answer.

pub mod addresses;
pub mod claims;
pub mod deletion;
pub mod dependencies;
pub mod dependency_graph;
mod desired;
mod desired_object;
pub mod disposal;
#[cfg(test)]
pub mod fixtures;
pub mod hooks;
mod identity;
pub mod inventory;
pub mod moves;
pub mod object;
mod options;
pub mod ownership;
pub mod pacing;
mod patch;
pub mod pods;
pub mod prune;
pub mod quota;
pub mod restart;
pub mod revision;
pub mod rights;
mod run;
mod settings;
pub mod source_state;
mod stage;
pub mod static_pods;
mod wait;
pub mod waves;
mod write;

pub use desired::{AppliedDigests, Desired};
pub use desired_object::{DesiredObject, Intent, finish_manifest};
pub use identity::Identity;
pub use options::{ReconcileOptions, acting_mode, pause_left};
pub use run::Run;
pub use wait::WaitTarget;
pub use write::{Write, WriteResult, format_warnings, may_resend_apply, may_resend_delete};
