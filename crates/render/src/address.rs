//! URLs in their normal form. The same form is compared with the allowed prefixes and then fetched.

use std::fmt;

use desiredconfig_http::BasicAuth;
use http::Uri;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{error::RenderError, protocol::Location};

const UNKNOWN_SCHEME: &str = "it must start with https://, ssh:// or oci://";

/// A validated URL. It is displayed without any credential.
#[derive(Clone)]
pub struct Address {
    /// The URL without its user and password, except that an SSH URL keeps its user. The query may hold a credential.
    pub url: Url,
    /// The user and password that were written into the URL.
    pub auth: Option<BasicAuth>,
    /// The URL was written as `user@host:path`, with a path that is relative to the user's home.
    is_home_relative: bool,
}

impl Address {
    /// An error never quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, RenderError> {
        let text = text.trim();
        if text.contains(char::is_control) {
            return Err(invalid("it has a control character"));
        }
        if text.contains("://") || text.starts_with("file:") {
            return Self::from_url(Url::parse(text).map_err(invalid)?);
        }
        Self::parse_scp_like(text)
    }

    /// Parses SSH's short form, `user@host:path`.
    fn parse_scp_like(text: &str) -> Result<Self, RenderError> {
        let (host, path) = text.split_once(':').ok_or_else(|| invalid(UNKNOWN_SCHEME))?;
        if host.contains('/') || path.starts_with(':') || path.contains(['@', '?', '#']) {
            return Err(invalid(UNKNOWN_SCHEME));
        }
        // Git sends this form's path as it is written, and Azure DevOps writes a space in it as `%20`.
        let escaped_path = path.trim_start_matches('/').replace('%', "%25");
        let url = Url::parse(&format!("ssh://{host}/{escaped_path}")).map_err(invalid)?;
        Ok(Self { is_home_relative: !path.starts_with('/'), ..Self::from_url(url)? })
    }

    fn from_url(mut url: Url) -> Result<Self, RenderError> {
        let default_port = match url.scheme() {
            // `Url` has already dropped the default port of these.
            "https" | "http" => None,
            "ssh" => Some(22),
            "oci" => Some(443),
            "file" => return Err(RenderError::permanent("a file:// URL is never allowed")),
            _ => return Err(invalid(UNKNOWN_SCHEME)),
        };
        let host = url.host_str().unwrap_or_default().to_ascii_lowercase();
        // A `#` in a password makes the user look like the host, and leaves the `@` in the fragment.
        let has_split_password = url.fragment().is_some_and(|fragment| fragment.contains('@'));
        if host.is_empty() || !is_plain_name(&host, "._-[]:") || has_split_password {
            return Err(invalid("it has no valid host; in a password, write / ? and # as %2F %3F and %23"));
        }
        url.set_host(Some(&host)).map_err(invalid)?;

        // A server may decode twice, or take `\` and `;` for separators, and so end up outside the allowed prefix.
        let path = decode(&decode(url.path()));
        if path.split(['/', '\\', ';']).any(|segment| segment == "..") || path.contains(char::is_control) {
            return Err(invalid("its path hides a .. or a control character"));
        }

        let no_host = |()| invalid("it has no host");
        let mut auth = None;
        if url.scheme() == "ssh" {
            let path_looks_like_flag = path.trim_start_matches('/').starts_with('-');
            if !is_plain_name(&decode(url.username()), "._-+") || path_looks_like_flag {
                return Err(invalid("its user or path is not a plain name"));
            }
        } else {
            auth = BasicAuth::from_url(&url);
            url.set_username("").map_err(no_host)?;
        }
        url.set_password(None).map_err(no_host)?;
        url.set_fragment(None);
        if url.port() == default_port {
            url.set_port(None).map_err(no_host)?;
        }
        Ok(Self { url, auth, is_home_relative: false })
    }

    /// Resolves a link in the document at this address, as a browser does.
    pub fn resolve_link(&self, link: &str) -> Result<Self, RenderError> {
        Self::from_url(self.url.join(link).map_err(invalid)?)
    }

    /// Resolves a path or URL with this address taken as a folder. A result on the same server keeps the user and
    /// password, and a relative one also keeps the query unless it has its own.
    pub fn join(&self, path: &str) -> Result<Self, RenderError> {
        let mut folder = self.url.clone();
        folder.set_path(&format!("{}/", self.url.path().trim_end_matches('/')));
        let mut url = folder.join(path).map_err(invalid)?;
        if url.authority() != self.url.authority() || url.scheme() != self.url.scheme() {
            return Self::from_url(url);
        }
        let is_relative = Url::parse(path).is_err();
        if is_relative && url.query().is_none() {
            url.set_query(self.url.query());
        }
        Ok(Self { url: Self::from_url(url)?.url, ..self.clone() })
    }

    pub fn scheme(&self) -> &str {
        self.url.scheme()
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Returns the host, and the port unless it is the scheme's default.
    pub fn authority(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    /// Returns the scheme, host and port, which are what a proxy and a connection are chosen by.
    pub fn origin(&self) -> Result<Uri, RenderError> {
        format!("{}://{}/", self.scheme(), self.authority()).parse().map_err(invalid)
    }

    pub fn has_same_origin(&self, other: &Self) -> bool {
        self.scheme() == other.scheme() && self.authority() == other.authority()
    }

    /// Returns the decoded segments of the path.
    pub fn segments(&self) -> Vec<String> {
        let segments = self.url.path().trim_end_matches('/').split('/').skip(1).map(decode);
        // Both forms of an SSH URL have a space for `%20`, so that a prefix in one form covers a URL in the other.
        segments.map(|segment| if self.scheme() == "ssh" { segment.replace("%20", " ") } else { segment }).collect()
    }

    /// Returns the URL for git's command line.
    pub fn git_url(&self) -> String {
        if self.is_home_relative {
            format!("{}:{}", self.url.authority(), decode(self.url.path().trim_start_matches('/')))
        } else {
            self.url.to_string()
        }
    }
}

/// The query is left out, since signed URLs and some APIs keep a credential there.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_home_relative {
            out.write_str(&self.git_url())
        } else {
            out.write_str(&self.url[..url::Position::AfterPath])
        }
    }
}

/// Whether a name has only letters, digits and the given punctuation, and cannot be taken for a flag.
fn is_plain_name(name: &str, punctuation: &str) -> bool {
    !name.starts_with('-') && has_only(name, punctuation)
}

/// Whether a text has only ASCII letters, digits and the given punctuation.
pub fn has_only(text: &str, punctuation: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn invalid(cause: impl fmt::Display) -> RenderError {
    RenderError::permanent(format!("the URL is not valid: {cause}"))
}

impl Location {
    /// Returns the URL without any credential, for messages and the status.
    pub fn redacted_url(&self) -> String {
        match Address::parse(self.url()) {
            Ok(address) => address.to_string(),
            Err(_) => "(an invalid URL)".to_owned(),
        }
    }

    /// Returns the validated address. For a chart in a registry, that is the address of the chart itself.
    pub(crate) fn address(&self) -> Result<Address, RenderError> {
        let (kind, schemes): (_, &[&str]) = match self {
            Self::Git { .. } => ("git", &["https", "ssh", "http"]),
            Self::Oci { .. } => ("oci", &["oci"]),
            Self::Url { .. } => ("url", &["https", "http"]),
            Self::Chart { .. } => ("chart", &["https", "oci", "http"]),
        };
        let address = Address::parse(self.url())?;
        if !schemes.contains(&address.scheme()) {
            return Err(invalid(format_args!("for {kind} it must start with {}://", schemes.join(":// or "))));
        }
        let is_registry = address.scheme() == "oci";
        if address.url.query().is_some() && (is_registry || matches!(self, Self::Git { .. })) {
            return Err(invalid("it takes no query; the branch, tag and path have fields of their own"));
        }
        match self {
            Self::Chart { name, .. } if is_registry => {
                if !name.starts_with(char::is_alphanumeric) || !has_only(name, "._-/") || name.contains("..") {
                    return Err(RenderError::permanent(format!("{name:?} is not a chart's name")));
                }
                address.join(name)
            }
            _ => Ok(address),
        }
    }

    fn url(&self) -> &str {
        match self {
            Self::Git { url, .. } | Self::Oci { url, .. } | Self::Url { url, .. } => url,
            Self::Chart { repository, .. } => repository,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_displayed_url_is_normalised_and_has_no_credential() {
        for (url, shown) in [
            (" HTTPS://me:hunter2@Git.Example.com:443/a/../b.git#x\n", "https://git.example.com/b.git"),
            ("https://hunter2@example.com/a.yaml?token=hunter2", "https://example.com/a.yaml"),
            ("ssh://git:hunter2@Example.com:22/a.git", "ssh://git@example.com/a.git"),
            ("git@example.com:team/a.git", "git@example.com:team/a.git"),
            ("git@example.com:v3/acme/Web%20Shop/a", "git@example.com:v3/acme/Web%20Shop/a"),
            ("git@example.com:v3/%2e%2e/a", "(an invalid URL)"),
            ("git@example.com:/srv/a.git", "ssh://git@example.com/srv/a.git"),
            ("oci://me:hunter2@example.com:5000/a", "oci://example.com:5000/a"),
            ("https://me:hun/ter2@example.com/a", "(an invalid URL)"),
            ("https://me:12#hunter2@example.com/a", "(an invalid URL)"),
            ("me:hunter2@example.com/a", "(an invalid URL)"),
        ] {
            assert_eq!(Location::Url { url: url.to_owned(), sha256: None }.redacted_url(), shown);
        }
    }

    #[test]
    fn nothing_that_a_program_could_take_for_a_flag_or_a_file_is_an_address() {
        for url in ["-x:a", "ssh://-x/a", "ssh://-x@example.com/a", "example.com:-x", "ext::sh", "/srv/a", "file:/a"] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_relative_path_keeps_the_form_and_the_password() {
        let join = |base, path| Address::parse(base).unwrap().join(path).unwrap();
        assert_eq!(join("git@example.com:team/a.git", "../b.git").git_url(), "git@example.com:team/b.git");
        assert_eq!(
            join("https://example.com/c?sig=1", "index.yaml").url.as_str(),
            "https://example.com/c/index.yaml?sig=1"
        );
        assert!(join("https://me:pw@example.com/c", "a.tgz").auth.is_some());
        assert!(join("https://me:pw@example.com/c", "//example.org/a.tgz").auth.is_none());
    }
}
