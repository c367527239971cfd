//! `patches`: setting a few fields or flags of an object that something else owns, and putting them back.

mod apply;
mod flags;
mod rewritten;
mod undo;
pub mod undo_secret;

pub use apply::{PatchOptions, Patched, apply_patches};
pub use undo::Undo;
