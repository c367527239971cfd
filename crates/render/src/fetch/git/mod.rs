//! Git repositories.

mod command;
mod commit;
mod errors;
mod folder;
mod last_commits;
mod modules;
mod objects;
mod refs;
mod repository;
mod signature;
mod worktree;

pub use last_commits::LastCommits;
pub use modules::checkout;
pub use refs::resolve;
pub use signature::verify;
