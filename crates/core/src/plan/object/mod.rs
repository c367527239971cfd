//! What to do about one object that a config lists.
//!
//! [`decide`] takes a [`ObjectInput`] and the server's [`Answers`] so far, and gives an [`Action`]. After a dry run or a
//! refused write it is called again with one more answer. After a write that went through, [`conclude`] says where
//! that leaves the object.

mod absent;
mod allowances;
mod check;
mod conclude;
mod decide;
mod decision;
mod hook;
mod input;
mod patched;
mod resource;
mod rolling;
mod room;
#[cfg(test)]
mod tests;
mod unserved;

pub use conclude::{conclude, is_tidying};
pub use decide::decide;
pub use decision::{Action, Answers, Checked, Decision};
pub use input::{CachedFacts, ObjectInput, Turn};
pub use patched::other_patchers;
pub use rolling::unmet_change;
pub use unserved::unserved;
