//! Git repositories.

mod command;
mod refs;
mod trouble;
mod worktree;

pub use refs::look;
pub use worktree::checkout;
