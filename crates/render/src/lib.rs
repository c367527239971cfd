//! Fetches remotes and renders what they hold, with the real git, helm, kustomize and sops. It knows nothing of configs
//! or clusters.
//!
//! `fetch` turns a remote into a read-only tree in the cache, and `build` turns a path in a tree into manifests. Both
//! start programs only through `program`, which confines them.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod address;
mod build;
pub mod confine;
mod cores;
mod credential;
mod docker_config;
mod engine;
mod error;
mod fetch;
mod job;
mod limits;
mod process_group;
mod program;
mod protocol;
mod range;
mod renderer;
mod repository;
mod slots;
mod socket;
mod tree;
mod work_dir;

pub use access::{check_location, parse_prefix};
pub use error::RenderError;
pub use fetch::{WORKING_TREE, WorkingTree};
pub use limits::Limits;
pub use protocol::*;
pub use renderer::Renderer;
pub use socket::Server;
