//! The `-f` flag: files, folders and standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use desiredconfig_core::manifest::{
    Document,
    prepare::resembles_a_manifest,
    read::{self, Budget},
};
use serde_json::Value;
use walkdir::WalkDir;

use super::terminal;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Far above what one config takes. It stops a mistake such as `-f /dev/zero`.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub enum Part {
    Documents(Vec<Document>),
    /// A chart, or a kustomization that changes anything. Its files are not the objects that it stands for.
    Folder(PathBuf),
}

/// The documents of all paths, in order and not flattened. Each path must give at least one: a render that failed
/// must not pass for a smaller bundle.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Part>> {
    let is_stdin = |path: &&PathBuf| path.as_os_str() == "-";
    ensure!(paths.iter().filter(is_stdin).count() <= 1, "standard input (-f -) can be read only once");
    let mut budget = Budget::default();
    let mut parts = Vec::new();
    for path in paths {
        let mut found = if is_stdin(&path) {
            vec![Part::Documents(parse(io::stdin().lock(), "stdin", &mut budget)?)]
        } else if path.is_dir() {
            folder(path, &mut budget)?
        } else {
            vec![Part::Documents(file(path, &mut budget)?)]
        };
        found.retain(|part| !matches!(part, Part::Documents(documents) if documents.is_empty()));
        if found.is_empty() && is_stdin(&path) {
            bail!("no manifests on standard input: it is empty. Did the command before the pipe fail?");
        }
        ensure!(!found.is_empty(), "no manifests in {}: it is empty, or holds only other files", path.display());
        for part in &found {
            if let Part::Documents(documents) = part {
                refuse_encrypted(documents)?;
            }
        }
        parts.extend(found);
    }
    Ok(parts)
}

/// A `SopsSecret` is for an operator in the cluster to decrypt.
pub fn refuse_encrypted(documents: &[Document]) -> anyhow::Result<()> {
    let is_encrypted = |it: &&Document| it.value["sops"]["mac"].is_string() && it.value["kind"] != "SopsSecret";
    let Some(Document { origin, .. }) = documents.iter().find(is_encrypted) else { return Ok(()) };
    bail!(
        "{origin} is encrypted with SOPS. Let the operator decrypt it, with a git source and `decryption`; \
         or pipe `sops --decrypt` into `-f -`, and keep that output out of Git"
    )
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

fn folder(root: &Path, budget: &mut Budget) -> anyhow::Result<Vec<Part>> {
    let mut parts = Vec::new();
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
            if needs_rendering(path, budget)? {
                parts.push(Part::Folder(path.to_owned()));
                walk.skip_current_dir();
            }
        } else if KUSTOMIZATIONS.iter().any(|name| entry.file_name() == *name) {
            terminal::warn(&format!("{} is skipped: every manifest in its folder is read", path.display()));
        } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|extension| found == *extension)) {
            let found = file(path, budget)?;
            if found.is_empty() || found.iter().any(|document| resembles_a_manifest(&document.value)) {
                parts.push(Part::Documents(found));
            } else {
                terminal::warn(&format!("{} is skipped: it has no apiVersion, kind or metadata", path.display()));
            }
        }
    }
    Ok(parts)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn needs_rendering(folder: &Path, budget: &mut Budget) -> anyhow::Result<bool> {
    for path in KUSTOMIZATIONS.iter().map(|name| folder.join(name)).filter(|path| path.is_file()) {
        if !file(&path, budget)?.iter().all(|document| only_lists_its_folder(&document.value)) {
            return Ok(true);
        }
    }
    Ok(folder.join("Chart.yaml").is_file())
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
