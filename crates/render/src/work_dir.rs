//! The private directory that holds all of the renderer's files.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use tempfile::TempDir;

pub struct WorkDir {
    parent: PathBuf,
    root: Mutex<Option<TempDir>>,
}

/// A folder in the [`WorkDir`], which is removed when this is dropped.
pub struct TempFolder(PathBuf);

impl WorkDir {
    pub const NAME_PREFIX: &str = "desiredconfig-cache-";

    /// The directory is made in `parent`, on first use.
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, root: Mutex::new(None) }
    }

    /// Makes an empty folder. It blocks.
    pub fn new_folder(&self) -> io::Result<TempFolder> {
        let mut root = self.root.lock();
        // On a long-running machine, whatever cleans the temporary folder may have removed the directory.
        let root = match &mut *root {
            Some(root) if root.path().exists() => root,
            missing => missing.insert(self.create_root()?),
        };
        Ok(TempFolder(tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(root.path())?.keep()))
    }

    /// Removes the directory now, with every folder in it.
    pub fn remove(&self) {
        self.root.lock().take();
    }

    fn create_root(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix(Self::NAME_PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(self.parent.canonicalize()?)
    }
}

impl TempFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        // Whatever cannot be removed now goes with the whole directory later.
        let remove = move || drop(fs::remove_dir_all(path));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(remove)),
            Err(_) => remove(),
        }
    }
}
