//! Everything that the operator decides, with no I/O.
//!
//! This crate depends on no async runtime and no HTTP client, and its `clippy.toml` forbids the standard library's
//! files, sockets, processes and clocks. It is internal: the supported interface is the `desiredconfig` binary.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![cfg_attr(test, allow(clippy::disallowed_methods, clippy::disallowed_types))]

pub mod api;
pub mod compare;
pub mod convert;
pub mod discovery;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
pub mod manifest;
pub mod model;
pub mod moving;
pub mod pass;
pub mod plan;
pub mod readiness;
pub mod set;
pub mod source;
pub mod status;
