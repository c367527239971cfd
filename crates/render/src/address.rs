//! URLs in their normal form. What is compared with the allowed prefixes is what is then fetched.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use super::order::{Failure, Location};

#[derive(Clone)]
pub struct Address {
    /// With no credential but what its query may hold. For SSH it keeps the user.
    pub url: Url,
    /// The user and password that were written into it.
    pub login: Option<(String, String)>,
    /// It was written as `user@host:path`, with a path that starts at the user's home.
    is_from_home: bool,
}

impl Address {
    /// An error never quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let text = text.trim();
        if text.contains(char::is_control) {
            return Err(invalid("it has a control character"));
        }
        if text.contains("://") || text.starts_with("file:") {
            return Self::new(Url::parse(text).map_err(invalid)?);
        }
        let is_scp = |(host, path): &(&str, &str)| {
            !host.contains('/') && !path.starts_with(':') && !path.contains(['@', '%', '?', '#'])
        };
        let (host, path) = text
            .split_once(':')
            .filter(is_scp)
            .ok_or_else(|| invalid("it must start with https://, ssh:// or oci://"))?;
        let url = Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).map_err(invalid)?;
        Ok(Self { is_from_home: !path.starts_with('/'), ..Self::new(url)? })
    }

    fn new(mut url: Url) -> Result<Self, Failure> {
        let default_port = match url.scheme() {
            "https" | "http" => None,
            "ssh" => Some(22),
            "oci" => Some(443),
            "file" => return Err(Failure::lasting("a file:// URL is never allowed")),
            _ => return Err(invalid("it must start with https://, ssh:// or oci://")),
        };
        let host = url.host_str().unwrap_or_default().to_ascii_lowercase();
        let is_plain = |name: &str, more: &str| {
            !name.starts_with('-') && name.chars().all(|it| it.is_ascii_alphanumeric() || more.contains(it))
        };
        if host.is_empty() || !is_plain(&host, "._-[]:") || url.fragment().is_some_and(|it| it.contains('@')) {
            return Err(invalid("it has no valid host; in a password, write / ? and # as %2F %3F and %23"));
        }
        url.set_host(Some(&host)).map_err(invalid)?;
        // A server may decode twice, or take these for separators, and so end up outside the prefix.
        let path = decode(&decode(url.path()));
        if path.split(['/', '\\', ';']).any(|part| part == "..") || path.contains(char::is_control) {
            return Err(invalid("its path hides a .. or a control character"));
        }
        let (user, password) = (decode(url.username()), url.password().map(decode));
        let is_ssh = url.scheme() == "ssh";
        if is_ssh && (!is_plain(&user, "._-+") || path.trim_start_matches('/').starts_with('-')) {
            return Err(invalid("its user or path is not a plain name"));
        }
        let login = (!is_ssh && (!user.is_empty() || password.is_some())).then(|| (user, password.unwrap_or_default()));
        url.set_fragment(None);
        let port = url.port().filter(|port| Some(*port) != default_port);
        let stripped = url.set_password(None).and(url.set_port(port));
        stripped.and(if is_ssh { Ok(()) } else { url.set_username("") }).map_err(|()| invalid("it has no host"))?;
        Ok(Self { url, login, is_from_home: false })
    }

    /// Where a link in the document at this address leads.
    pub fn join(&self, link: &str) -> Result<Self, Failure> {
        Self::new(self.url.join(link).map_err(invalid)?)
    }

    /// A relative path, with this address taken as a folder. The query stays.
    pub fn below(&self, path: &str) -> Result<Self, Failure> {
        let mut folder = self.url.clone();
        folder.set_path(&format!("{}/", self.url.path().trim_end_matches('/')));
        let mut url = folder.join(path).map_err(invalid)?;
        if url.authority() != self.url.authority() || url.scheme() != self.url.scheme() {
            return Self::new(url);
        }
        if url.query().is_none() && Url::parse(path).is_err() {
            url.set_query(self.url.query());
        }
        Ok(Self { url: Self::new(url)?.url, ..self.clone() })
    }

    pub fn scheme(&self) -> &str {
        self.url.scheme()
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The host, and the port unless it is the usual one.
    pub fn authority(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        (self.scheme(), self.authority()) == (other.scheme(), other.authority())
    }

    pub fn segments(&self) -> Vec<String> {
        self.url.path().trim_end_matches('/').split('/').skip(1).map(decode).collect()
    }

    pub fn for_git(&self) -> String {
        if !self.is_from_home {
            return self.url.to_string();
        }
        format!("{}:{}", self.url.authority(), decode(self.url.path().trim_start_matches('/')))
    }
}

/// Without the query, since signed URLs and some APIs keep a credential there.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_from_home {
            out.write_str(&self.for_git())
        } else {
            out.write_str(&self.url[..url::Position::AfterPath])
        }
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn invalid(cause: impl fmt::Display) -> Failure {
    Failure::lasting(format!("the URL is not valid: {cause}"))
}

impl Location {
    /// The URL without any credential.
    pub fn shown(&self) -> String {
        let (Self::Git { url, .. }
        | Self::Oci { url, .. }
        | Self::Url { url, .. }
        | Self::Chart { repository: url, .. }) = self;
        Address::parse(url).map_or_else(|_| "(an invalid URL)".to_owned(), |address| address.to_string())
    }

    /// For a chart in a registry, that of the chart itself.
    pub(super) fn address(&self) -> Result<Address, Failure> {
        let (url, kind, schemes): (_, _, &[&str]) = match self {
            Self::Git { url, .. } => (url, "git", &["https", "ssh", "http"]),
            Self::Oci { url, .. } => (url, "oci", &["oci"]),
            Self::Url { url, .. } => (url, "url", &["https", "http"]),
            Self::Chart { repository, .. } => (repository, "chart", &["https", "oci", "http"]),
        };
        let address = Address::parse(url)?;
        if !schemes.contains(&address.scheme()) {
            return Err(invalid(format_args!("for {kind} it must start with {}://", schemes.join(":// or "))));
        }
        if address.url.query().is_some() && (kind == "git" || address.scheme() == "oci") {
            return Err(invalid("it takes no query; the branch, tag and path have fields of their own"));
        }
        match self {
            Self::Chart { name, .. } if address.scheme() == "oci" => {
                let is_name = |it: char| it.is_ascii_alphanumeric() || "._-/".contains(it);
                if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_name) || name.contains("..") {
                    return Err(Failure::lasting(format!("{name:?} is not a chart's name")));
                }
                address.below(name)
            }
            _ => Ok(address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_is_normal_and_has_no_credential() {
        for (url, shown) in [
            (" HTTPS://me:hunter2@Git.Example.com:443/a/../b.git#x\n", "https://git.example.com/b.git"),
            ("https://hunter2@example.com/a.yaml?token=hunter2", "https://example.com/a.yaml"),
            ("ssh://git:hunter2@Example.com:22/a.git", "ssh://git@example.com/a.git"),
            ("git@example.com:team/a.git", "git@example.com:team/a.git"),
            ("git@example.com:/srv/a.git", "ssh://git@example.com/srv/a.git"),
            ("oci://me:hunter2@example.com:5000/a", "oci://example.com:5000/a"),
            ("https://me:hun/ter2@example.com/a", "(an invalid URL)"),
            ("https://me:12#hunter2@example.com/a", "(an invalid URL)"),
            ("me:hunter2@example.com/a", "(an invalid URL)"),
        ] {
            assert_eq!(Location::Url { url: url.to_owned(), sha256: None }.shown(), shown);
        }
    }

    #[test]
    fn nothing_that_a_program_could_take_for_a_flag_or_a_file_is_an_address() {
        for url in ["-x:a", "ssh://-x/a", "ssh://-x@example.com/a", "example.com:-x", "ext::sh", "/srv/a", "file:/a"] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_relative_path_keeps_the_form_and_the_login() {
        let below = |base, path| Address::parse(base).unwrap().below(path).unwrap();
        assert_eq!(below("git@example.com:team/a.git", "../b.git").for_git(), "git@example.com:team/b.git");
        assert_eq!(
            below("https://example.com/c?sig=1", "index.yaml").url.as_str(),
            "https://example.com/c/index.yaml?sig=1"
        );
        assert!(below("https://me:pw@example.com/c", "a.tgz").login.is_some());
        assert!(below("https://me:pw@example.com/c", "//example.org/a.tgz").login.is_none());
    }
}
