//! The node agent, which edits the files of static pods.
//!
//! It takes its own node's order from the board, and does what [`desiredconfig_core::plan::static_pods`] decides. It
//! stores each change in its state before it touches the file, so it can be killed at any moment.

mod atomic_write;
mod client;
mod folder;
mod main_loop;
mod orders;
mod repairs;
mod standby;
mod state;
mod trials;

pub use client::AgentClient;
pub use main_loop::{Agent, AgentOptions};
pub use standby::stand_by;
