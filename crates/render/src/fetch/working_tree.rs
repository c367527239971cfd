//! A folder of the user's that stands in for a Git repository, with the files that a commit of everything would have.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use super::{archive::Extractor, checkout::Checkout, context::FetchContext};
use crate::{
    error::RenderError,
    protocol::{GitRef, Location},
    tree::Gaps,
};

/// The name of a working tree's revision.
pub const WORKING_TREE: &str = "working tree";

/// A folder that is read in place of the branches of the Git repository at `url`.
#[derive(Clone)]
pub struct WorkingTree {
    pub url: String,
    pub folder: PathBuf,
}

impl WorkingTree {
    /// A merge changes no commit or tag, so a location that names one is still read from its remote.
    pub(crate) fn stands_for(&self, location: &Location) -> bool {
        let own = Location::Git { url: self.url.clone(), at: GitRef::Head };
        matches!(location, Location::Git { at: GitRef::Head | GitRef::Branch(_), .. })
            && own.address().is_ok()
            && own.repository() == location.repository()
    }
}

/// What git knows of a path.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    File,
    Submodule,
    /// A sparse checkout has left it out, unless it is on disk.
    Skipped,
}

/// Copies the files, so that every source sees them in one state. It blocks.
pub fn checkout(context: &FetchContext, folder: &Path) -> Result<Checkout, RenderError> {
    let root = folder.canonicalize().map_err(|error| unreadable(folder, &error))?;
    let mut extractor = Extractor::new(context)?;
    let mut gaps = HashMap::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(module) = pending.pop() {
        for (name, entry) in list(context, &root.join(&module))? {
            let name = module.join(name);
            let path = root.join(&name);
            let lack = match (entry, metadata(&path)?) {
                (Entry::Submodule, Some(found)) if found.is_dir() && path.join(".git").exists() => {
                    extractor.add_folder(&name)?;
                    pending.push(name);
                    continue;
                }
                (Entry::Submodule, Some(found)) if found.is_dir() => {
                    "is a submodule that is not checked out: run `git submodule update --init --recursive`"
                }
                (Entry::Skipped, None) => "is left out by the sparse checkout",
                (_, Some(found)) => {
                    extractor.add_copy(&name, &path, &found)?;
                    continue;
                }
                (_, None) => continue,
            };
            extractor.add_folder(&name)?;
            gaps.insert(name, RenderError::permanent(format!("{} {lack}", path.display())));
        }
    }
    let mut checkout = extractor.finish(PathBuf::new())?;
    checkout.gaps = Arc::new(Gaps::new(gaps));
    Ok(checkout)
}

/// Returns nothing for a deleted file. For git that includes one whose folder has become a link.
fn metadata(path: &Path) -> Result<Option<fs::Metadata>, RenderError> {
    let folder = path.parent().unwrap_or(path);
    match path.symlink_metadata() {
        Ok(found) if folder.canonicalize().map_err(|error| unreadable(folder, &error))? == folder => Ok(Some(found)),
        Ok(_) => Ok(None),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(unreadable(path, &error)),
    }
}

/// Returns the tracked paths, and the untracked ones that are not ignored.
fn list(context: &FetchContext, folder: &Path) -> Result<BTreeMap<PathBuf, Entry>, RenderError> {
    let scratch = context.job.new_folder()?;
    let mut repository = folder.join(".git");
    if !repository.exists() {
        // With an empty repository, git still applies the folder's `.gitignore` files.
        repository = scratch.path().to_owned();
        run_git(folder, &repository, &["init", "--quiet", "--bare", "--template="])?;
    }
    let ls_files =
        |flags: &[&str]| run_git(folder, &repository, &[&["--work-tree=.", "ls-files", "-z"], flags].concat());
    let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
    let (untracked, tracked) = (ls_files(&["--others", "--exclude-standard"])?, ls_files(&["-t", "--stage"])?);

    let mut entries = BTreeMap::new();
    for name in untracked.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        entries.insert(path(name), Entry::File);
    }
    // A line is `TAG MODE OBJECT STAGE`, a tab and the path.
    for line in tracked.split(|byte| *byte == 0) {
        let Some(tab) = line.iter().position(|byte| *byte == b'\t') else { continue };
        let entry = match line {
            [b'H' | b'M', b' ', b'1', b'6', ..] => Entry::Submodule,
            [b'S', ..] => Entry::Skipped,
            _ => Entry::File,
        };
        entries.insert(path(&line[tab + 1..]), entry);
    }
    Ok(entries)
}

/// This git is not confined and has the user's settings, since those say which files are ignored.
fn run_git(folder: &Path, repository: &Path, arguments: &[&str]) -> Result<Vec<u8>, RenderError> {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder).stdin(Stdio::null());
    // A Git hook that runs this command has these set for its own repository.
    git.env("GIT_DIR", repository).env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let failed = |cause: &str| RenderError::permanent(format!("git cannot list {}: {cause}", folder.display()));
    let output = git.output().map_err(|error| failed(&error.to_string()))?;
    if output.status.success() { Ok(output.stdout) } else { Err(failed(&String::from_utf8_lossy(&output.stderr))) }
}

fn unreadable(path: &Path, error: &io::Error) -> RenderError {
    RenderError::permanent(format!("cannot read {}: {error}", path.display()))
}
