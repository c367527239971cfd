//! The `desiredconfig` operator and command line. The supported interface is the binary; see the README.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agent;
mod api;
mod audit;
mod cli;
mod cluster;
mod controller;
mod diff;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
mod leader;
mod manifest;
mod model;
mod plan;
mod preview;
mod readiness;
mod reconcile;
mod render;
mod report;
mod source;
mod telemetry;

pub use cli::main;
