//! The renderer's work, wherever it is asked from.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    build::Build,
    fetch::{Fetch, Stores},
    limits::Limits,
    order::{Access, Failure, Order, Release, Remote, Rendered, Revision},
    tree::{Node, Tree},
    workshop::{Job, Workshop, blocking},
};

const MAX_MESSAGE: usize = 2000;

pub struct Engine {
    stores: Arc<Stores>,
    shop: Arc<Workshop>,
}

impl Engine {
    pub fn new(limits: Limits, parent: PathBuf) -> Self {
        Self { stores: Arc::new(Stores::new(limits)), shop: Workshop::new(limits, parent) }
    }

    pub async fn look(&self, tenant: &str, remote: &Remote) -> Result<Revision, Failure> {
        let fetch = Fetch::new(self.job(tenant, remote.access.is_trusted), self.stores.clone(), remote)?;
        fetch.look(&remote.location).await.map_err(|failure| presentable(failure, Some(&fetch)))
    }

    pub async fn render(&self, order: &Order) -> Result<Rendered, Failure> {
        let Order { tenant, remote, revision, path, release, age_keys } = order;
        let job = self.job(tenant, remote.access.is_trusted);
        let fetch = Fetch::new(job.clone(), self.stores.clone(), remote)?;
        let rendered = async {
            let checkout = fetch.checkout(&remote.location, revision).await?;
            // As in a URL, a leading slash means the root.
            let path = Path::new(path.trim().trim_start_matches('/'));
            let path = if path.iter().all(|step| step == ".") { &checkout.start } else { path };
            let build = Build { job, tree: checkout.tree(), release, age_keys, fetch: &fetch };
            build.path(Node::root(), path.to_owned()).await
        };
        rendered.await.map_err(|failure| presentable(failure, Some(&fetch)))
    }

    pub async fn render_folder(&self, folder: &Path, release: &Release, access: Access) -> Result<Rendered, Failure> {
        let (job, name) = (self.job("", true), folder.to_owned());
        let start = blocking(move || {
            let real =
                name.canonicalize().map_err(|it| Failure::lasting(format!("cannot read {}: {it}", name.display())))?;
            Ok(Node { name, path: real.iter().skip(1).collect(), is_folder: real.is_dir(), links: Vec::new() })
        });
        let fetch = Fetch::anonymous(job.clone(), self.stores.clone(), access);
        let build = Build { job, tree: Tree::new(Path::new("/")), release, age_keys: &[], fetch: &fetch };
        build.path(start.await?, PathBuf::new()).await.map_err(|failure| presentable(failure, None))
    }

    /// Drops what has not been used for long.
    pub fn sweep(&self) {
        self.stores.sweep();
    }

    fn job(&self, tenant: &str, is_trusted: bool) -> Job {
        Job { shop: self.shop.clone(), tenant: tenant.to_owned(), is_trusted }
    }
}

/// Work that is being cancelled may still hold the workshop when the process ends.
impl Drop for Engine {
    fn drop(&mut self) {
        self.shop.clear();
    }
}

/// One line of bounded length, with no credential and nothing that a terminal would act on.
fn presentable(failure: Failure, fetch: Option<&Fetch>) -> Failure {
    let message = fetch.map_or_else(|| failure.message.clone(), |fetch| fetch.hide_in(&failure.message));
    let words = message.split(|it: char| it.is_control() || it == ' ').filter(|word| !word.is_empty());
    let mut message = words.collect::<Vec<_>>().join(" ");
    if message.len() > MAX_MESSAGE {
        // A program's last words are often the cause.
        let cut =
            message.floor_char_boundary(MAX_MESSAGE / 2)..message.ceil_char_boundary(message.len() - MAX_MESSAGE / 2);
        message.replace_range(cut, " … ");
    }
    Failure { message, ..failure }
}
