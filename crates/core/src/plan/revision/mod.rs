//! Which revision a config enforces, which it keeps, and when it goes back to one.

pub mod access;
mod changes;
mod choice;
mod history;
mod lost_rollback;
mod outcome;
#[cfg(test)]
mod tests;

pub use changes::changes;
pub use choice::{
    Choice, ChoiceInput, Enforced, PinReason, SnapshotAnswers, SnapshotFacts, Step, UNTIL_RESUMED, choose,
};
pub use history::{History, Request};
pub use lost_rollback::rollback_state;
pub use outcome::{Next, Unreadable, conclude};
