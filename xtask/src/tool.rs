//! Runs one of the pinned programs.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Error, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The program, such as kubectl, helm or shellcheck, and its arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    let (program, arguments) = args.command.split_first().context("name a program")?;
    let path = testbed::try_tool(&program.to_string_lossy()).map_err(Error::msg)?;
    Err(Command::new(&path).args(arguments).exec()).with_context(|| format!("cannot start {}", path.display()))
}

/// Fetches the control plane ahead of its use, so that no download eats into a time limit.
pub fn fetch_control_plane() -> Result<()> {
    for program in ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"] {
        testbed::try_tool(program).map_err(Error::msg)?;
    }
    Ok(())
}
