//! Files that are derived from the source and committed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a file is stale
    #[arg(long)]
    check: bool,
}

/// Each generated file's path, from the project's root, and its content.
fn files() -> Result<Vec<(PathBuf, String)>> {
    let crd = cargo::output(Command::new(cargo::build_operator("dev")?).arg("crd"))?;
    let mut files = crate::install::files(&crd)?;
    files.push(("crds/desiredconfigs.yaml".into(), crd));
    Ok(files)
}

pub fn run(args: &Args) -> Result<()> {
    let mut stale = Vec::new();
    for (name, content) in files()? {
        let path = testbed::project_root().join(&name);
        if fs::read_to_string(&path).is_ok_and(|present| present == content) {
            continue;
        }
        if args.check {
            stale.push(name.display().to_string());
            continue;
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        println!("wrote {}", name.display());
    }
    ensure!(stale.is_empty(), "stale: {}; run `cargo xtask generate`", stale.join(", "));
    Ok(())
}
