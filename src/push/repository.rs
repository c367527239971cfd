//! Which remotes a push is about.

use desiredconfig_render::{GitRef, Location};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::source::Remotes;

/// GitHub and GitLab serve SSH on port 443 under the first two names.
const HOST_ALIAS_PREFIXES: [&str; 3] = ["ssh.", "altssh.", "www."];

/// Stands for a Git repository's host and path, whatever the scheme, user, port and case of its URL. It is a digest, so it
/// has a fixed size and does not show the repository's name.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepositoryId(u64);

impl RepositoryId {
    /// Returns `None` if this is not the URL of a Git repository.
    pub fn of_url(url: &str) -> Option<Self> {
        let name = Location::Git { url: url.to_owned(), at: GitRef::Head }.repository().to_lowercase();
        let (authority, path) = name.strip_prefix("git:")?.split_once('/')?;
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => host,
            _ => authority,
        };
        let host = HOST_ALIAS_PREFIXES.iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host);
        let hash = digest(&SHA256, format!("{host}/{}", path.trim_end_matches(".git")).as_bytes());
        Some(Self(u64::from_be_bytes(*hash.as_ref().first_chunk()?)))
    }

    /// Returns `None` for a location that no push can change.
    fn of_followed(location: &Location) -> Option<Self> {
        match location {
            Location::Git { at: GitRef::Commit(_), .. } => None,
            Location::Git { url, .. } => Self::of_url(url),
            Location::Oci { .. } | Location::Url { .. } | Location::Chart { .. } => None,
        }
    }
}

/// Has this replica poll its remotes in these repositories.
pub fn poll(remotes: &Remotes, repositories: &[RepositoryId]) {
    remotes.poll_matching(|location| RepositoryId::of_followed(location).is_some_and(|id| repositories.contains(&id)));
}

/// Has this replica poll every remote that a push can change.
pub fn poll_all(remotes: &Remotes) {
    remotes.poll_matching(|location| RepositoryId::of_followed(location).is_some());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_url_of_a_repository_has_its_id_and_no_other_has() {
        let id = RepositoryId::of_url("https://example.com/team/shop.git");
        assert!(id.is_some());
        for (url, is_same) in [
            ("https://me:word@Example.com/Team/Shop/", true),
            ("http://example.com:3000/team/shop.GIT", true),
            ("git@example.com:team/shop.git", true),
            ("ssh://git@example.com:2222/team/shop", true),
            ("ssh://git@ssh.example.com:443/team/shop.git", true),
            ("https://example.org/team/shop.git", false),
            ("https://example.com/team/shop-2.git", false),
            ("https://example.com/team/shop/docs.git", false),
        ] {
            assert_eq!(RepositoryId::of_url(url) == id, is_same, "{url}");
        }
        assert_eq!(RepositoryId::of_url("https://[::1]/a"), RepositoryId::of_url("ssh://git@[::1]:2222/a"));
        assert_eq!(RepositoryId::of_url("shop"), None);
    }

    #[test]
    fn a_pinned_commit_is_not_polled_for_a_push() {
        let at = |at| RepositoryId::of_followed(&Location::Git { url: "https://example.com/a".into(), at });
        assert!(at(GitRef::Semver("1.x".into())).is_some() && at(GitRef::Commit("0".repeat(40))).is_none());
    }
}
