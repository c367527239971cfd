//! The operator's main job: apply, correct, report.

mod apply;
mod bad_input;
mod identity;
mod process;
mod prune;
mod report;
mod rollout;
