//! Builds the operator and runs commands.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Builds `desiredconfig` with the `dev` or the `release` profile, and returns its path.
pub fn build_operator(profile: &str) -> Result<PathBuf> {
    // `--workspace` selects the same features of every dependency as the tests do, so that both use one build.
    let packages: &[&str] = if profile == "dev" { &["--workspace"] } else { &[] };
    build("desiredconfig", profile, packages)
}

pub fn build_xtask(profile: &str) -> Result<PathBuf> {
    build("xtask", profile, &["--package=xtask"])
}

fn build(binary: &str, profile: &str, packages: &[&str]) -> Result<PathBuf> {
    let mut build = testbed::cargo();
    build.args(["build", "--locked", "--message-format=json-render-diagnostics", "--bin", binary]);
    output(build.args(["--profile", profile]).args(packages))?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo reported no executable")
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(status.success(), "`{}` failed: {status}", describe(command));
    Ok(())
}

/// Runs a command that must succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let done =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(done.status.success(), "`{}` failed: {}", describe(command), done.status);
    Ok(String::from_utf8(done.stdout)?)
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
