//! The `desiredconfig` operator and command line. The supported interface is the binary; see the README.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agent;
mod audit;
mod cli;
mod cluster;
mod leader;
mod moving;
mod operator;
mod preview;
mod push;
mod source;
mod telemetry;
mod view;
mod web;

pub use cli::main;
