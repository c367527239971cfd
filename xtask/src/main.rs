//! Development commands, run as `cargo xtask COMMAND`.

mod bench;
mod cargo;
mod demo;
mod e2e;
mod generate;
mod install;
mod record;
mod soak;
mod test;
mod tool;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development commands")]
enum Task {
    /// Show the operator at work on a throwaway control plane
    Demo(demo::Args),
    /// Run every test, on real control planes
    Test(test::Args),
    /// Measure the operator against its performance targets
    Bench(bench::Args),
    /// Play users and inject faults on two clusters, and check all that is stored
    Soak(soak::Args),
    /// Write the generated files
    Generate(generate::Args),
    /// Record what a release stores, for the upgrade tests
    Record(record::Args),
    /// Run a pinned program, fetching it first if need be
    Tool(tool::Args),
    /// Build the image and run it from the chart on a real node (needs root)
    E2e(e2e::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo(args) => demo::run(&args),
        Task::Tool(args) => tool::run(&args),
        Task::Test(args) => test::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Soak(args) => soak::run(&args),
        Task::Generate(args) => generate::run(&args),
        Task::Record(args) => record::run(&args),
        Task::E2e(args) => e2e::run(&args),
    }
}
