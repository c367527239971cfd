//! Every decision, as a function of what was observed. This module does no I/O, and time is an argument.
//!
//! For a whole config:
//! - [`revision`] chooses the manifests that it enforces, and [`windows`] says when a change may start.
//! - [`inventory`] says which objects it lists and which it has dropped.
//! - [`namespace`] says whether its target namespace is created.
//! - [`waves`] and [`hooks`] give the order in which they are written.
//! - [`prune`] says whether the dropped objects may be removed, and [`deletion`] what its own deletion removes.
//! - [`static_pods`] says which node's file changes next, and what that node's agent does.
//!
//! For one object:
//! - [`ownership`] says which config owns it.
//! - [`object`] says what to do with a listed object, and [`disposal`] with a dropped one.
//!
//! A decision that needs something from the server returns a question. The caller asks the server, and calls the same
//! function again with the answer.

pub mod addresses;
pub mod children;
pub mod claims;
pub mod cluster;
pub mod deletion;
pub mod dependencies;
pub mod dependency_graph;
mod desired;
mod desired_object;
pub mod disposal;
mod extras;
#[cfg(test)]
pub mod fixtures;
pub mod hooks;
mod identity;
pub mod inventory;
pub mod moves;
pub mod namespace;
pub mod object;
mod options;
pub mod ownership;
pub mod pacing;
pub(crate) mod patch;
pub mod pods;
pub mod prune;
pub mod quota;
mod rerun;
pub mod restart;
pub mod revision;
pub mod rights;
mod run;
mod settings;
pub mod sharing;
pub mod source_state;
mod stage;
pub mod static_pods;
pub mod stuck_pods;
mod wait;
pub mod waves;
pub mod windows;
mod write;

pub use desired::{AppliedDigests, Desired};
pub use desired_object::{DesiredObject, Intent, finish_manifest};
pub use extras::Extras;
pub use identity::Identity;
pub use options::{ReconcileOptions, acting_mode, pause_left};
pub use rerun::RerunRequest;
pub use run::Run;
pub use wait::WaitTarget;
pub use write::{Write, WriteResult, format_warnings, may_resend_apply, may_resend_delete};
