//! The operator's main job: apply, correct, report.

mod apply;
mod bad_input;
mod hook;
mod identity;
mod process;
mod prune;
mod records;
mod report;
mod rollout;
