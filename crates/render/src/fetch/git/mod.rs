//! Git repositories.

mod command;
mod errors;
mod refs;
mod signature;
mod worktree;

pub use refs::resolve;
pub use signature::verify;
pub use worktree::checkout;
