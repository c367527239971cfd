//! Narrated tours on throwaway control planes. Each claim that they print is checked first.

mod fleet;
mod narration;
mod tour;
mod ui;

use std::path::PathBuf;

use anyhow::Result;

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value = "tour")]
    demo: Demo,
    /// Stay up afterwards, until Ctrl-C, and print a kubeconfig
    #[arg(long)]
    keep: bool,
    /// Run this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Demo {
    /// One config: a correction, a rollout, a rollback and an approval
    Tour,
    /// One set on three clusters: a rollout in stages, which stops a bad image at the first
    Fleet,
    /// The web view, with a config in each state, until Ctrl-C
    Ui,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = match &args.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => cargo::build_operator("dev")?,
    };
    crate::tool::fetch_control_plane()?;
    match args.demo {
        Demo::Tour => tour::run(&binary, args.keep),
        Demo::Fleet => fleet::run(&binary, args.keep),
        Demo::Ui => ui::run(&binary),
    }
}
