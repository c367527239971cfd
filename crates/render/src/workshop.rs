//! What all work shares: the limits, the slots and a private folder.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{limits::Limits, order::Failure, slots::Slots};

pub struct Workshop {
    pub limits: Limits,
    /// For fetches. They mostly wait, so there are more of them.
    pub fetches: Slots,
    /// For helm, kustomize and sops.
    pub renders: Slots,
    /// For reading folders, which no program may hold up.
    pub reads: Slots,
    parent: PathBuf,
    root: Mutex<Option<TempDir>>,
}

/// Someone's use of the workshop.
#[derive(Clone)]
pub struct Job {
    pub shop: Arc<Workshop>,
    /// Whose share of the slots it takes.
    pub tenant: String,
    /// Its programs may run where they can't be confined.
    pub is_trusted: bool,
}

/// A new folder, which is removed when this is dropped.
pub struct Folder(PathBuf);

impl Workshop {
    pub const PREFIX: &str = "desiredconfig-cache-";

    /// Its folder is made in `parent`, on first use.
    pub fn new(limits: Limits, parent: PathBuf) -> Arc<Self> {
        let [fetches, renders, reads] = [8, 1, 1].map(|factor| Slots::new(limits.concurrency * factor));
        Arc::new(Self { limits, fetches, renders, reads, parent, root: Mutex::new(None) })
    }

    /// Blocks.
    pub fn new_folder(&self) -> Result<Folder, Failure> {
        let mut root = self.root.lock();
        // What cleans the temporary folder of a long-running machine may have taken it.
        let root = match &mut *root {
            Some(root) if root.path().exists() => root,
            absent => absent.insert(
                tempfile::Builder::new()
                    .prefix(Self::PREFIX)
                    .permissions(fs::Permissions::from_mode(0o700))
                    .tempdir_in(self.parent.canonicalize()?)?,
            ),
        };
        Ok(Folder(tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(root.path())?.keep()))
    }

    /// Removes every folder now.
    pub fn clear(&self) {
        self.root.lock().take();
    }
}

impl Job {
    pub fn limits(&self) -> Limits {
        self.shop.limits
    }

    /// Reads or copies a tenant's files, within its share.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let slot = self.shop.reads.take(&self.tenant).await;
        blocking(move || (work(), slot).0).await
    }

    pub async fn folder(&self) -> Result<Folder, Failure> {
        let shop = self.shop.clone();
        blocking(move || shop.new_folder()).await
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        // Whatever stays goes with the workshop's folder.
        let remove = move || drop(fs::remove_dir_all(path));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(remove)),
            Err(_) => remove(),
        }
    }
}

/// Does work on files, or long work, off the runtime's workers.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Failure::transient("the renderer's work was cut short"))?
}
