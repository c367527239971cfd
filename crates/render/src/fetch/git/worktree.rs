//! The files of one commit, and of its submodules. Nothing else of the repository is kept.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use super::{command::Git, refs::check_commit};
use crate::{
    address::Address,
    fetch::{
        checkout::Checkout,
        trip::{Trip, Underway},
    },
    limits::Tally,
    order::Failure,
    tree::{Node, Tree},
};

const MAX_SUBMODULES: usize = 100;

/// A repository, and where in the tree it goes.
struct Module {
    address: Address,
    commit: String,
    path: PathBuf,
}

pub async fn checkout(trip: &Underway, address: &Address, commit: &str) -> Result<Checkout, Failure> {
    let (mut checkout, mut tally) = (trip.run(|trip| Checkout::new(&trip.job)).await?, Tally::new(trip.limits));
    let mut ahead = vec![Module { address: address.clone(), commit: commit.to_owned(), path: PathBuf::new() }];
    for done in 0.. {
        let Some(module) = ahead.pop() else { break };
        let placed = place(trip, &module, checkout.tree(), &mut tally).await;
        ahead.extend(placed.map_err(|failure| if done == 0 { failure } else { within(&module.path, failure) })?);
        if done + ahead.len() > MAX_SUBMODULES {
            return Err(Failure::lasting(format!("it has more submodules than the limit of {MAX_SUBMODULES}")));
        }
    }
    checkout.weight = tally.weight();
    Ok(checkout)
}

fn within(path: &Path, failure: Failure) -> Failure {
    failure.about(format_args!("the submodule {}", path.display()))
}

/// Gives the module's own submodules.
async fn place(trip: &Underway, module: &Module, tree: Tree, tally: &mut Tally) -> Result<Vec<Module>, Failure> {
    let (Module { address, commit, .. }, path) = (module, module.path.clone());
    check_commit(commit)?;
    let target = trip.run(move |_| match tree.require(&Node::root(), path)? {
        node if node.is_folder && node.links.is_empty() => Ok(tree.on_disk(&node)),
        _ => Err(Failure::lasting("its place is not a folder")),
    });
    let (target, repository) = (target.await?, trip.job.folder().await?);
    let git = Git { trip, repository: Some(repository.path()) };
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    git.local(&["init", "--quiet", "--bare", "--template=", format], None).await?;
    fetch(&git, repository.path(), address, commit).await?;

    // A small pack can stand for a huge tree, so it is measured before it is written.
    let listing = git.local(&["ls-tree", "-r", "-t", "-l", "-z", commit], None).await?;
    let counted = *tally;
    let (counted, pinned) = trip.run(move |_| measure(&listing, counted)).await?;
    *tally = counted;
    git.local(&["read-tree", "--reset", "-u", commit], Some(&target)).await?;
    if pinned.is_empty() {
        return Ok(Vec::new());
    }
    let blob = format!("--blob={commit}:.gitmodules");
    let settings = git.local(&["config", "--no-includes", "--null", "--list", &blob], None).await?;
    submodules(trip, module, &String::from_utf8_lossy(&settings), pinned)
}

async fn fetch(git: &Git<'_>, repository: &Path, address: &Address, commit: &str) -> Result<(), Failure> {
    let (trip, command) = (git.trip, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1"]);
    let (mut ended, mut address) = git.remote(&command, address, &[commit], trip.time_left()?).await?;
    let is_whole = ended.stderr.contains("does not allow request for unadvertised object");
    if is_whole {
        // An old server gives only what a branch or a tag leads to.
        let all = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        (ended, address) = git.remote(&command[..4], &address, &all, trip.time_left()?).await?;
    }
    let repository = repository.to_owned();
    let count = move |trip: &Trip| {
        // These attributes would make files larger than they were measured.
        fs::create_dir_all(repository.join("info"))?;
        fs::write(repository.join("info/attributes"), "* -ident -working-tree-encoding\n")?;
        fs::read_dir(repository.join("objects/pack"))?.try_for_each(|file| trip.count(file?.metadata()?.len()))
    };
    trip.run(count).await?;
    let missing = || Failure::lasting(format!("{address} has no commit {commit}"));
    match ended.is_ok() {
        true if is_whole => git.local(&["cat-file", "-e", commit], None).await.map(drop).map_err(|_| missing()),
        true => Ok(()),
        false if ended.stderr.contains("not our ref") || ended.stderr.contains("couldn't find remote ref") => {
            Err(missing())
        }
        false => Err(git.explain(&ended, &address)),
    }
}

/// Counts what `ls-tree` lists. It also gives the commits of the submodules by their paths, if `.gitmodules` is there.
fn measure(listing: &[u8], mut tally: Tally) -> Result<(Tally, HashMap<String, String>), Failure> {
    let (mut pinned, mut has_list) = (HashMap::new(), false);
    for line in listing.split(|byte| *byte == 0).map(String::from_utf8_lossy) {
        let Some((about, path)) = line.split_once('\t') else { continue };
        let [_, kind, object, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        tally.add(size.parse().unwrap_or(0))?;
        has_list |= path == ".gitmodules";
        if kind == "commit" {
            pinned.insert(path.to_owned(), object.to_owned());
        }
    }
    Ok((tally, if has_list { pinned } else { HashMap::new() }))
}

/// Those that `git clone --recurse-submodules` would fetch.
fn submodules(
    trip: &Underway,
    parent: &Module,
    settings: &str,
    mut pinned: HashMap<String, String>,
) -> Result<Vec<Module>, Failure> {
    let settings: HashMap<_, _> = settings.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let mut modules = Vec::new();
    for (section, path) in settings.iter().filter_map(|(key, path)| Some((key.strip_suffix(".path")?, path))) {
        let setting = |name: &str| settings.get(&*format!("{section}.{name}")).copied().unwrap_or_default();
        let Some(commit) = pinned.remove(*path).filter(|_| setting("update") != "none") else { continue };
        let (path, url) = (parent.path.join(path), setting("url"));
        let is_relative = url.starts_with("./") || url.starts_with("../");
        let address = if is_relative { parent.address.below(url) } else { Address::parse(url) };
        let address = address.and_then(|address| match address.scheme() {
            "oci" => Err(Failure::lasting("a registry is no Git repository")),
            _ => trip.access.check(&address).map(|()| address),
        });
        modules.push(Module { address: address.map_err(|failure| within(&path, failure))?, commit, path });
    }
    modules.sort_by(|a, b| b.path.cmp(&a.path));
    Ok(modules)
}
