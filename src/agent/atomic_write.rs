//! Replaces a file so that a power cut leaves either all of the old content or all of the new.

use std::{
    fs::{self, File, Metadata},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

/// The kubelet skips names that begin with a dot.
const TEMPORARY_NAME: &str = ".desiredconfig.tmp";

/// The new content of a file, in a temporary file beside it. Dropping this without a commit removes the temporary file.
pub struct StagedFile {
    temporary: PathBuf,
    destination: PathBuf,
}

impl StagedFile {
    /// Writes the temporary file. It gets the mode and the owner in `metadata`. Without that, it is private.
    pub fn new(destination: &Path, text: &str, metadata: Option<&Metadata>) -> io::Result<Self> {
        let staged =
            Self { temporary: destination.with_file_name(TEMPORARY_NAME), destination: destination.to_owned() };
        // If a leftover cannot be removed, `create_new` reports that.
        let _ = fs::remove_file(&staged.temporary);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&staged.temporary)?;
        file.write_all(text.as_bytes())?;
        if let Some(metadata) = metadata {
            // The mode comes first, because changing the mode of another user's file takes a further capability.
            file.set_permissions(metadata.permissions())?;
            fchown(&file, Some(metadata.uid()), Some(metadata.gid()))?;
        }
        file.sync_all()?;
        Ok(staged)
    }

    /// Renames the temporary file over the destination, and flushes the folder.
    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.temporary, &self.destination)?;
        if let Some(folder) = self.destination.parent() {
            File::open(folder)?.sync_all()?;
        }
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Removes the temporary file that a killed agent may have left in the folder. One that stays does no harm.
pub fn remove_leftover(folder: &Path) {
    let _ = fs::remove_file(folder.join(TEMPORARY_NAME));
}
