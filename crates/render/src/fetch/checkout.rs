//! The files of one revision.

use std::{fs, path::PathBuf, sync::Arc};

use crate::{error::RenderError, job::Job, tree::Tree, work_dir::TempFolder};

const TREE_FOLDER: &str = "tree";

/// Its content does not change once it is in the cache.
#[derive(Clone)]
pub struct Checkout {
    folder: Arc<TempFolder>,
    pub(super) tree: Tree,
    /// What an empty `path` means: the one file of a URL, the folder in a chart's package, or else the root.
    pub default_path: PathBuf,
    /// The size of what was downloaded or unpacked into its folder.
    pub(super) written_bytes: u64,
}

impl Checkout {
    /// Makes an empty checkout on disk. It blocks.
    pub(super) fn new(job: &Job) -> Result<Self, RenderError> {
        let folder = job.new_folder()?;
        let root = folder.path().join(TREE_FOLDER);
        fs::create_dir(&root)?;
        Ok(Self::of(folder.into(), Tree::new(&root)))
    }

    pub(super) fn of(folder: Arc<TempFolder>, tree: Tree) -> Self {
        Self { folder, tree, default_path: PathBuf::new(), written_bytes: 0 }
    }

    pub fn tree(&self) -> Tree {
        self.tree.clone()
    }

    /// Returns where the files of a checkout on disk are to be written.
    pub(super) fn root(&self) -> PathBuf {
        self.folder.path().join(TREE_FOLDER)
    }

    /// Returns where a download is saved, outside the tree. A chart's package stays there after it is unpacked, so that
    /// the chart can serve as a dependency.
    pub fn download_path(&self) -> PathBuf {
        self.folder.path().join("package")
    }

    /// Whether it is a single file or a chart's package. Those are used as a whole, so each revision gives its own result.
    pub fn is_one_item(&self) -> bool {
        !self.default_path.as_os_str().is_empty()
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        self.written_bytes + self.tree.disk_bytes()
    }

    /// Returns the same files, with a record of their own of what is read.
    pub(super) fn recording(&self) -> Self {
        Self { tree: self.tree.recording(), ..self.clone() }
    }
}
