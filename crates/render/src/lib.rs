//! Fetches remotes and renders what they hold, with the makers' own programs. It knows nothing of configs or clusters.
//!
//! `fetch` turns a remote into a read-only tree in the cache, and `build` turns a path in a tree into manifests. Both
//! start programs only through `program`, which confines them.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod address;
mod build;
pub mod confine;
mod credential;
mod engine;
mod fetch;
mod limits;
mod order;
mod program;
mod range;
mod renderer;
mod repository;
mod running;
mod slots;
mod socket;
mod tree;
mod workshop;

pub use access::{allows, check_prefix};
pub use limits::Limits;
pub use order::*;
pub use renderer::Renderer;
pub use socket::Server;
