//! Files that are derived from the source and committed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{items, text, yaml};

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
    files.push(("docs/catalogue.md".into(), catalogue()?));
    Ok(files)
}

const CATALOGUE: &str = "crates/core/src/readiness/catalogue/projects";
const CATALOGUE_HEAD: &str = "\
<!-- Written by `cargo xtask generate`. Do not edit. -->
# Readiness catalogue

These custom resources have a [readiness rule](readiness.md#the-catalogue) that comes with the operator. Each project's
name links to its rules. Any other kind is [read by the conventions](readiness.md#the-general-reading).

| Project | API groups | Kinds |
|---|---|---|
";

/// The page that lists what the readiness catalogue covers.
fn catalogue() -> Result<String> {
    let mut rows = Vec::new();
    for file in fs::read_dir(testbed::project_root().join(CATALOGUE))? {
        let file = file?;
        let project = yaml(&fs::read_to_string(file.path())?);
        let mut kinds = Vec::new();
        for rule in items(&project["rules"]) {
            let is_a_test = ["ready", "failed", "condition"].iter().any(|field| !rule[field].is_null());
            let named: Vec<_> = match (items(&rule["target"]["kinds"]), rule["target"]["group"].as_str()) {
                ([], Some(group)) => vec![format!("all in `{group}`")],
                ([], None) => vec![if kinds.is_empty() { "all" } else { "all others" }.to_owned()],
                (named, _) => named.iter().map(|kind| text(kind).to_owned()).collect(),
            };
            let new: Vec<_> = named.into_iter().filter(|kind| is_a_test && !kinds.contains(kind)).collect();
            kinds.extend(new);
        }
        let groups: Vec<_> = items(&project["groups"]).iter().map(|group| format!("`{}`", text(group))).collect();
        let link = format!("[{}](../{CATALOGUE}/{})", text(&project["project"]), file.file_name().display());
        rows.push(format!("| {link} | {} | {} |\n", groups.join(", "), kinds.join(", ")));
    }
    rows.sort_by_key(|row| row.to_lowercase());
    Ok(CATALOGUE_HEAD.to_owned() + &rows.concat())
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
