//! Git repositories.

mod command;
mod errors;
mod refs;
mod worktree;

pub use refs::resolve;
pub use worktree::checkout;
