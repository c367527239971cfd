//! The way in: a renderer in this process, or one behind a socket.

use std::path::{Path, PathBuf};

use super::order::{Failure, Order, Release, Remote, Rendered, Revision};

pub struct Renderer;

impl Renderer {
    /// Runs the programs on `PATH`. It costs nothing until it is first asked.
    pub fn local() -> Self {
        Self
    }

    /// Asks `desiredconfig renderer` at this socket.
    pub fn at(_socket: PathBuf) -> Self {
        Self
    }

    /// Asks the remote for its revision, and fetches no more than that takes.
    pub async fn look(&self, _remote: &Remote) -> Result<Revision, Failure> {
        unimplemented!()
    }

    /// Fetches the revision unless it is in the cache, and renders it.
    pub async fn render(&self, _order: &Order) -> Result<Rendered, Failure> {
        unimplemented!()
    }

    /// For `-f`: builds a kustomization or renders a chart in a folder of the user's own.
    pub async fn render_folder(&self, _folder: &Path, _release: &Release) -> Result<Rendered, Failure> {
        unimplemented!()
    }
}
