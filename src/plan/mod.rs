//! Decisions: what a config wants, in which order, who owns what, and what to report. No I/O; time is an argument.

pub mod budget;
pub mod claim;
pub mod desired;
pub mod events;
mod flags;
pub mod live;
pub mod order;
pub mod outcome;
pub mod pacing;
pub mod patch;
pub mod report;
pub mod undo;
