//! One revision on disk.

use std::{fs, path::PathBuf, sync::Arc};

use crate::{
    error::RenderError,
    job::Job,
    tree::{Gaps, Tree},
    work_dir::TempFolder,
};

/// Nothing writes to a checkout once it is in the cache.
pub struct Checkout {
    folder: TempFolder,
    /// What an empty `path` means: the one file of a URL, the folder in a chart's package, or else the root.
    pub default_path: PathBuf,
    pub(super) disk_bytes: u64,
    pub(super) gaps: Arc<Gaps>,
}

impl Checkout {
    /// Makes an empty checkout. It blocks.
    pub(super) fn new(job: &Job) -> Result<Self, RenderError> {
        let checkout =
            Self { folder: job.new_folder()?, default_path: PathBuf::new(), disk_bytes: 0, gaps: Arc::default() };
        fs::create_dir(checkout.tree().root())?;
        Ok(checkout)
    }

    pub fn tree(&self) -> Tree {
        Tree::with_gaps(&self.folder.path().join("tree"), self.gaps.clone())
    }

    /// Returns where a download is saved, outside the tree. A chart's package stays there after it is unpacked, so that
    /// the chart can serve as a dependency.
    pub fn download_path(&self) -> PathBuf {
        self.folder.path().join("package")
    }
}
