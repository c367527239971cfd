//! A folder of the user's that stands in for a Git repository, with the files that a commit of everything would have.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{archive::Extractor, checkout::Checkout, context::FetchContext};
use crate::{
    error::RenderError,
    protocol::{GitRef, Location},
};

/// The name of a working tree's revision.
pub const WORKING_TREE: &str = "working tree";

/// A folder that is read in place of some refs of the Git repository at `url`.
#[derive(Clone)]
pub struct WorkingTree {
    pub url: String,
    pub folder: PathBuf,
    /// What the merge would change. Any other ref is still read from the remote.
    pub refs: Vec<GitRef>,
}

impl WorkingTree {
    /// The URL's case is ignored, as Git's hosts ignore it.
    pub(crate) fn stands_for(&self, location: &Location) -> bool {
        let Location::Git { at, .. } = location else { return false };
        let is_same_ref = |own: &GitRef| match (own, at) {
            (GitRef::Branch(a), GitRef::Branch(b) | GitRef::Named(b)) => {
                a.trim_start_matches("refs/heads/") == b.trim_start_matches("refs/heads/")
            }
            _ => own == at,
        };
        let own = Location::Git { url: self.url.clone(), at: GitRef::Head };
        self.refs.iter().any(is_same_ref)
            && own.address().is_ok()
            && own.repository().eq_ignore_ascii_case(&location.repository())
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
    checkout.tree = checkout.tree().with_gaps(gaps);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AccessPolicy, Remote, RenderRequest, Renderer};

    fn git(folder: &Path, command: &str) {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(command.split(' '));
        let output = git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn write(folder: &Path, names: &str) {
        fs::write(folder.join(".gitignore"), "ignored*\n").unwrap();
        for name in names.split(' ') {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), "a: 1").unwrap();
        }
    }

    /// Returns the names of the files that a source gets, with no allowed prefix and a `verify` that has no key.
    fn read(folder: &Path, at: GitRef, path: &str) -> Result<String, String> {
        let refs = vec![GitRef::Head, GitRef::Branch("main".to_owned())];
        let tree = WorkingTree { url: "git@127.0.0.1:Team/a.git".to_owned(), folder: folder.to_owned(), refs };
        let renderer = Renderer::with_working_trees(vec![tree]);
        let location = Location::Git { url: "https://127.0.0.1/team/a".to_owned(), at };
        let remote = Remote { location, credential: BTreeMap::new(), access: AccessPolicy::default() };
        let rendering = async {
            let request = RenderRequest {
                tenant: String::new(),
                revision: renderer.resolve("", &remote).await?,
                remote,
                path: path.to_owned(),
                release: Default::default(),
                options: Default::default(),
                signers: Some(BTreeMap::new()),
            };
            renderer.render(&request).await
        };
        let rendered = tokio::runtime::Runtime::new().unwrap().block_on(rendering).map_err(|error| error.message)?;
        Ok(rendered.files.into_iter().map(|file| file.name).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_checkout_has_what_a_commit_of_everything_would_have() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path();
        write(folder, "deleted.yaml ignored-but-tracked.yaml ignored.yaml lib/a.yaml moved/a.yaml");
        git(&folder.join("lib"), "init");
        git(&folder.join("lib"), "commit --allow-empty --message=a");
        for command in ["init", "add --all", "add --force ignored-but-tracked.yaml", "commit --message=a"] {
            git(folder, command);
        }
        fs::remove_file(folder.join("deleted.yaml")).unwrap();
        fs::rename(folder.join("moved"), folder.join("new")).unwrap();
        std::os::unix::fs::symlink("new", folder.join("moved")).unwrap();
        let all = Ok("ignored-but-tracked.yaml lib/a.yaml moved/a.yaml new/a.yaml".to_owned());
        assert_eq!(read(folder, GitRef::Head, ""), all);
        assert_eq!(read(folder, GitRef::Branch("refs/heads/main".to_owned()), ""), all);
        assert!(read(folder, GitRef::Tag("main".to_owned()), "").unwrap_err().contains("is not allowed"));
        assert!(read(folder, GitRef::Head, ".git/HEAD").unwrap_err().contains("does not exist"));

        fs::remove_dir_all(folder.join("lib/.git")).unwrap();
        assert_eq!(read(folder, GitRef::Head, "new").unwrap(), "new/a.yaml");
        assert!(read(folder, GitRef::Head, "").unwrap_err().contains("lib is a submodule that is not checked out"));
        git(folder, "update-index --skip-worktree deleted.yaml");
        assert!(read(folder, GitRef::Head, "deleted.yaml").unwrap_err().contains("is left out by the sparse checkout"));
    }

    #[test]
    fn a_plain_folder_is_read_without_what_it_ignores() {
        let scratch = tempfile::tempdir().unwrap();
        write(scratch.path(), "a/b.yaml a/ignored.yaml");
        assert_eq!(read(scratch.path(), GitRef::Head, "").unwrap(), "a/b.yaml");
        assert!(!scratch.path().join(".git").exists());
    }
}
