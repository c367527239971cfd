//! One name for a repository, however a location spells it.

use crate::{Location, address::Address};

impl Location {
    /// Returns a name that is the same for every location in one repository, whatever its ref, credential, user name
    /// or scheme. The name is for comparing, and is not a URL to fetch.
    ///
    /// It leaves out a URL's query, which may hold a credential. All invalid locations share one name.
    pub fn repository(&self) -> String {
        let Ok(address) = self.address() else {
            return "(an invalid URL)".to_owned();
        };
        let (authority, path) = (address.authority(), normal_path(&address));
        match self {
            Self::Git { .. } => git_name(authority, path.strip_suffix(".git").unwrap_or(&path)),
            Self::Url { .. } => address.to_string(),
            Self::Chart { name, .. } if address.scheme() != "oci" => format!("chart:{authority}/{path}#{name}"),
            // The address of a chart in a registry already ends in the chart's name.
            Self::Oci { .. } | Self::Chart { .. } => format!("oci:{}/{path}", registry_name(authority)),
        }
    }
}

/// Returns the decoded path without leading, trailing or doubled slashes.
fn normal_path(address: &Address) -> String {
    let mut segments = address.segments();
    segments.retain(|segment| !segment.is_empty());
    segments.join("/")
}

/// Azure DevOps has another host and path for SSH than for HTTPS.
fn git_name(authority: &str, path: &str) -> String {
    match (authority, path.strip_prefix("v3/").and_then(|path| path.rsplit_once('/'))) {
        ("ssh.dev.azure.com", Some((project, name))) => format!("git:dev.azure.com/{project}/_git/{name}"),
        _ => format!("git:{authority}/{path}"),
    }
}

/// Docker Hub answers to three names.
fn registry_name(authority: &str) -> &str {
    match authority {
        "index.docker.io" | "registry-1.docker.io" => "docker.io",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{GitRef, OciRef};

    fn git(url: &str) -> Location {
        Location::Git { url: url.to_owned(), at: GitRef::Head }
    }

    fn oci(url: &str, tag: &str) -> Location {
        Location::Oci { url: url.to_owned(), at: OciRef::Tag(tag.to_owned()) }
    }

    fn chart(repository: &str, name: &str, version: &str) -> Location {
        Location::Chart {
            repository: repository.to_owned(),
            name: name.to_owned(),
            version: Some(version.to_owned()),
            digest: None,
            ignores_index_digest: false,
        }
    }

    fn url(url: &str) -> Location {
        Location::Url { url: url.to_owned(), sha256: None }
    }

    #[test]
    fn every_spelling_of_a_repository_has_one_name_and_no_other_repository_has_it() {
        let at_tag = Location::Git { url: "https://example.com/team/a".to_owned(), at: GitRef::Tag("v1".to_owned()) };
        for (location, expected) in [
            (at_tag, "git:example.com/team/a"),
            (git("https://me:hunter2@Example.COM:443/team/a.git/"), "git:example.com/team/a"),
            (git("http://example.com:80/team/a/"), "git:example.com/team/a"),
            (git("ssh://deploy@example.com:22/team/a.git"), "git:example.com/team/a"),
            (git("git@Example.com:team/a.git"), "git:example.com/team/a"),
            (git("git@example.com:/team/a"), "git:example.com/team/a"),
            (git("git@ssh.dev.azure.com:v3/acme/Web%20Shop/a"), "git:dev.azure.com/acme/Web Shop/_git/a"),
            (git("https://acme@dev.azure.com/acme/Web%20Shop/_git/a"), "git:dev.azure.com/acme/Web Shop/_git/a"),
            (git("https://example.com:8443/team/a"), "git:example.com:8443/team/a"),
            (git("https://example.com/team/b.git"), "git:example.com/team/b"),
            (git("https://example.org/team/a.git"), "git:example.org/team/a"),
            (oci("oci://example.com/team/a", "1"), "oci:example.com/team/a"),
            (oci("oci://me:hunter2@Example.com:443/team/a/", "2"), "oci:example.com/team/a"),
            (oci("oci://index.docker.io/team/a", "1"), "oci:docker.io/team/a"),
            (chart("oci://example.com/team/", "a", "1.0.0"), "oci:example.com/team/a"),
            (chart("https://example.com/charts", "a", "1.0.0"), "chart:example.com/charts#a"),
            (chart("https://me:hunter2@example.com/charts/?sig=hunter2", "a", "2.x"), "chart:example.com/charts#a"),
            (chart("https://example.com/charts", "b", "1.0.0"), "chart:example.com/charts#b"),
            (url("https://me:hunter2@Example.com:443/a.yaml?token=hunter2"), "https://example.com/a.yaml"),
            (url("https://example.com/b.yaml"), "https://example.com/b.yaml"),
            (git("https://me:hun/ter2@example.com/a"), "(an invalid URL)"),
        ] {
            assert_eq!(location.repository(), expected, "{}", location.redacted_url());
        }
    }
}
