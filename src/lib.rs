//! The `desiredconfig` operator and command line. The supported interface is the binary; see the README.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod cli;
mod leader;
mod manifest;
mod readiness;

pub use cli::main;
