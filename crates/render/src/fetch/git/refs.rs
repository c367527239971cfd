//! Which commit a branch, a tag or a range of versions stands for now.

use std::collections::BTreeMap;

use super::command::Git;
use crate::{
    address::Address,
    fetch::trip::Underway,
    order::{Failure, GitRef, Revision},
    range::Range,
};

pub async fn look(trip: &Underway, address: &Address, at: &GitRef) -> Result<Revision, Failure> {
    let (commit, missing) = match at {
        GitRef::Commit(commit) => (Some(commit.trim().to_ascii_lowercase()), String::new()),
        GitRef::Head => (list(trip, address, &[], &["HEAD"]).await?.remove("HEAD"), "default branch".to_owned()),
        GitRef::Branch(name) => (named(trip, address, "heads", name).await?, format!("branch {name}")),
        GitRef::Tag(name) => (named(trip, address, "tags", name).await?, format!("tag {name}")),
        GitRef::Semver(text) => {
            let (range, tags) = (Range::parse(text)?, list(trip, address, &["--tags"], &[]).await?);
            let best = range.best(tags, |(name, _)| name.trim_start_matches("refs/tags/").to_owned());
            (best.map(|(_, commit)| commit), format!("tag in the range {text}"))
        }
    };
    let name = commit.ok_or_else(|| Failure::lasting(format!("{address} has no {missing}")))?;
    check_commit(&name)?;
    Ok(Revision { name, pin: String::new() })
}

pub fn check_commit(text: &str) -> Result<(), Failure> {
    if [40, 64].contains(&text.len()) && text.bytes().all(|it| it.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(Failure::lasting(format!("{text:?} is not a commit's whole hash, which has 40 or 64 hexadecimal digits")))
}

async fn named(trip: &Underway, address: &Address, kind: &str, name: &str) -> Result<Option<String>, Failure> {
    if name.is_empty() || name.starts_with('-') || name.contains(|it: char| it.is_control() || " ~^:?*[\\".contains(it))
    {
        return Err(Failure::lasting(format!("{name:?} is not a valid name for a branch or tag")));
    }
    let prefix = format!("refs/{kind}/");
    let full = format!("{prefix}{}", name.strip_prefix(&prefix).unwrap_or(name));
    Ok(list(trip, address, &[&format!("--{kind}")], &[&full, &format!("{full}^{{}}")]).await?.remove(&full))
}

/// The commits by their references' full names.
async fn list(
    trip: &Underway,
    address: &Address,
    flags: &[&str],
    patterns: &[&str],
) -> Result<BTreeMap<String, String>, Failure> {
    let (git, command) = (Git { trip, repository: None }, [&["ls-remote"], flags].concat());
    let (ended, address) = git.remote(&command, address, patterns, trip.limits.silence()).await?;
    if !ended.is_ok() {
        return Err(git.explain(&ended, &address));
    }
    // An annotated tag is followed by its commit, as `NAME^{}`, which so takes its place.
    let entry = |(commit, name): (&str, &str)| (name.trim_end_matches("^{}").to_owned(), commit.to_owned());
    let mut commits = BTreeMap::new();
    commits.extend(String::from_utf8_lossy(&ended.stdout).lines().filter_map(|line| line.split_once('\t')).map(entry));
    Ok(commits)
}
