//! The `-f` flag: files, folders and standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use desiredconfig_core::manifest::{
    Document,
    prepare::resembles_a_manifest,
    read::{self, ParseBudget},
};
use walkdir::WalkDir;

use super::terminal;

const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// This is far above what one config takes. It stops a mistake such as `-f /dev/zero`.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// What `-f` found in one file or folder.
pub enum InputPart {
    Documents(Vec<Document>),
    /// A chart or a kustomization. Its files are not the objects that it stands for.
    Folder(PathBuf),
}

/// Returns the documents of all paths, in order and not flattened. Each path must give at least one, so that a render
/// which failed does not pass for a smaller bundle.
pub fn read_paths(paths: &[PathBuf]) -> anyhow::Result<Vec<InputPart>> {
    let stdin_count = paths.iter().filter(|path| is_stdin(path)).count();
    ensure!(stdin_count <= 1, "standard input (-f -) can be read only once");
    let mut budget = ParseBudget::default();
    let mut parts = Vec::new();
    for path in paths {
        parts.extend(read_path(path, &mut budget)?);
    }
    Ok(parts)
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read_path(path: &Path, budget: &mut ParseBudget) -> anyhow::Result<Vec<InputPart>> {
    let mut parts = if is_stdin(path) {
        vec![InputPart::Documents(read_documents(io::stdin().lock(), "stdin", budget)?)]
    } else if path.is_dir() {
        read_folder(path, budget)?
    } else {
        vec![InputPart::Documents(read_file(path, budget)?)]
    };
    parts.retain(|part| !matches!(part, InputPart::Documents(documents) if documents.is_empty()));
    if parts.is_empty() && is_stdin(path) {
        bail!("no manifests on standard input: it is empty. Did the command before the pipe fail?");
    }
    ensure!(!parts.is_empty(), "no manifests in {}: it is empty, or holds only other files", path.display());
    for part in &parts {
        if let InputPart::Documents(documents) = part {
            refuse_encrypted(documents)?;
        }
    }
    Ok(parts)
}

/// Fails if a document is encrypted with SOPS. A `SopsSecret` passes, since an operator in the cluster decrypts it.
pub fn refuse_encrypted(documents: &[Document]) -> anyhow::Result<()> {
    for Document { origin, value, .. } in documents {
        let is_encrypted = value["sops"]["mac"].is_string() && value["kind"] != "SopsSecret";
        if is_encrypted {
            bail!(
                "{origin} is encrypted with SOPS. Let the operator decrypt it, with a git source and `decryption`; \
                 or pipe `sops --decrypt` into `-f -`, and keep that output out of Git"
            );
        }
    }
    Ok(())
}

fn read_file(path: &Path, budget: &mut ParseBudget) -> anyhow::Result<Vec<Document>> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    read_documents(file, &name, budget)
}

fn read_documents(reader: impl Read, name: &str, budget: &mut ParseBudget) -> anyhow::Result<Vec<Document>> {
    let mut bytes = Vec::new();
    let size =
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(size as u64 <= MAX_FILE_BYTES, "{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(read::documents_within(&bytes, name, budget)?)
}

fn read_folder(root: &Path, budget: &mut ParseBudget) -> anyhow::Result<Vec<InputPart>> {
    let mut parts = Vec::new();
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            // A hidden file would be skipped anyway. An editor's lock, for one, is a dangling link.
            Err(error) if error.path().is_some_and(|path| path != root && is_hidden(path)) => continue,
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", root.display())),
        };
        let path = entry.path();
        if entry.depth() > 0 && is_hidden(path) {
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        } else if entry.file_type().is_dir() {
            if is_kustomization(path) || is_chart(path) {
                parts.push(InputPart::Folder(path.to_owned()));
                walk.skip_current_dir();
            }
        } else if has_manifest_extension(path) {
            let documents = read_file(path, budget)?;
            if documents.is_empty() || documents.iter().any(|document| resembles_a_manifest(&document.value)) {
                parts.push(InputPart::Documents(documents));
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

fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| MANIFEST_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Returns whether Helm renders the folder. As for the operator, a kustomization beside a `Chart.yaml` comes first.
pub fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file() && !is_kustomization(folder)
}

fn is_kustomization(folder: &Path) -> bool {
    KUSTOMIZATION_FILES.iter().any(|name| folder.join(name).is_file())
}
