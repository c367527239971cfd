//! Checks out the files of one commit and of its submodules. Nothing else of the repository is kept.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    command::{Git, RemoteCommand},
    errors::{RemoteError, RemoteErrorKind},
    refs::check_commit_hash,
};
use crate::{
    address::Address,
    error::RenderError,
    fetch::{
        checkout::Checkout,
        context::{FetchContext, FetchGuard},
    },
    limits::TreeUsage,
    tree::{Gaps, Node, Tree},
};

const MAX_SUBMODULES: usize = 100;

/// The top repository or a submodule.
struct Module {
    address: Address,
    commit: String,
    /// Where its files go in the tree. This is empty for the top repository.
    path: PathBuf,
}

/// A submodule as `.gitmodules` declares it.
struct Submodule {
    /// This is an error if its URL is not valid or not allowed.
    address: Result<Address, RenderError>,
    commit: String,
    path: PathBuf,
}

/// What `git ls-tree` says of a commit.
struct Listing {
    /// The usage so far, with this commit's files added.
    usage: TreeUsage,
    /// The commits of the submodules by their paths. It is empty without a `.gitmodules`.
    submodule_commits: HashMap<String, String>,
}

/// A submodule that cannot be fetched becomes a gap, which fails only the builds that reach it.
pub async fn checkout(fetch: &FetchGuard, address: &Address, commit: &str) -> Result<Checkout, RenderError> {
    let mut checkout = fetch.run_blocking(|context| Checkout::new(&context.job)).await?;
    let mut usage = TreeUsage::new(fetch.limits);
    let top = Module { address: address.clone(), commit: commit.to_owned(), path: PathBuf::new() };
    let mut pending = checkout_module(fetch, &top, checkout.tree(), &mut usage).await?;
    let mut submodule_count = pending.len();
    let mut gaps = HashMap::new();
    while let Some(Submodule { address, commit, path }) = pending.pop() {
        if submodule_count > MAX_SUBMODULES {
            return Err(RenderError::permanent(format!("it has more submodules than the limit of {MAX_SUBMODULES}")));
        }
        let fetching = async {
            let module = Module { address: address?, commit, path: path.clone() };
            checkout_module(fetch, &module, checkout.tree(), &mut usage).await
        };
        match fetching.await {
            Ok(nested) => {
                submodule_count += nested.len();
                pending.extend(nested);
            }
            Err(error) => {
                let error = error.context(format_args!("the submodule {}", path.display()));
                gaps.insert(path, error);
            }
        }
    }
    checkout.gaps = Arc::new(Gaps::new(gaps));
    checkout.disk_bytes = usage.disk_bytes();
    Ok(checkout)
}

/// Writes the module's files into the tree, and returns its own submodules.
async fn checkout_module(
    fetch: &FetchGuard,
    module: &Module,
    tree: Tree,
    usage: &mut TreeUsage,
) -> Result<Vec<Submodule>, RenderError> {
    let Module { address, commit, .. } = module;
    check_commit_hash(commit)?;
    let path = module.path.clone();
    let work_tree = fetch.run_blocking(move |_| work_tree_at(&tree, &path)).await?;
    let repository = fetch.run_blocking(|context| context.job.new_folder()).await?;
    let git = Git { fetch, repository: Some(repository.path()) };
    init_repository(&git, commit).await?;
    fetch_commit(&git, repository.path(), address, commit, &[]).await?;

    // A small pack can stand for a huge tree, so the tree is measured before it is written.
    let ls_tree = git.run_local(&["ls-tree", "-r", "-t", "-l", "-z", commit], None).await?;
    let usage_before = *usage;
    let listing = fetch.run_blocking(move |_| parse_listing(&ls_tree, usage_before)).await?;
    *usage = listing.usage;
    git.run_local(&["read-tree", "--reset", "-u", commit], Some(&work_tree)).await?;
    if listing.submodule_commits.is_empty() {
        return Ok(Vec::new());
    }
    let blob = format!("--blob={commit}:.gitmodules");
    let gitmodules = git.run_local(&["config", "--no-includes", "--null", "--list", &blob], None).await?;
    Ok(submodules(fetch, module, &String::from_utf8_lossy(&gitmodules), listing.submodule_commits))
}

/// Returns the folder on disk for a module. It must be reached through no link, since git will write to it.
fn work_tree_at(tree: &Tree, path: &Path) -> Result<PathBuf, RenderError> {
    let node = tree.require(&Node::root(), path)?;
    if !node.is_folder || !node.links.is_empty() {
        return Err(RenderError::permanent("its place is not a folder"));
    }
    Ok(tree.absolute_path(&node))
}

/// Makes an empty repository for hashes of this commit's kind.
pub async fn init_repository(git: &Git<'_>, commit: &str) -> Result<(), RenderError> {
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    git.run_local(&["init", "--quiet", "--bare", "--template=", format], None).await.map(drop)
}

/// Fetches a commit without its history. `flags` are for `git fetch`.
pub async fn fetch_commit(
    git: &Git<'_>,
    repository: &Path,
    address: &Address,
    commit: &str,
    flags: &[&str],
) -> Result<(), RenderError> {
    const FETCH: &[&str] = &["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
    let shallow = [FETCH, &["--depth=1"], flags].concat();
    let only_commit = RemoteCommand { arguments: &shallow, operands: &[commit], timeout: git.fetch.time_left()? };
    let mut output = git.run_remote(&only_commit, address).await?;
    let needs_all_refs = matches!(output.result, Err(RemoteError { kind: RemoteErrorKind::NoFetchByCommit, .. }));
    if needs_all_refs {
        let operands = &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        let all_refs = RemoteCommand { arguments: FETCH, operands, timeout: git.fetch.time_left()? };
        output = git.run_remote(&all_refs, &output.address).await?;
    }

    // The download is counted before git's error is looked at, since passing the limit is one cause of such an error.
    let repository = repository.to_owned();
    git.fetch
        .run_blocking(move |context| {
            disable_expanding_attributes(&repository)?;
            count_packs(context, &repository)
        })
        .await?;

    let has_commit = match &output.result {
        Ok(_) if needs_all_refs => git.has_object(commit).await?,
        Ok(_) => true,
        Err(error) if error.kind == RemoteErrorKind::NoSuchCommit => false,
        Err(error) => return Err(git.explain(error, &output.address)),
    };
    if has_commit { Ok(()) } else { Err(RenderError::permanent(format!("{} has no commit {commit}", output.address))) }
}

/// These attributes would make files larger than they were measured.
fn disable_expanding_attributes(repository: &Path) -> Result<(), RenderError> {
    fs::create_dir_all(repository.join("info"))?;
    Ok(fs::write(repository.join("info/attributes"), "* -ident -working-tree-encoding\n")?)
}

fn count_packs(context: &FetchContext, repository: &Path) -> Result<(), RenderError> {
    for file in fs::read_dir(repository.join("objects/pack"))? {
        context.count_download(file?.metadata()?.len())?;
    }
    Ok(())
}

/// Parses the output of `git ls-tree -l -z`, and counts every entry against the limits.
fn parse_listing(ls_tree: &[u8], mut usage: TreeUsage) -> Result<Listing, RenderError> {
    let unreadable = || RenderError::transient("cannot check the commit out: git did not list the size of every file");
    let mut submodule_commits = HashMap::new();
    let mut has_gitmodules = false;
    for line in ls_tree.split(|byte| *byte == 0).filter(|line| !line.is_empty()) {
        let line = String::from_utf8_lossy(line);
        let (fields, path) = line.split_once('\t').ok_or_else(unreadable)?;
        let [_mode, kind, object, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(unreadable());
        };
        // Folders and submodules have no size.
        let size = if size == "-" { 0 } else { size.parse().map_err(|_| unreadable())? };
        usage.add_file(size)?;
        if path == ".gitmodules" {
            has_gitmodules = true;
        }
        if kind == "commit" {
            submodule_commits.insert(path.to_owned(), object.to_owned());
        }
    }
    if !has_gitmodules {
        submodule_commits.clear();
    }
    Ok(Listing { usage, submodule_commits })
}

/// Returns the submodules that `git clone --recurse-submodules` would fetch, with the first path last.
/// `gitmodules` is the output of `git config --null --list`.
fn submodules(
    context: &FetchContext,
    parent: &Module,
    gitmodules: &str,
    mut commits: HashMap<String, String>,
) -> Vec<Submodule> {
    let settings: HashMap<_, _> = gitmodules.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let mut modules = Vec::new();
    for (key, path) in &settings {
        let Some(section) = key.strip_suffix(".path") else { continue };
        let setting = |name: &str| settings.get(format!("{section}.{name}").as_str()).copied().unwrap_or_default();
        let Some(commit) = commits.remove(*path) else { continue };
        if setting("update") == "none" {
            continue;
        }
        let path = parent.path.join(path);
        let address = submodule_address(context, parent, setting("url"));
        modules.push(Submodule { address, commit, path });
    }
    modules.sort_by(|a, b| b.path.cmp(&a.path));
    modules
}

fn submodule_address(context: &FetchContext, parent: &Module, url: &str) -> Result<Address, RenderError> {
    let is_relative = url.starts_with("./") || url.starts_with("../");
    let address = if is_relative { parent.address.join(url)? } else { Address::parse(url)? };
    if address.scheme() == "oci" {
        return Err(RenderError::permanent("a registry is no Git repository"));
    }
    context.access.check(&address)?;
    Ok(address)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    #[test]
    fn a_file_whose_size_git_cannot_read_is_not_counted_as_empty() {
        let parse = |ls_tree: &str| parse_listing(ls_tree.as_bytes(), TreeUsage::new(Limits::DEFAULT));
        let listing = parse("040000 tree 1a       -\ta\x00100644 blob 2b      10\ta/b\x00").unwrap();
        assert_eq!(listing.usage.disk_bytes(), 2 * 4096 + 10);
        assert!(parse("100644 blob 2b     BAD\ta\x00").is_err());
        assert!(parse("100644 blob\x00").is_err());
    }
}
