//! Where the files of a [`Tree`](super::Tree) are stored.

use std::{
    ffi::OsString,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::error::RenderError;

/// What is at a path.
pub enum Entry {
    File,
    Folder,
    Link(PathBuf),
}

/// All its methods may block. The paths that they take start at the root, and lead through folders only.
pub trait Files: Send + Sync {
    /// Devices, sockets and pipes count as absent.
    fn entry(&self, path: &Path) -> Result<Option<Entry>, RenderError>;

    /// Returns the names in a folder, sorted.
    fn list(&self, folder: &Path) -> Result<Vec<OsString>, RenderError>;

    /// Returns `None` if the file is larger than `max_bytes`.
    fn read(&self, file: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>, RenderError>;

    /// Returns a text that two files have in common only if they have the same content.
    fn content_id(&self, file: &Path) -> Result<String, RenderError>;

    /// Returns the disk space that these files take, unless whoever has written them counts that.
    fn disk_bytes(&self) -> u64 {
        0
    }
}

/// The files below a folder on disk.
pub struct OnDisk(pub PathBuf);

impl Files for OnDisk {
    fn entry(&self, path: &Path) -> Result<Option<Entry>, RenderError> {
        let path = self.0.join(path);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => Ok(Some(Entry::Link(fs::read_link(path).map_err(failed)?))),
            Ok(found) if found.is_dir() => Ok(Some(Entry::Folder)),
            Ok(found) => Ok(found.is_file().then_some(Entry::File)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed(error)),
        }
    }

    fn list(&self, folder: &Path) -> Result<Vec<OsString>, RenderError> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.0.join(folder)).map_err(failed)? {
            names.push(entry.map_err(failed)?.file_name());
        }
        names.sort();
        Ok(names)
    }

    fn read(&self, file: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>, RenderError> {
        let mut opened = fs::File::open(self.0.join(file)).map_err(failed)?;
        if opened.metadata().map_err(failed)?.len() > max_bytes {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        opened.read_to_end(&mut bytes).map_err(failed)?;
        Ok(Some(bytes))
    }

    fn content_id(&self, file: &Path) -> Result<String, RenderError> {
        let mut hash = Sha256::new();
        io::copy(&mut fs::File::open(self.0.join(file)).map_err(failed)?, &mut hash).map_err(failed)?;
        Ok(format!("sha256:{:x}", hash.finalize()))
    }
}

fn failed(error: io::Error) -> RenderError {
    RenderError::permanent(error.to_string())
}
