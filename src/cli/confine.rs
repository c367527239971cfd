//! `desiredconfig confine`, which only the renderer runs.

use std::{io::Write, process::ExitCode};

pub use desiredconfig_render::confine::Confinement as Args;
use desiredconfig_render::confine::EXIT_NOT_STARTED;

/// Returns only if the process could not be confined or the program could not be started.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Err(error) = args.exec();
    writeln!(std::io::stderr(), "{error:#}")?;
    Ok(ExitCode::from(EXIT_NOT_STARTED))
}
