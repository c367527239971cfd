//! Working trees that stand in for a branch of their repository, and the folder that stands in for one source.

use std::{collections::BTreeSet, path::PathBuf};

use desiredconfig_core::{
    api::{GitSource, Source, Spec},
    model::{Config, ConfigId},
};
use desiredconfig_render::{GitRef, Location, WorkingTree};

use crate::source::location;

/// A working tree with the content that one branch will have after a merge.
pub struct Checkout {
    pub folder: PathBuf,
    /// Each of these names the repository.
    pub urls: Vec<String>,
    /// The refs that the merge moves. A source at any other is read from the remote.
    pub refs: Vec<GitRef>,
}

/// What is known of a checkout's branches.
#[derive(Default)]
pub struct Branches {
    /// The branch to merge into, if the user has named it.
    pub base: Option<String>,
    pub checked_out: Option<String>,
    /// The branch that the remote's HEAD names.
    pub default: Option<String>,
}

/// A folder on this machine that stands in for one remote source of a config.
pub struct StandIn {
    pub config: ConfigId,
    /// The source's position in `resourcesFrom`.
    pub index: usize,
    pub folder: PathBuf,
    /// The texts of values files that come after the config's own.
    pub values: Vec<String>,
    pub release_name: Option<String>,
}

impl Checkout {
    /// Whether the location is in this repository, at any ref.
    pub fn holds(&self, location: &Location) -> bool {
        let is_same = |url: &String| git_head(url).repository().eq_ignore_ascii_case(&location.repository());
        matches!(location, Location::Git { .. }) && self.urls.iter().any(is_same)
    }

    fn stands_for(&self, location: &Location) -> bool {
        matches!(location, Location::Git { at, .. } if self.refs.contains(at)) && self.holds(location)
    }

    /// Whether the config reads the checkout under this spec. Only its status tells of a kustomization's remote bases.
    pub fn is_read_by(&self, spec: &Spec, stored: Option<&Config>) -> bool {
        let named: Vec<_> = git_locations(spec).filter(|location| self.holds(location)).collect();
        if !named.is_empty() {
            return named.iter().any(|location| self.stands_for(location));
        }
        let mut observed = stored.iter().flat_map(|config| &config.status).flat_map(|status| &status.observed_sources);
        observed.any(|source| source.kind == "Git" && self.holds(&git_head(&source.name)))
    }

    /// Returns the refs of this repository that the spec follows. A tag or a commit is not followed.
    pub fn followed_by(&self, spec: &Spec) -> Vec<GitRef> {
        let followed = |location| match location {
            Location::Git { at: at @ (GitRef::Head | GitRef::Branch(_)), .. } => Some(at),
            Location::Git { at: GitRef::Named(name), .. } => Some(GitRef::Branch(name)),
            _ => None,
        };
        git_locations(spec).filter(|location| self.holds(location)).filter_map(followed).collect()
    }

    /// Names the branch and the repository, without any credential.
    pub(super) fn describe(&self) -> String {
        let urls: Vec<_> = self.urls.iter().map(|url| git_head(url).redacted_url()).collect();
        format!("{} of {}", describe_ref(self.refs.first().unwrap_or(&GitRef::Head)), urls.join(" or "))
    }

    pub(super) fn working_trees(&self) -> impl Iterator<Item = WorkingTree> {
        let tree =
            |url: &String| WorkingTree { url: url.clone(), folder: self.folder.clone(), refs: self.refs.clone() };
        self.urls.iter().map(tree)
    }
}

impl Branches {
    /// Returns the refs that the merge moves, given those that the selected configs follow. Fails if the configs follow
    /// several branches, and nothing says which of them is meant.
    pub fn merged_refs(&self, followed: &[GitRef]) -> Result<Vec<GitRef>, String> {
        let name_of = |at: &GitRef| match at {
            GitRef::Branch(name) => Some(name.clone()),
            _ => self.default.clone(),
        };
        let names: BTreeSet<_> = followed.iter().filter_map(name_of).collect();
        let base =
            match (&self.base, names.len()) {
                (Some(base), _) => Some(base),
                (None, 0) => self.default.as_ref().or(self.checked_out.as_ref()),
                (None, 1) => names.first(),
                (None, _) => {
                    let likely = self.checked_out.iter().chain(&self.default).find(|name| names.contains(*name));
                    let list = names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
                    Some(likely.ok_or(format!(
                        "the configs follow the branches {list}: name the one to merge into with --base"
                    ))?)
                }
            };
        let moves_head = self.default.is_none() || self.default.as_ref() == base;
        Ok(base.cloned().map(GitRef::Branch).into_iter().chain(moves_head.then_some(GitRef::Head)).collect())
    }
}

pub(super) fn describe_ref(followed: &GitRef) -> String {
    match followed {
        GitRef::Branch(name) => format!("the branch {name}"),
        _ => "the default branch".to_owned(),
    }
}

fn git_head(url: &str) -> Location {
    Location::Git { url: url.to_owned(), at: GitRef::Head }
}

pub(super) fn git_location(git: &GitSource) -> Result<Location, &'static str> {
    let branch = git.branch.as_deref().map(|name| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned());
    location(&Source { git: Some(GitSource { branch, ..git.clone() }), ..Source::default() })
}

/// Returns the repositories of the sources and of their values files. The loader reports one that is invalid.
fn git_locations(spec: &Spec) -> impl Iterator<Item = Location> {
    let repositories = spec.resources_from.iter().flat_map(|source| {
        let values = source.helm.iter().flat_map(|helm| &helm.values_from);
        source.git.iter().chain(values.flat_map(|values| &values.git))
    });
    repositories.filter_map(|git| git_location(git).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkout_stands_for_one_branch() {
        let name = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let refs = |text: &str| -> Vec<_> {
            text.split(' ').map(|it| if it == "HEAD" { GitRef::Head } else { GitRef::Branch(it.into()) }).collect()
        };
        for (base, checked_out, default, followed, expected) in [
            ("", "feature", "main", "main HEAD", Some("main HEAD")),
            ("", "feature", "main", "release", Some("release")),
            ("", "feature", "main", "release HEAD", Some("main HEAD")),
            ("", "release", "main", "release main", Some("release")),
            ("", "main", "", "HEAD", Some("main HEAD")),
            ("", "", "", "HEAD", Some("HEAD")),
            ("release", "", "main", "main HEAD", Some("release")),
            ("", "feature", "", "release main", None),
        ] {
            let branches = Branches { base: name(base), checked_out: name(checked_out), default: name(default) };
            let merged = branches.merged_refs(&refs(followed)).ok();
            assert!(merged == expected.map(refs), "{base}, {checked_out}, {default}, {followed}");
        }
    }
}
