//! One revision on disk.

use std::{fs, path::PathBuf};

use crate::{
    order::Failure,
    tree::Tree,
    workshop::{Folder, Job},
};

/// Nothing writes to it once it is in the cache.
pub struct Checkout {
    folder: Folder,
    /// What an empty `path` means: the one file of a URL, the folder in a chart's package, or else the root.
    pub start: PathBuf,
    /// Bytes on disk.
    pub(super) weight: u64,
}

impl Checkout {
    /// An empty one. Blocks.
    pub(super) fn new(job: &Job) -> Result<Self, Failure> {
        let checkout = Self { folder: job.shop.new_folder()?, start: PathBuf::new(), weight: 0 };
        fs::create_dir(checkout.tree().root())?;
        Ok(checkout)
    }

    pub fn tree(&self) -> Tree {
        Tree::new(&self.folder.path().join("tree"))
    }

    /// Where a download goes. That of a chart stays there.
    pub fn package(&self) -> PathBuf {
        self.folder.path().join("package")
    }
}
