//! Files that are derived from the source and committed.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{items, text, yaml};

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a file is stale
    #[arg(long)]
    check: bool,
}

/// Returns each generated file's path, from the project's root, and its content.
fn files() -> Result<Vec<(PathBuf, String)>> {
    let crd = cargo::output(Command::new(cargo::build_operator("dev")?).arg("crd"))?;
    let mut files = crate::install::files(&crd)?;
    files.push(("crds/desiredconfigs.yaml".into(), crd));
    files.push(("docs/reference/catalogue.md".into(), catalogue()?));
    Ok(files)
}

const CATALOGUE: &str = "crates/core/src/readiness/catalogue/projects";
const CATALOGUE_HEAD: &str = "\
<!-- Written by `cargo xtask generate`. Do not edit. -->
# Readiness catalogue

These custom resources have a [readiness rule](custom-resources.md#the-catalogue) that comes with the operator. Each project's
name links to its rules. Any other kind is [read by the conventions](custom-resources.md#the-general-reading).

| Project | API groups | Kinds |
|---|---|---|
";

/// Returns the page that lists what the readiness catalogue covers.
fn catalogue() -> Result<String> {
    let mut rows = Vec::new();
    for file in fs::read_dir(testbed::project_root().join(CATALOGUE))? {
        let file = file?;
        let project = yaml(&fs::read_to_string(file.path())?);
        let kinds = covered_kinds(&project);
        let groups: Vec<_> = items(&project["groups"]).iter().map(|group| format!("`{}`", text(group))).collect();
        let link = format!("[{}](../../{CATALOGUE}/{})", text(&project["project"]), file.file_name().display());
        rows.push(format!("| {link} | {} | {} |\n", groups.join(", "), kinds.join(", ")));
    }
    rows.sort_by_key(|row| row.to_lowercase());
    Ok(CATALOGUE_HEAD.to_owned() + &rows.concat())
}

/// Returns the kinds whose readiness a project's rules decide, in the words of the catalogue's page.
fn covered_kinds(project: &Value) -> Vec<String> {
    let mut kinds = Vec::new();
    for rule in items(&project["rules"]) {
        let decides_readiness = ["ready", "failed", "condition"].iter().any(|field| !rule[field].is_null());
        if !decides_readiness {
            continue;
        }
        let targets: Vec<_> = match (items(&rule["target"]["kinds"]), rule["target"]["group"].as_str()) {
            ([], Some(group)) => vec![format!("all in `{group}`")],
            ([], None) => vec![if kinds.is_empty() { "all" } else { "all others" }.to_owned()],
            (named, _) => named.iter().map(|kind| text(kind).to_owned()).collect(),
        };
        for target in targets {
            if !kinds.contains(&target) {
                kinds.push(target);
            }
        }
    }
    kinds
}

pub fn run(args: &Args) -> Result<()> {
    let mut stale = Vec::new();
    for (name, content) in files()? {
        let path = testbed::project_root().join(&name);
        match fs::read(&path) {
            Ok(present) if present == content.as_bytes() => continue,
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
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
