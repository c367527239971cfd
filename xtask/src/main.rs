//! Development commands, run as `cargo xtask COMMAND`.

mod cargo;
mod generate;
mod test;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development commands")]
enum Task {
    /// Run every test, on real control planes
    Test(test::Args),
    /// Write the generated files
    Generate(generate::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test(args) => test::run(&args),
        Task::Generate(args) => generate::run(&args),
    }
}
