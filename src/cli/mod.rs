//! The subcommands.

use std::process::ExitCode;

/// Runs the command line, and gives the exit code.
pub fn main() -> ExitCode {
    ExitCode::from(2)
}
