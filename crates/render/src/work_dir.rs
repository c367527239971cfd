//! The private directory that holds all of the renderer's files.
//!
//! Its process holds a lock on it, which the kernel releases however that process ends. The next process thus tells the
//! directories that were left behind from those in use, and removes them.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use tempfile::TempDir;

/// This file is made once the directory is locked. A directory without it may be in use although it has no lock.
const MARKER: &str = "locked";

pub struct WorkDir {
    parent: PathBuf,
    root: Mutex<Option<Root>>,
}

struct Root {
    directory: TempDir,
    _lock: fs::File,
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
            Some(root) if root.directory.path().exists() => root,
            missing => missing.insert(self.create_root()?),
        };
        Ok(TempFolder(tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(root.directory.path())?.keep()))
    }

    /// Removes the directory now, with every folder in it.
    pub fn remove(&self) {
        self.root.lock().take();
    }

    fn create_root(&self) -> io::Result<Root> {
        let parent = self.parent.canonicalize()?;
        for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(Self::NAME_PREFIX.as_bytes()) {
                // What cannot be removed is in use, or is another user's.
                drop(remove_if_abandoned(&entry.path()));
            }
        }
        let private = fs::Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(Self::NAME_PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = fs::File::open(directory.path())?;
        // Some file systems have no locks.
        if lock.try_lock().is_ok() {
            fs::write(directory.path().join(MARKER), "")?;
        }
        Ok(Root { directory, _lock: lock })
    }
}

fn remove_if_abandoned(directory: &Path) -> io::Result<()> {
    let metadata = directory.symlink_metadata()?;
    let is_own = metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw();
    if !is_own || !directory.join(MARKER).exists() {
        return Ok(());
    }
    let lock = fs::File::open(directory)?;
    lock.try_lock()?;
    // The marker goes last, in case this process is killed too.
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_name() != MARKER {
            fs::remove_dir_all(entry.path())?;
        }
    }
    fs::remove_dir_all(directory)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_directory_whose_lock_has_been_released_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let [abandoned, unmarked] = ["a", "b"].map(|name| parent.path().join(WorkDir::NAME_PREFIX.to_owned() + name));
        let [running, next] = [(); 2].map(|()| WorkDir::new(parent.path().to_owned()));
        let in_use = running.new_folder().unwrap();
        fs::create_dir_all(abandoned.join("checkout")).unwrap();
        fs::write(abandoned.join(MARKER), "").unwrap();
        fs::create_dir(&unmarked).unwrap();
        next.new_folder().unwrap();
        assert_eq!([&*abandoned, &unmarked, in_use.path()].map(Path::exists), [false, true, true]);
    }
}
