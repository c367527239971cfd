//! The `-f` flag: files, folders and standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use super::terminal;
use crate::manifest::{
    Document,
    read::{self, Budget},
};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Far above what one config takes. It stops a mistake such as `-f /dev/zero`.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The documents of all paths, in order and not flattened. Each path must give at least one: a render that failed
/// must not pass for a smaller bundle.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Document>> {
    let is_stdin = |path: &&PathBuf| path.as_os_str() == "-";
    ensure!(paths.iter().filter(is_stdin).count() <= 1, "standard input (-f -) can be read only once");
    let mut budget = Budget::default();
    let mut documents = Vec::new();
    for path in paths {
        let found = if is_stdin(&path) {
            parse(io::stdin().lock(), "stdin", &mut budget)?
        } else if path.is_dir() {
            folder(path, &mut budget)?
        } else {
            file(path, &mut budget)?
        };
        if found.is_empty() && is_stdin(&path) {
            bail!("no manifests on standard input: it is empty. Did the command before the pipe fail?");
        }
        ensure!(!found.is_empty(), "no manifests in {}: it is empty, or holds only other files", path.display());
        documents.extend(found);
    }
    Ok(documents)
}

fn file(path: &Path, budget: &mut Budget) -> anyhow::Result<Vec<Document>> {
    let name = path.display().to_string();
    parse(File::open(path).with_context(|| format!("cannot read {name}"))?, &name, budget)
}

fn parse(reader: impl Read, name: &str, budget: &mut Budget) -> anyhow::Result<Vec<Document>> {
    let mut bytes = Vec::new();
    let size =
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(size as u64 <= MAX_FILE_BYTES, "{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(read::documents_within(&bytes, name, budget)?)
}

fn folder(root: &Path, budget: &mut Budget) -> anyhow::Result<Vec<Document>> {
    let mut documents = Vec::new();
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            // A dangling link that could hold no manifest, such as an editor's lock.
            Err(error) if error.path().is_some_and(|path| path != root && is_hidden(path)) => continue,
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", root.display())),
        };
        let path = entry.path();
        if entry.depth() > 0 && is_hidden(path) {
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        } else if entry.file_type().is_dir() {
            refuse_unrendered(path, budget)?;
        } else if KUSTOMIZATIONS.iter().any(|name| entry.file_name() == *name) {
            terminal::warn(&format!("{} is skipped: every manifest in its folder is read", path.display()));
        } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|extension| found == *extension)) {
            let found = file(path, budget)?;
            if found.is_empty() || found.iter().any(|document| resembles_a_manifest(&document.value)) {
                documents.extend(found);
            } else {
                terminal::warn(&format!("{} is skipped: it has no apiVersion, kind or metadata", path.display()));
            }
        }
    }
    Ok(documents)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// One of these is enough, so that a manifest with a misspelt field is refused and not skipped.
fn resembles_a_manifest(value: &Value) -> bool {
    ["apiVersion", "kind", "metadata"].iter().any(|field| value.get(field).is_some())
}

/// The files of a chart, or of a kustomization that changes anything, are not the objects that it stands for.
fn refuse_unrendered(folder: &Path, budget: &mut Budget) -> anyhow::Result<()> {
    let name = folder.display();
    ensure!(!folder.join("Chart.yaml").is_file(), "{name} is a Helm chart: pipe `helm template {name}` into `-f -`");
    for path in KUSTOMIZATIONS.iter().map(|name| folder.join(name)).filter(|path| path.is_file()) {
        ensure!(
            file(&path, budget)?.iter().all(|document| only_lists_its_folder(&document.value)),
            "{name} is a kustomization: pipe `kubectl kustomize {name}` into `-f -`"
        );
    }
    Ok(())
}

fn only_lists_its_folder(kustomization: &Value) -> bool {
    let is_inside = |resource: &Value| {
        resource.as_str().is_some_and(|path| {
            !path.contains([':', '?'])
                && Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        })
    };
    kustomization.as_object().into_iter().flatten().all(|(field, value)| match field.as_str() {
        "apiVersion" | "kind" | "metadata" => true,
        "resources" => value.as_array().into_iter().flatten().all(is_inside),
        _ => false,
    })
}
