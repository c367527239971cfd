//! The URLs by which a kustomization names a folder in a Git repository.

use std::time::Duration;

/// It has no `Debug`, since the URL may hold a password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitUrl {
    pub repository: String,
    /// The folder in the repository.
    pub path: String,
    /// A branch, a tag or a commit.
    pub reference: Option<String>,
    /// The URL says where the repository's part ends. Otherwise that is taken to be after two segments.
    pub has_marker: bool,
    pub skips_submodules: bool,
    pub timeout: Option<Duration>,
}

impl GitUrl {
    /// Splits an entry as kustomize does. It returns `None` for what kustomize takes for no repository.
    pub fn parse(entry: &str) -> Option<Self> {
        let (address, query) = entry.split_once('?').unwrap_or((entry, ""));
        let (server, path) = split_server(strip_prefix(address, "git::").unwrap_or(address))?;
        let marked = split_at_marker(path);
        let (repository, folder) = marked.or_else(|| split_after_two_segments(path))?;
        let parameter = |name: &str| {
            let mut pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into_owned())
        };
        (!repository.is_empty()).then(|| Self {
            repository: format!("{server}{repository}"),
            path: folder.trim_start_matches('/').to_owned(),
            reference: parameter("ref").or_else(|| parameter("version")),
            has_marker: marked.is_some(),
            skips_submodules: parameter("submodules")
                .is_some_and(|it| ["0", "f", "false"].contains(&&*it.to_lowercase())),
            timeout: parameter("timeout").and_then(|text| parse_timeout(&text)),
        })
    }
}

/// As in kustomize, it is a number of seconds or a duration such as `1m30s`, and anything else means the default.
fn parse_timeout(text: &str) -> Option<Duration> {
    let timeout = text.parse().map(Duration::from_secs).ok().or_else(|| desiredconfig_core::api::parse_duration(text));
    timeout.filter(|timeout| !timeout.is_zero())
}

pub fn is_http(entry: &str) -> bool {
    ["https://", "http://"].iter().any(|scheme| strip_prefix(entry, scheme).is_some())
}

/// Returns all up to the path, with its `/` or `:`, and then the path.
fn split_server(address: &str) -> Option<(String, &str)> {
    let with_scheme = |scheme| Some((scheme, strip_prefix(address, scheme)?));
    let (scheme, rest) = ["https://", "http://", "ssh://"].into_iter().find_map(with_scheme).unwrap_or(("", address));
    let is_user = |name: &str| crate::address::has_only(name, "-") && !name.is_empty();
    let user_bytes = rest.split_once('@').filter(|(name, _)| is_user(name)).map_or(0, |(name, _)| name.len() + 1);
    let (user, rest) = rest.split_at(user_bytes);

    if let Some(path) = strip_prefix(rest, "github.com/").or_else(|| strip_prefix(rest, "github.com:")) {
        let is_ssh = scheme == "ssh://" || !user.is_empty();
        return Some((if is_ssh { format!("{user}github.com:") } else { "https://github.com/".to_owned() }, path));
    }
    let host_end = match scheme {
        "" if user.is_empty() => return None,
        "" => rest.find([':', '/'])?,
        _ => rest.find('/')?,
    };
    let (host, path) = rest.split_at(host_end + 1);
    Some((format!("{scheme}{user}{host}"), path))
}

fn split_at_marker(path: &str) -> Option<(&str, &str)> {
    // In Azure DevOps, the repository's name follows `_git/`.
    if let Some((_, rest)) = path.split_once("_git/") {
        let folder = rest.find('/').map_or("", |slash| &rest[slash..]);
        return Some(path.split_at(path.len() - folder.len()));
    }
    let after_suffix = || path.find(".git/").map(|start| path.split_at(start + ".git".len()));
    path.split_once("//").or_else(after_suffix).or(path.ends_with(".git").then_some((path, "")))
}

fn split_after_two_segments(path: &str) -> Option<(&str, &str)> {
    let mut slashes = path.match_indices('/').map(|(position, _)| position);
    slashes.next()?;
    Some(path.split_at(slashes.next().unwrap_or(path.len())))
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_into_repository_folder_and_ref() {
        for (entry, expected) in [
            ("https://example.com/a/b/c//d/e?ref=v1", "https://example.com/a/b/c d/e v1"),
            ("https://example.com/a/b/c/d?timeout=9&version=v1", "https://example.com/a/b c/d v1"),
            ("git::https://example.com/a.git/b?version=1&ref=x%2Fy", "https://example.com/a.git b x/y"),
            ("http://me:pw@example.com:81/a.git", "http://me:pw@example.com:81/a.git  "),
            ("https://example.com/a/b/_git/c/d", "https://example.com/a/b/_git/c d "),
            ("github.com/a/b/c?ref=main", "https://github.com/a/b c main"),
            ("GitHub.com:a/b.github.io", "https://github.com/a/b.github.io  "),
            ("ssh://git@github.com/a/b//c", "git@github.com:a/b c "),
            ("git@github.com/a/b", "git@github.com:a/b  "),
            ("git@example.com:a/b.git//c", "git@example.com:a/b.git c "),
            ("ssh://git@example.com:2222/a/b/c", "ssh://git@example.com:2222/a/b c "),
        ] {
            let GitUrl { repository, path, reference, .. } = GitUrl::parse(entry).unwrap();
            assert_eq!(format!("{repository} {path} {}", reference.unwrap_or_default()), expected);
        }
        for entry in ["", "../a/b", "example.com/a/b", "/a/b//c", "https://example.com/a", "a@b", "é", "file:///a/b"] {
            assert!(GitUrl::parse(entry).is_none(), "{entry}");
        }
    }
}
