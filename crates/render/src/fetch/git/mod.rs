//! Git repositories.

mod command;
mod commit;
mod errors;
mod folder;
mod modules;
mod objects;
mod refs;
mod repository;
mod signature;
mod worktree;

pub use modules::{LastCommits, checkout};
pub use refs::resolve;
pub use signature::verify;
