//! The node agent, which edits the files of static pods.
//!
//! It takes its own node's order from the board, and does what [`plan::static_pods`](desiredconfig_core::plan::static_pods) says.
//! Whatever it is about to do to a file is in its state first, so it can be killed at any moment.

mod disk;
mod folder;
mod link;
mod orders;
mod state;
mod trials;
mod work;

pub use link::Link;
pub use work::{Agent, Settings};
