//! Which commit a branch, a tag or a range of versions stands for now.

use std::collections::BTreeMap;

use super::command::{Git, RemoteCommand, RemoteOutput};
use crate::{
    address::Address,
    error::RenderError,
    fetch::context::FetchGuard,
    protocol::{GitRef, Revision},
    range::Range,
};

pub async fn resolve(fetch: &FetchGuard, address: &Address, reference: &GitRef) -> Result<Revision, RenderError> {
    let missing = |what: &str| RenderError::permanent(format!("{address} has no {what}"));
    let commit = match reference {
        GitRef::Commit(commit) => commit.trim().to_ascii_lowercase(),
        GitRef::Head => {
            let mut commits = list_refs(fetch, address, &[], &["HEAD"]).await?;
            commits.remove("HEAD").ok_or_else(|| missing("default branch"))?
        }
        GitRef::Branch(name) => {
            find_ref(fetch, address, "heads", name).await?.ok_or_else(|| missing(&format!("branch {name}")))?
        }
        GitRef::Tag(name) => {
            find_ref(fetch, address, "tags", name).await?.ok_or_else(|| missing(&format!("tag {name}")))?
        }
        GitRef::Semver(text) => {
            let highest = highest_tag(fetch, address, &Range::parse(text)?).await?;
            highest.ok_or_else(|| missing(&format!("tag in the range {text}")))?
        }
        GitRef::Named(name) => {
            find_named(fetch, address, name).await?.ok_or_else(|| missing(&format!("branch or tag {name}")))?
        }
    };
    check_commit_hash(&commit)?;
    Ok(Revision { name: commit, pin: String::new() })
}

/// Returns the name of the tag by which a source has come to this commit, if it follows tags.
pub async fn tag_at(
    fetch: &FetchGuard,
    address: &Address,
    reference: &GitRef,
    commit: &str,
) -> Result<Option<String>, RenderError> {
    let short = |name: &str| name.strip_prefix("refs/tags/").unwrap_or(name).to_owned();
    match reference {
        GitRef::Tag(name) | GitRef::Named(name) => {
            Ok(find_ref(fetch, address, "tags", name).await?.filter(|found| found == commit).map(|_| short(name)))
        }
        GitRef::Semver(range) => {
            let tags = list_refs(fetch, address, &["--tags"], &[]).await?;
            let names = tags.iter().filter(|(_, found)| *found == commit).map(|(name, _)| short(name));
            Ok(Range::parse(range)?.highest(names, String::clone))
        }
        GitRef::Head | GitRef::Branch(_) | GitRef::Commit(_) => Ok(None),
    }
}

/// Fails unless the text is a whole SHA-1 or SHA-256 hash, which git cannot take for a flag or a ref.
pub fn check_commit_hash(text: &str) -> Result<(), RenderError> {
    if matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(RenderError::permanent(format!("{text:?} is not a commit's whole hash, which has 40 or 64 hexadecimal digits")))
}

async fn highest_tag(fetch: &FetchGuard, address: &Address, range: &Range) -> Result<Option<String>, RenderError> {
    let tags = list_refs(fetch, address, &["--tags"], &[]).await?;
    let highest = range.highest(tags, |(name, _)| name.trim_start_matches("refs/tags/").to_owned());
    Ok(highest.map(|(_, commit)| commit))
}

async fn find_named(fetch: &FetchGuard, address: &Address, name: &str) -> Result<Option<String>, RenderError> {
    check_ref_name(name)?;
    let full_names = if name.starts_with("refs/") {
        vec![name.to_owned()]
    } else {
        vec![format!("refs/heads/{name}"), format!("refs/tags/{name}")]
    };
    let peeled: Vec<_> = full_names.iter().map(|name| format!("{name}^{{}}")).collect();
    let patterns: Vec<_> = full_names.iter().chain(&peeled).map(String::as_str).collect();
    let mut commits = list_refs(fetch, address, &[], &patterns).await?;
    match (full_names.iter().find_map(|name| commits.remove(name)), Range::parse(name)) {
        (None, Ok(range)) if name.ends_with(".x") => highest_tag(fetch, address, &range).await,
        (commit, _) => Ok(commit),
    }
}

fn check_ref_name(name: &str) -> Result<(), RenderError> {
    let is_forbidden = |character: char| character.is_control() || " ~^:?*[\\".contains(character);
    if name.is_empty() || name.starts_with('-') || name.contains(is_forbidden) {
        return Err(RenderError::permanent(format!("{name:?} is not a valid name for a branch or tag")));
    }
    Ok(())
}

/// Returns the commit of `refs/KIND/NAME`, where the kind is `heads` or `tags`.
async fn find_ref(
    fetch: &FetchGuard,
    address: &Address,
    kind: &str,
    name: &str,
) -> Result<Option<String>, RenderError> {
    check_ref_name(name)?;
    let prefix = format!("refs/{kind}/");
    let full_name = format!("{prefix}{}", name.strip_prefix(&prefix).unwrap_or(name));
    let peeled_name = format!("{full_name}^{{}}");
    let mut commits = list_refs(fetch, address, &[&format!("--{kind}")], &[&full_name, &peeled_name]).await?;
    Ok(commits.remove(&full_name))
}

/// Runs `git ls-remote`, and returns the commits by the full names of their refs.
async fn list_refs(
    fetch: &FetchGuard,
    address: &Address,
    flags: &[&str],
    patterns: &[&str],
) -> Result<BTreeMap<String, String>, RenderError> {
    let git = Git { fetch, repository: None };
    let arguments = [&["ls-remote"], flags].concat();
    let command = RemoteCommand { arguments: &arguments, operands: patterns, timeout: fetch.limits.silence_timeout() };
    let RemoteOutput { address, result } = git.run_remote(&command, address).await?;
    let stdout = result.map_err(|error| git.explain(&error, &address))?;
    let mut commits = BTreeMap::new();
    for line in String::from_utf8_lossy(&stdout).lines() {
        let Some((object, name)) = line.split_once('\t') else { continue };
        // An annotated tag is followed by a line `NAME^{}` with its commit, which replaces the tag's own object.
        commits.insert(name.trim_end_matches("^{}").to_owned(), object.to_owned());
    }
    Ok(commits)
}
