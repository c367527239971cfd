//! Fetches one commit and its submodules, and joins them into one tree.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{command::Git, commit::Commit, last_commits::Scope};
use crate::{
    address::Address,
    error::RenderError,
    fetch::{
        checkout::Checkout,
        context::{FetchContext, FetchGuard},
    },
    tree::{Entry, Files, Tree},
};

const MAX_SUBMODULES: usize = 100;

/// The top repository or a submodule.
struct Module {
    address: Address,
    commit: Arc<Commit>,
    /// Where its files are in the tree. This is empty for the top repository.
    path: PathBuf,
}

/// A submodule as `.gitmodules` declares it.
struct Submodule {
    /// This is an error if its URL is not valid or not allowed.
    address: Result<Address, RenderError>,
    commit: String,
    path: PathBuf,
}

struct Modules {
    top: Arc<Commit>,
    /// A submodule comes after the one that holds it.
    submodules: Vec<Module>,
}

/// A submodule that cannot be fetched becomes a gap, which fails only the builds that reach it.
pub async fn checkout(
    fetch: &FetchGuard,
    address: &Address,
    commit: &str,
    last_commits: Scope<'_>,
) -> Result<Checkout, RenderError> {
    let commit = last_commits.fetch(fetch, address, commit).await?;
    let top = Module { address: address.clone(), commit, path: PathBuf::new() };
    let mut pending = submodules_of(fetch, &top).await?;
    let mut submodule_count = pending.len();
    let (mut submodules, mut gaps) = (Vec::new(), HashMap::new());
    while let Some(Submodule { address, commit, path }) = pending.pop() {
        if submodule_count > MAX_SUBMODULES {
            return Err(RenderError::permanent(format!("it has more submodules than the limit of {MAX_SUBMODULES}")));
        }
        let fetching = async {
            let address = address?;
            let commit = last_commits.fetch(fetch, &address, &commit).await?;
            let module = Module { address, commit, path: path.clone() };
            submodules_of(fetch, &module).await.map(|nested| (module, nested))
        };
        match fetching.await {
            Ok((module, nested)) => {
                submodules.push(module);
                submodule_count += nested.len();
                pending.extend(nested);
            }
            Err(error) => {
                let error = error.context(format_args!("the submodule {}", path.display()));
                gaps.insert(path, error);
            }
        }
    }
    let folder = top.commit.repository.folder.clone();
    Ok(Checkout::of(folder, Tree::of(Modules { top: top.commit, submodules }).with_gaps(gaps)))
}

/// Returns the submodules that `git clone --recurse-submodules` would fetch, with the first path last.
async fn submodules_of(fetch: &FetchGuard, parent: &Module) -> Result<Vec<Submodule>, RenderError> {
    let commit = parent.commit.clone();
    if fetch.run_blocking(move |_| commit.entry(Path::new(".gitmodules"))).await?.is_none() {
        return Ok(Vec::new());
    }
    let repository = &parent.commit.repository;
    let git = Git { fetch, repository: Some(repository.folder.path()) };
    let blob = format!("--blob={}:.gitmodules", repository.commit);
    let gitmodules = git.run_local(&["config", "--no-includes", "--null", "--list", &blob]).await?;

    let (commit, address, parent_path) = (parent.commit.clone(), parent.address.clone(), parent.path.clone());
    let find = move |context: &FetchContext| {
        let gitmodules = String::from_utf8_lossy(&gitmodules);
        let settings: HashMap<_, _> = gitmodules.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
        let mut by_path = BTreeMap::new();
        for (key, path) in &settings {
            context.time_left()?;
            let Some(section) = key.strip_suffix(".path") else { continue };
            let setting = |name: &str| settings.get(format!("{section}.{name}").as_str()).copied().unwrap_or_default();
            if setting("update") != "none"
                && let Some(commit) = commit.submodule_at(Path::new(path))?
            {
                let (address, path) = (submodule_address(context, &address, setting("url")), parent_path.join(path));
                by_path.insert(path.clone(), Submodule { address, commit, path });
            }
        }
        Ok(by_path.into_values().rev().collect())
    };
    fetch.run_blocking(find).await
}

fn submodule_address(context: &FetchContext, parent: &Address, url: &str) -> Result<Address, RenderError> {
    let is_relative = url.starts_with("./") || url.starts_with("../");
    let address = if is_relative { parent.join(url)? } else { Address::parse(url)? };
    if address.scheme() == "oci" {
        return Err(RenderError::permanent("a registry is no Git repository"));
    }
    context.access.check(&address)?;
    Ok(address)
}

impl Modules {
    /// Returns the commit that has the path, and the path within it.
    fn locate<'a>(&'a self, path: &'a Path) -> (&'a Commit, &'a Path) {
        let within = |module: &'a Module| Some((&*module.commit, path.strip_prefix(&module.path).ok()?));
        self.submodules.iter().rev().find_map(within).unwrap_or((&*self.top, path))
    }
}

impl Files for Modules {
    fn entry(&self, path: &Path) -> Result<Option<Entry>, RenderError> {
        let (commit, path) = self.locate(path);
        commit.entry(path)
    }

    fn list(&self, folder: &Path) -> Result<Vec<OsString>, RenderError> {
        let (commit, folder) = self.locate(folder);
        commit.list(folder)
    }

    fn read(&self, file: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>, RenderError> {
        let (commit, file) = self.locate(file);
        commit.read(file, max_bytes)
    }

    fn content_id(&self, file: &Path) -> Result<String, RenderError> {
        let (commit, file) = self.locate(file);
        commit.content_id(file)
    }

    fn disk_bytes(&self) -> u64 {
        self.top.disk_bytes() + self.submodules.iter().map(|module| module.commit.disk_bytes()).sum::<u64>()
    }
}
