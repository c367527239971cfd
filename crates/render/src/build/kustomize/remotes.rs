//! Fetches the remote bases, files and charts that a kustomization names.

use std::{path::PathBuf, sync::Arc};

use super::git_url::{GitUrl, is_http};
use crate::{
    build::{context::BuildContext, discover::has_manifest_extension, parse::decode_text},
    error::RenderError,
    fetch::Checkout,
    limits::Limits,
    protocol::{GitRef, Location, ResolvedRemote},
    tree::{Node, Tree},
};

/// What an entry of a kustomization may name.
#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    File,
    Folder,
    FileOrFolder,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RemoteEntry {
    Base(GitUrl),
    File(String),
    /// The URL's form fits both.
    BaseOrFile(GitUrl, String),
    Chart(Location),
}

/// The file or folder that a remote entry stands for.
pub struct Fetched {
    pub checkout: Arc<Checkout>,
    pub tree: Tree,
    pub node: Node,
    /// The remote's URL without any credential.
    pub label: String,
}

impl RemoteEntry {
    /// Returns `None` for a local path.
    pub fn parse(entry: &str, kind: EntryKind) -> Result<Option<Self>, RenderError> {
        let base = GitUrl::parse(entry).filter(|_| kind != EntryKind::File);
        let may_be_file = is_http(entry) && kind != EntryKind::Folder;
        let is_named_as_file = has_manifest_extension(entry.split('?').next().unwrap_or_default().as_ref());
        Ok(Some(match base {
            Some(base) if !may_be_file || (base.has_marker && !is_named_as_file) => Self::Base(base),
            Some(base) if !is_named_as_file => Self::BaseOrFile(base, entry.to_owned()),
            _ if may_be_file => Self::File(entry.to_owned()),
            // The entry is not quoted, since it may hold a password.
            _ if entry.contains("://") => {
                return Err(RenderError::permanent(
                    "it names a URL that cannot be used there: a file needs https://, and a base needs https:// or \
                     ssh:// and a repository's path",
                ));
            }
            _ => return Ok(None),
        }))
    }
}

/// Fetches an entry, and adds its remote to `resolved`. A remote that is there already keeps its revision.
pub async fn fetch(
    context: &BuildContext<'_>,
    entry: &RemoteEntry,
    resolved: &mut Vec<ResolvedRemote>,
) -> Result<Fetched, RenderError> {
    let file_location = |url: &String| Location::Url { url: url.clone(), sha256: None };
    let mut download = Download { context, resolved };
    match entry {
        RemoteEntry::Base(base) => download.base(base).await,
        RemoteEntry::File(url) => download.file(&file_location(url)).await,
        RemoteEntry::Chart(location) => download.take(location, None).await,
        RemoteEntry::BaseOrFile(_, url) if download.known(&file_location(url)).is_some() => {
            download.file(&file_location(url)).await
        }
        RemoteEntry::BaseOrFile(base, url) => {
            let count = download.resolved.len();
            let as_base = match download.base(base).await {
                Err(error) if !error.is_transient => error,
                result => return result,
            };
            // A Git host answers the URL of a missing folder or ref with a web page.
            let as_file = match download.file(&file_location(url)).await {
                Ok(fetched) if !is_web_page(context, &fetched).await? => return Ok(fetched),
                Ok(_) => RenderError::permanent("it is a web page"),
                Err(error) => error,
            };
            download.resolved.truncate(count);
            Err(as_file.context(format_args!("{as_base}; and as a file")))
        }
    }
}

async fn is_web_page(context: &BuildContext<'_>, file: &Fetched) -> Result<bool, RenderError> {
    let (tree, node, limits) = (file.checkout.tree(), file.node.clone(), context.job.limits());
    context.job.read_files(move || Ok(tree.read(&node, &limits)?.trim_ascii_start().starts_with(b"<"))).await
}

struct Download<'a> {
    context: &'a BuildContext<'a>,
    resolved: &'a mut Vec<ResolvedRemote>,
}

impl Download<'_> {
    async fn base(&mut self, base: &GitUrl) -> Result<Fetched, RenderError> {
        let job = self.context.job.clone();
        let mut fetched = match base.timeout {
            Some(timeout) => tokio::time::timeout(timeout, self.base_at_ref(base)).await.map_err(|_| {
                RenderError::transient(format!("a remote base was not fetched within its timeout of {timeout:?}"))
            })??,
            None => self.base_at_ref(base).await?,
        };
        if base.skips_submodules {
            let (tree, path, limits) = (fetched.tree.clone(), base.path.clone(), job.limits());
            let leave_out = move || {
                let tree = without_submodules(&tree, &limits)?;
                tree.require(&Node::root(), path)?;
                Ok(tree)
            };
            fetched.tree = job.read_files(leave_out).await?;
        }
        Ok(fetched)
    }

    async fn base_at_ref(&mut self, base: &GitUrl) -> Result<Fetched, RenderError> {
        let at = |at| Location::Git { url: base.repository.clone(), at };
        let path = Some(PathBuf::from(&base.path));
        let name = base.reference.as_deref().unwrap_or("HEAD");
        if let Some(reference) = unambiguous_ref(name) {
            return self.take(&at(reference), path).await;
        }
        // As in git, a tag comes before a branch of the same name.
        let (tag, branch) = (at(GitRef::Tag(name.to_owned())), at(GitRef::Branch(name.to_owned())));
        if self.known(&tag).is_none() && self.known(&branch).is_some() {
            return self.take(&branch, path).await;
        }
        let remote = match self.resolve(&tag).await {
            Err(as_tag) if !as_tag.is_transient => self.resolve(&branch).await.map_err(|as_branch| {
                if as_branch.is_transient || as_branch == as_tag { as_branch } else { as_branch.context(as_tag) }
            }),
            result => result,
        };
        self.check_out(remote?, path).await
    }

    async fn file(&mut self, location: &Location) -> Result<Fetched, RenderError> {
        let fetched = self.take(location, None).await?;
        if fetched.node.is_folder {
            return Err(RenderError::permanent(format!(
                "{} is an archive, which kustomize cannot read",
                fetched.label
            )));
        }
        Ok(fetched)
    }

    async fn take(&mut self, location: &Location, path: Option<PathBuf>) -> Result<Fetched, RenderError> {
        let remote = self.resolve(location).await?;
        self.check_out(remote, path).await
    }

    fn known(&self, location: &Location) -> Option<&ResolvedRemote> {
        self.resolved.iter().chain(&self.context.options.resolved).find(|known| known.remote.location == *location)
    }

    async fn resolve(&self, location: &Location) -> Result<ResolvedRemote, RenderError> {
        self.context.check_pinned(location)?;
        let (remote, fetcher) = self.context.fetcher.for_remote(location)?;
        let revision = match self.known(location) {
            Some(known) => known.revision.clone(),
            None => fetcher
                .resolve(location)
                .await
                .map_err(|error| RenderError { message: fetcher.redact(&error.message), ..error })?,
        };
        Ok(ResolvedRemote { remote, revision })
    }

    /// Without a `path`, this gives the one file of a URL or the folder in a chart's package.
    async fn check_out(&mut self, remote: ResolvedRemote, path: Option<PathBuf>) -> Result<Fetched, RenderError> {
        let location = &remote.remote.location;
        let (_, fetcher) = self.context.fetcher.for_remote(location)?;
        let checkout = fetcher.checkout(location, &remote.revision).await;
        let checkout = checkout.map_err(|error| RenderError { message: fetcher.redact(&error.message), ..error })?;
        let label = location.redacted_url();
        let (tree, path) = (checkout.tree(), path.unwrap_or_else(|| checkout.default_path.clone()));
        let node = self.context.job.read_files(move || tree.require(&Node::root(), path)).await;
        let node = node.map_err(|error| error.context(format_args!("{label} at {}", remote.revision.name)))?;
        if !self.resolved.contains(&remote) {
            self.resolved.push(remote);
        }
        Ok(Fetched { tree: checkout.tree(), checkout, node, label })
    }
}

/// Returns the tree in which a lookup fails once it reaches a submodule. It blocks.
fn without_submodules(tree: &Tree, limits: &Limits) -> Result<Tree, RenderError> {
    let Some(file) = tree.first_file(&Node::root(), &[".gitmodules"])? else { return Ok(tree.clone()) };
    let text = decode_text(&tree.read(&file, limits)?, ".gitmodules")?;
    let settings = text.lines().filter_map(|line| line.split_once('='));
    let paths = settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| path.trim().trim_matches('"'));
    let cause =
        |path| RenderError::permanent(format!("{path} is a submodule, and the base's URL has submodules=false"));
    Ok(tree.clone().with_gaps(paths.map(|path| (PathBuf::from(path), cause(path))).collect()))
}

fn unambiguous_ref(name: &str) -> Option<GitRef> {
    if name == "HEAD" {
        Some(GitRef::Head)
    } else if matches!(name.len(), 40 | 64) && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        Some(GitRef::Commit(name.to_owned()))
    } else {
        let branch = name.strip_prefix("refs/heads/").map(|name| GitRef::Branch(name.to_owned()));
        branch.or_else(|| name.strip_prefix("refs/tags/").map(|name| GitRef::Tag(name.to_owned())))
    }
}
