//! Which revision a config enforces, which it keeps, and when it goes back to one.

mod changes;
mod choice;
mod history;
mod outcome;
#[cfg(test)]
mod tests;

pub use changes::changes;
pub use choice::{Choice, ChoiceInput, Enforced, PinReason, SnapshotAnswers, Step, choose};
pub use history::{History, Request};
pub use outcome::{Next, conclude};
