//! The way in: a renderer in this process, or one behind a socket.

use std::path::{Path, PathBuf};

use super::{
    engine::Engine,
    limits::Limits,
    order::{Access, Failure, Order, Release, Remote, Rendered, Revision},
    socket::Client,
};

/// Dropping one of its futures ends the programs that only it was waiting for.
pub struct Renderer(Place);

enum Place {
    Here(Engine),
    Behind(Client),
}

impl Renderer {
    /// Runs the programs on `PATH`. It costs nothing until it is first asked.
    pub fn local() -> Self {
        Self(Place::Here(Engine::new(Limits::DEFAULT, std::env::temp_dir())))
    }

    /// Asks `desiredconfig renderer` at this socket.
    pub fn at(socket: PathBuf) -> Self {
        Self(Place::Behind(Client::new(socket)))
    }

    /// Asks the remote for its revision, and fetches no more than that takes. `tenant` is as in an [`Order`].
    pub async fn look(&self, tenant: &str, remote: &Remote) -> Result<Revision, Failure> {
        match &self.0 {
            Place::Here(engine) => Box::pin(engine.look(tenant, remote)).await,
            Place::Behind(client) => client.look(tenant, remote).await,
        }
    }

    /// Fetches the revision unless it is in the cache, and renders it.
    pub async fn render(&self, order: &Order) -> Result<Rendered, Failure> {
        match &self.0 {
            Place::Here(engine) => Box::pin(engine.render(order)).await,
            Place::Behind(client) => client.render(order).await,
        }
    }

    /// For `-f`: builds a kustomization or renders a chart in a folder of the user's own.
    /// A chart's dependencies may come over plain HTTP only from these prefixes.
    pub async fn render_folder(
        &self,
        folder: &Path,
        release: &Release,
        prefixes: &[String],
    ) -> Result<Rendered, Failure> {
        let access = Access { prefixes: prefixes.to_vec(), is_trusted: true };
        match &self.0 {
            Place::Here(engine) => Box::pin(engine.render_folder(folder, release, access)).await,
            Place::Behind(_) => Err(Failure::lasting("a renderer behind a socket reads no local folder")),
        }
    }
}
