//! The whole test suite.

use anyhow::Result;

use crate::{cargo, tool};

#[derive(clap::Args)]
pub struct Args {
    /// Name filters and options for the test harness, such as `rollout` or `--nocapture`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    harness: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    tool::fetch_control_plane()?;
    let mut test = testbed::cargo();
    test.args(["test", "--locked", "--workspace", "--no-fail-fast", "--"]).args(&args.harness);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        // Integration tests mostly wait, so one thread a core would leave the machine idle.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        test.env("RUST_TEST_THREADS", (cores * 3).min(16).to_string());
    }
    cargo::run(&mut test)
}
