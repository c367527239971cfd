//! The entry point: a renderer in this process, or one behind a socket.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use crate::{
    engine::Engine,
    error::RenderError,
    fetch::WorkingTree,
    limits::Limits,
    protocol::{AccessPolicy, BuildOptions, Location, Release, Remote, RemoteRead, RenderRequest, Rendered, Revision},
    socket::Client,
};

/// Resolves and renders remotes. Dropping one of its futures ends the downloads and programs that only that future was
/// waiting for.
pub struct Renderer(Backend);

enum Backend {
    InProcess(Engine),
    Socket(Box<Client>),
    /// Every request fails with this message.
    Refusing(&'static str),
}

impl Renderer {
    /// Returns a renderer that runs the programs on `PATH`. It costs nothing until it is first used.
    pub fn local() -> Self {
        Self::with_working_trees(Vec::new())
    }

    /// Returns a local renderer that reads these folders in place of their repositories.
    pub fn with_working_trees(working_trees: Vec<WorkingTree>) -> Self {
        Self(Backend::InProcess(Engine::new(Limits::DEFAULT, std::env::temp_dir(), working_trees)))
    }

    /// Whether the location is read from a working tree, which takes no allowed prefix, credential or signature.
    pub fn reads_working_tree(&self, location: &Location) -> bool {
        matches!(&self.0, Backend::InProcess(engine) if engine.reads_working_tree(location))
    }

    /// Returns a client of the `desiredconfig renderer` that listens at this socket.
    pub fn at_socket(socket: PathBuf) -> Self {
        Self(Backend::Socket(Box::new(Client::new(socket))))
    }

    /// Returns a renderer that reaches no remote and runs no program. Every request fails with this message.
    pub fn refusing(message: &'static str) -> Self {
        Self(Backend::Refusing(message))
    }

    /// Asks the remote for its current revision, and fetches no more than that takes. The work counts against the
    /// tenant's share of the slots.
    pub async fn resolve(&self, tenant: &str, remote: &Remote) -> Result<Revision, RenderError> {
        self.resolve_since(tenant, remote, Instant::now()).await
    }

    /// Does the same, but may take a chart's revision from an index that was asked for at this time or later.
    pub async fn resolve_since(&self, tenant: &str, remote: &Remote, since: Instant) -> Result<Revision, RenderError> {
        match &self.0 {
            Backend::InProcess(engine) => Box::pin(engine.resolve(tenant, remote, since.elapsed())).await,
            Backend::Socket(client) => Box::pin(client.resolve(tenant, remote, since)).await,
            Backend::Refusing(message) => Err(RenderError::permanent(*message)),
        }
    }

    /// Fetches the revision unless it is in the cache, and renders it.
    pub async fn render(&self, request: &RenderRequest) -> Result<Rendered, RenderError> {
        match &self.0 {
            Backend::InProcess(engine) => Box::pin(engine.render(request)).await,
            Backend::Socket(client) => client.render(request).await,
            Backend::Refusing(message) => Err(RenderError::permanent(*message)),
        }
    }

    /// Whether the requests that made these reads would give the same results at this request's revisions. It checks the
    /// signature and fetches as a render does, but builds nothing.
    pub async fn is_unchanged(&self, request: &RenderRequest, reads: &[RemoteRead]) -> Result<bool, RenderError> {
        match &self.0 {
            Backend::InProcess(engine) => Box::pin(engine.is_unchanged(request, reads)).await,
            Backend::Socket(client) => client.is_unchanged(request, reads).await,
            Backend::Refusing(message) => Err(RenderError::permanent(*message)),
        }
    }

    /// Builds a kustomization or renders a chart in one of the user's own folders, for `-f`.
    /// A chart's dependencies may come over plain HTTP only from these prefixes.
    pub async fn render_folder(
        &self,
        folder: &Path,
        release: &Release,
        options: &BuildOptions,
        prefixes: &[String],
    ) -> Result<Rendered, RenderError> {
        let access = AccessPolicy { prefixes: prefixes.to_vec(), is_trusted: true };
        match &self.0 {
            Backend::InProcess(engine) => Box::pin(engine.render_folder(folder, release, options, access)).await,
            Backend::Socket(_) => Err(RenderError::permanent("a renderer behind a socket reads no local folder")),
            Backend::Refusing(message) => Err(RenderError::permanent(*message)),
        }
    }
}
