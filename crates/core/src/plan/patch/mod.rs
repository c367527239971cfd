//! `patches`: owning a few fields or flags of an object that something else owns, and giving them back.

mod flags;
mod overlay;
mod standing;
mod undo;

pub use overlay::{Patched, overlay};
pub use undo::Undo;
