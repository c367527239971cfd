//! The renderer's work, which is the same in the caller's process and behind a socket.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    build::{self, BuildContext},
    error::RenderError,
    fetch::{Caches, Checkout, Fetcher, WorkingTree},
    job::{Job, Resources, run_blocking},
    limits::Limits,
    protocol::{AccessPolicy, BuildOptions, Location, Release, Remote, RemoteRead, RenderRequest, Rendered, Revision},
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

    pub async fn resolve(
        &self,
        tenant: &str,
        remote: &Remote,
        max_index_age: Duration,
    ) -> Result<Revision, RenderError> {
        let fetcher = self.fetcher(tenant, remote, max_index_age)?;
        fetcher.resolve(&remote.location).await.map_err(|error| sanitize(error, &fetcher))
    }

    pub async fn render(&self, request: &RenderRequest) -> Result<Rendered, RenderError> {
        let RenderRequest { tenant, remote, revision, path, release, options, .. } = request;
        let fetcher = self.fetcher(tenant, remote, options.max_index_age)?;
        let rendering = async {
            let checkout = verified_checkout(&fetcher, request).await?;
            // As in a URL, a leading slash means the root.
            let path = Path::new(path.trim().trim_start_matches('/'));
            let is_root = path.iter().all(|component| component == ".");
            let path = if is_root { &checkout.default_path } else { path };
            let context = BuildContext {
                job: self.job(tenant, &remote.access),
                tree: checkout.tree(),
                revision: &revision.name,
                release,
                options,
                fetcher: &fetcher,
            };
            let rendered = build::render(&context, Node::root(), path.to_owned()).await?;
            let mut reads = fetcher.take_reads().await?;
            if let Some(own) = reads.first_mut() {
                own.location = None;
                // The revision itself is an input if it goes into the chart's version.
                if release.edits.version_metadata.as_ref().is_some_and(|text| text.contains("{revision}")) {
                    own.paths = None;
                }
            }
            Ok(Rendered { reads, ..rendered })
        };
        rendering.await.map_err(|error| sanitize(error, &fetcher))
    }

    pub async fn is_unchanged(&self, request: &RenderRequest, reads: &[RemoteRead]) -> Result<bool, RenderError> {
        let RenderRequest { tenant, remote, revision, options, .. } = request;
        let job = self.job(tenant, &remote.access);
        let fetcher = self.fetcher(tenant, remote, options.max_index_age)?;
        let own = verified_checkout(&fetcher, request).await.map_err(|error| sanitize(error, &fetcher))?;
        for read in reads {
            let is_same = match &read.location {
                None => *revision == read.revision || answers_alike(&job, &own, read).await?,
                Some(location) => match is_further_unchanged(&job, &fetcher, location, read, options).await {
                    Ok(is_same) => is_same,
                    Err(error) if error.retry_after.is_some() => return Err(sanitize(error, &fetcher)),
                    // A render says what has failed, and where it is named.
                    Err(_) => false,
                },
            };
            if !is_same {
                return Ok(false);
            }
        }
        Ok(!reads.is_empty())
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

    fn fetcher(&self, tenant: &str, remote: &Remote, max_index_age: Duration) -> Result<Fetcher, RenderError> {
        let now = Instant::now();
        let since = now.checked_sub(max_index_age).unwrap_or(now);
        Fetcher::new(self.job(tenant, &remote.access), self.caches.clone(), remote, since)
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

async fn verified_checkout(fetcher: &Fetcher, request: &RenderRequest) -> Result<Arc<Checkout>, RenderError> {
    let RenderRequest { remote, revision, signers, .. } = request;
    if let Some(signers) = signers {
        fetcher.verify(&remote.location, revision, signers).await?;
    }
    fetcher.checkout(&remote.location, revision).await
}

/// As in a build, a remote whose revision is not given is asked for its current one.
async fn is_further_unchanged(
    job: &Job,
    own_fetcher: &Fetcher,
    location: &Location,
    read: &RemoteRead,
    options: &BuildOptions,
) -> Result<bool, RenderError> {
    let (_, fetcher) = own_fetcher.for_remote(location)?;
    let redact = |error| sanitize(error, &fetcher);
    let revision = match options.resolved.iter().find(|known| known.remote.location == *location) {
        Some(known) => known.revision.clone(),
        None => fetcher.resolve(location).await.map_err(redact)?,
    };
    if revision == read.revision || read.paths.is_none() {
        return Ok(revision == read.revision);
    }
    let checkout = fetcher.checkout(location, &revision).await.map_err(redact)?;
    answers_alike(job, &checkout, read).await
}

async fn answers_alike(job: &Job, checkout: &Checkout, read: &RemoteRead) -> Result<bool, RenderError> {
    let Some(paths) = read.paths.clone().filter(|_| !checkout.is_one_item()) else { return Ok(false) };
    let tree = checkout.tree();
    job.read_files(move || Ok(tree.answers_alike(&paths))).await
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
