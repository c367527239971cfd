//! Narrated tours on throwaway control planes. Each claim that they print is checked first.

mod fleet;
mod narration;
mod tour;

use anyhow::Result;

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value = "tour")]
    demo: Demo,
    /// Stay up afterwards, until Ctrl-C, and print a kubeconfig
    #[arg(long)]
    keep: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Demo {
    /// One config: a correction, a rollout, a rollback and an approval
    Tour,
    /// One set on three clusters: a rollout in stages, which stops a bad image at the first
    Fleet,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = cargo::build_operator("dev")?;
    crate::tool::fetch_control_plane()?;
    match args.demo {
        Demo::Tour => tour::run(&binary, args.keep),
        Demo::Fleet => fleet::run(&binary, args.keep),
    }
}
