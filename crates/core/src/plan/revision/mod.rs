//! Which revision a config enforces, which it keeps, and when it goes back to one.

pub mod access;
mod approval;
mod changes;
mod choice;
pub mod effects;
mod history;
mod lost_rollback;
mod outcome;
#[cfg(test)]
mod tests;

pub use approval::{Review, deletion_awaiting_approval, is_pending, rules_digest, whole_change_digest};
pub use changes::changes;
pub use choice::{
    Choice, ChoiceInput, Enforced, PinReason, SnapshotAnswers, SnapshotFacts, Step, UNTIL_RESUMED, choose,
};
pub use history::{History, Request};
pub use lost_rollback::rollback_state;
pub use outcome::{Next, Observation, Unreadable, conclude};
