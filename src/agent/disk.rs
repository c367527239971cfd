//! Writes that survive a power cut whole, or not at all.

use std::{
    fs::{self, File, Metadata},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

/// The kubelet skips names that begin with a dot.
const TEMPORARY: &str = ".desiredconfig.tmp";

/// The new content of a file, on the disk beside it. It is removed unless it is put in place.
pub struct Staged {
    temporary: PathBuf,
    path: PathBuf,
}

impl Staged {
    /// It gets the mode and the owner of `like`, or else is private.
    pub fn new(path: &Path, text: &str, like: Option<&Metadata>) -> io::Result<Self> {
        let staged = Self { temporary: path.with_file_name(TEMPORARY), path: path.to_owned() };
        let _ = fs::remove_file(&staged.temporary);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&staged.temporary)?;
        file.write_all(text.as_bytes())?;
        if let Some(like) = like {
            // In this order it takes no right to change another user's file.
            file.set_permissions(like.permissions())?;
            fchown(&file, Some(like.uid()), Some(like.gid()))?;
        }
        file.sync_all()?;
        Ok(staged)
    }

    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.temporary, &self.path)?;
        self.path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Removes what a killed agent has left in the folder.
pub fn sweep(folder: &Path) {
    let _ = fs::remove_file(folder.join(TEMPORARY));
}
