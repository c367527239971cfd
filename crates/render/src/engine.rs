//! The renderer's work, which is the same in the caller's process and behind a socket.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    build::{self, BuildContext},
    error::RenderError,
    fetch::{Caches, Fetcher, WorkingTree},
    job::{Job, Resources, run_blocking},
    limits::Limits,
    protocol::{AccessPolicy, BuildOptions, Location, Release, Remote, RenderRequest, Rendered, Revision},
    tree::{Node, Tree},
};

const MAX_MESSAGE_BYTES: usize = 2000;

pub struct Engine {
    caches: Arc<Caches>,
    resources: Arc<Resources>,
}

impl Engine {
    /// The engine makes its working directory in `cache_folder`, on first use.
    pub fn new(limits: Limits, cache_folder: PathBuf, working_trees: Vec<WorkingTree>) -> Self {
        Self {
            caches: Arc::new(Caches::new(limits, working_trees)),
            resources: Arc::new(Resources::new(limits, cache_folder)),
        }
    }

    pub fn reads_working_tree(&self, location: &Location) -> bool {
        self.caches.has_working_tree(location)
    }

    pub async fn resolve(&self, tenant: &str, remote: &Remote) -> Result<Revision, RenderError> {
        let fetcher = Fetcher::new(self.job(tenant, &remote.access), self.caches.clone(), remote)?;
        fetcher.resolve(&remote.location).await.map_err(|error| sanitize(error, &fetcher))
    }

    pub async fn render(&self, request: &RenderRequest) -> Result<Rendered, RenderError> {
        let RenderRequest { tenant, remote, revision, path, release, options, signers } = request;
        let job = self.job(tenant, &remote.access);
        let fetcher = Fetcher::new(job.clone(), self.caches.clone(), remote)?;
        let rendering = async {
            if let Some(signers) = signers {
                fetcher.verify(&remote.location, revision, signers).await?;
            }
            let checkout = fetcher.checkout(&remote.location, revision).await?;
            // As in a URL, a leading slash means the root.
            let path = Path::new(path.trim().trim_start_matches('/'));
            let is_root = path.iter().all(|component| component == ".");
            let path = if is_root { &checkout.default_path } else { path };
            let context = BuildContext {
                job,
                tree: checkout.tree(),
                revision: &revision.name,
                release,
                options,
                fetcher: &fetcher,
            };
            build::render(&context, Node::root(), path.to_owned()).await
        };
        rendering.await.map_err(|error| sanitize(error, &fetcher))
    }

    pub async fn render_folder(
        &self,
        folder: &Path,
        release: &Release,
        options: &BuildOptions,
        access: AccessPolicy,
    ) -> Result<Rendered, RenderError> {
        let job = self.job("", &access);
        let folder = folder.to_owned();
        let start = run_blocking(move || Node::in_file_system(folder)).await?;
        let fetcher = Fetcher::anonymous(job.clone(), self.caches.clone(), access);
        let context =
            BuildContext { job, tree: Tree::new(Path::new("/")), revision: "", release, options, fetcher: &fetcher };
        build::render(&context, start, PathBuf::new()).await.map_err(|error| sanitize(error, &fetcher))
    }

    /// Drops the checkouts that have not been used for a long time.
    pub fn evict_idle_checkouts(&self) {
        self.caches.evict();
    }

    fn job(&self, tenant: &str, access: &AccessPolicy) -> Job {
        Job { resources: self.resources.clone(), tenant: tenant.to_owned(), is_trusted: access.is_trusted }
    }
}

/// Work that is being cancelled may still hold the resources when the process ends, so their own drop is not enough.
impl Drop for Engine {
    fn drop(&mut self) {
        self.resources.work_dir.remove();
    }
}

/// Makes the message one line of bounded length, with no credential and nothing that a terminal would act on.
fn sanitize(error: RenderError, fetcher: &Fetcher) -> RenderError {
    let redacted = fetcher.redact(&error.message);
    let words = redacted.split(|character: char| character.is_control() || character == ' ');
    let mut message = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if message.len() > MAX_MESSAGE_BYTES {
        // The middle is cut, since the end of a program's output often holds the cause.
        let head_end = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
        let tail_start = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 2);
        message.replace_range(head_end..tail_start, " … ");
    }
    RenderError { message, ..error }
}
