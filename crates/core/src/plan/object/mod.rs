//! What to do about one object that a config lists.
//!
//! [`decide`] takes an [`ObjectInput`] and the [`ServerAnswers`] so far, and returns an [`ObjectAction`]. After a dry
//! run or a refused write, the caller calls it again with one more answer. After a write that succeeded, [`conclude`]
//! returns the object's outcome.

mod absent;
mod address_conflict;
mod allowances;
mod check;
mod conclude;
mod decide;
mod decision;
mod difference;
mod hook;
mod input;
mod patched;
mod resource;
mod rolling;
#[cfg(test)]
mod tests;
mod unserved;

pub use conclude::{conclude, is_tidying};
pub use decide::decide;
pub use decision::{DriftCheck, ObjectAction, ObjectDecision, ServerAnswers};
pub use input::{CachedFacts, ObjectInput, Sequencing};
pub use patched::other_patchers;
pub use rolling::unrolled_change;
pub use unserved::unserved_kind_finding;
