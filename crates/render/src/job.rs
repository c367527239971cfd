//! What all requests share, and one tenant's use of it.

use std::{path::PathBuf, sync::Arc};

use crate::{
    error::RenderError,
    limits::Limits,
    slots::{Lanes, Slots},
    work_dir::{TempFolder, WorkDir},
};

/// Fetches mostly wait, so more of them may run at once than programs that render.
const FETCHES_PER_RENDER: usize = 8;

pub struct Resources {
    pub limits: Limits,
    pub fetch_lanes: Lanes,
    /// These are for runs of helm, kustomize and sops.
    pub render_slots: Slots,
    /// These are for reading folders. They are separate so that no slow program holds up plain manifests.
    pub read_slots: Slots,
    pub work_dir: WorkDir,
}

impl Resources {
    pub fn new(limits: Limits, cache_folder: PathBuf) -> Self {
        Self {
            limits,
            fetch_lanes: Lanes::new(limits.concurrency * FETCHES_PER_RENDER),
            render_slots: Slots::new(limits.concurrency),
            read_slots: Slots::new(limits.concurrency),
            work_dir: WorkDir::new(cache_folder),
        }
    }
}

/// The work for one request.
#[derive(Clone)]
pub struct Job {
    pub resources: Arc<Resources>,
    /// The job's slots count against this tenant's share.
    pub tenant: String,
    /// The job's programs may run where the kernel cannot confine them.
    pub is_trusted: bool,
}

impl Job {
    pub fn limits(&self) -> Limits {
        self.resources.limits
    }

    /// Makes an empty folder. It blocks.
    pub fn new_folder(&self) -> Result<TempFolder, RenderError> {
        Ok(self.resources.work_dir.new_folder()?)
    }

    /// Runs blocking work that reads or copies the tenant's files, in one of the slots for that.
    pub async fn read_files<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, RenderError> + Send + 'static,
    ) -> Result<T, RenderError> {
        let slot = self.resources.read_slots.acquire(&self.tenant).await;
        run_blocking(move || {
            // The thread holds the slot, since it goes on even if the caller's future is dropped.
            let _slot = slot;
            work()
        })
        .await
    }
}

/// Runs work on files, or long work, off the runtime's worker threads.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, RenderError> + Send + 'static,
) -> Result<T, RenderError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| RenderError::transient("the renderer's work was cut short"))?
}
