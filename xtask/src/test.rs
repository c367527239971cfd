//! The whole test suite.

use anyhow::Result;

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Name filters and options for the test harness, such as `rollout` or `--nocapture`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    harness: Vec<String>,
}

/// Fetched before the first test, so that no download eats into a test's time limit.
const CONTROL_PLANE: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];

pub fn run(args: &Args) -> Result<()> {
    for program in CONTROL_PLANE {
        testbed::try_tool(program).map_err(anyhow::Error::msg)?;
    }
    let mut test = testbed::cargo();
    test.args(["test", "--locked", "--workspace", "--no-fail-fast", "--"]).args(&args.harness);
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        // Integration tests mostly wait, so one thread a core would leave the machine idle.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        test.env("RUST_TEST_THREADS", (cores * 3).min(16).to_string());
    }
    cargo::run(&mut test)
}
