//! Which URLs a fetch may go to.

use crate::{
    address::Address,
    error::RenderError,
    protocol::{AccessPolicy, Location},
};

/// Validates a value of `--allow-source`, and returns its normal form.
pub fn parse_prefix(text: &str) -> Result<String, String> {
    if text.contains('*') {
        return Err("a prefix takes no *: it covers everything below its path".to_owned());
    }
    let address = Address::parse(text).map_err(|error| error.message)?;
    if address.auth.is_some() || address.url.query().is_some() {
        return Err("a prefix takes no credential and no query".to_owned());
    }
    // `host:5000/team` reads as SSH's short form, but was hardly meant so.
    if !text.contains("://") && !text.contains('@') {
        return Err("a prefix must start with https://, ssh://, oci:// or http://".to_owned());
    }
    Ok(address.url.into())
}

/// Fails unless the location itself may be fetched. Its redirects, submodules and dependencies are checked in the fetch.
pub fn check_location(access: &AccessPolicy, location: &Location) -> Result<(), RenderError> {
    access.check(&location.address()?)
}

impl AccessPolicy {
    /// Fails unless the address may be fetched.
    pub(crate) fn check(&self, address: &Address) -> Result<(), RenderError> {
        let is_plain_http = address.scheme() == "http";
        if (self.is_trusted && !is_plain_http) || self.parsed_prefixes().any(|prefix| covers(&prefix, address)) {
            return Ok(());
        }
        let rule = if is_plain_http { "plain http:// works only under" } else { "it is not under" };
        Err(RenderError::permanent(format!("{address} is not allowed: {rule} a prefix that --allow-source names")))
    }

    /// Returns the registry's HTTP endpoint for an `oci://` address, and any other address as it is.
    pub(crate) fn endpoint(&self, address: &Address) -> Result<Address, RenderError> {
        if address.scheme() != "oci" {
            return Ok(address.clone());
        }
        let is_plain_http = self.parsed_prefixes().any(|prefix| is_http_prefix_of_registry(&prefix, address));
        let scheme = if is_plain_http { "http" } else { "https" };
        let authority = match address.authority() {
            "docker.io" | "index.docker.io" => "registry-1.docker.io",
            other => other,
        };
        let mut endpoint = Address::parse(&format!("{scheme}://{authority}/"))?;
        endpoint.auth.clone_from(&address.auth);
        Ok(endpoint)
    }

    /// The flag's parser has refused invalid prefixes. One that arrives all the same allows nothing.
    fn parsed_prefixes(&self) -> impl Iterator<Item = Address> {
        self.prefixes.iter().filter_map(|prefix| Address::parse(prefix).ok())
    }
}

fn covers(prefix: &Address, address: &Address) -> bool {
    let is_same_server = prefix.has_same_origin(address) || is_http_prefix_of_registry(prefix, address);
    let allows_user = prefix.url.username().is_empty() || prefix.url.username() == address.url.username();
    is_same_server && allows_user && address.segments().starts_with(&prefix.segments())
}

/// The prefix `http://HOST/` also allows `oci://HOST`, and makes it use plain HTTP.
fn is_http_prefix_of_registry(prefix: &Address, address: &Address) -> bool {
    prefix.scheme() == "http"
        && address.scheme() == "oci"
        && prefix.host() == address.host()
        && prefix.url.port_or_known_default() == address.url.port().or(Some(80))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(prefix: &str, is_trusted: bool, url: &str) -> bool {
        let access = AccessPolicy { prefixes: vec![parse_prefix(prefix).unwrap()], is_trusted };
        Address::parse(url).and_then(|address| access.check(&address)).is_ok()
    }

    #[test]
    fn a_prefix_covers_whole_segments_of_the_normal_form() {
        for (prefix, url, expected) in [
            ("https://example.com/team", "https://EXAMPLE.com:443/team/a.git", true),
            ("https://example.com/team/", "https://me:pw@example.com/%74eam", true),
            ("https://example.com", "https://example.com/a%2Fb/c", true),
            ("https://example.com/team", "https://example.com/team-b/a.git", false),
            ("https://example.com/team", "https://example.com/team/../b", false),
            ("https://example.com/team", "https://example.com/team/%2e%2e/b", false),
            ("https://example.com/team", "https://example.com/team/..%2fb", false),
            ("https://example.com/team", "https://example.com/team/%252e%252e/b", false),
            ("https://example.com/team", "https://example.com/team/..;/b", false),
            ("https://example.com/team", "https://example.com/team\\..\\b", false),
            ("https://example.com", "https://example.com.example.org/", false),
            ("https://example.com", "https://example.com@example.org/", false),
            ("https://example.com", "https://example.com:8443/", false),
            ("https://example.com", "http://example.com/", false),
            ("ssh://git@example.com/team", "git@example.com:team/a.git", true),
            ("git@example.com:team", "ssh://git@example.com:22/team/a.git", true),
            ("git@example.com:v3/Web%20Shop", "git@example.com:v3/Web%20Shop/a", true),
            ("ssh://example.com/v3/Web%20Shop", "git@example.com:v3/Web%20Shop/a", true),
            ("ssh://example.com/team", "git@example.com:team/../b.git", false),
            ("ssh://git@example.com/team", "root@example.com:team/a.git", false),
            ("oci://example.com/team", "oci://example.com/team/a", true),
            ("http://example.com:5000/", "oci://example.com:5000/a", true),
            ("http://example.com:5000/team", "oci://example.com:5000/a", false),
            ("http://example.com:5000/", "oci://example.com/a", false),
        ] {
            assert_eq!(is_allowed(prefix, false, url), expected, "{prefix} {url}");
        }
    }

    #[test]
    fn trust_covers_what_is_encrypted() {
        let urls =
            ["https://example.org/a", "git@example.org:a", "oci://example.org/a", "http://example.org/a", "file:///a"];
        assert_eq!(urls.map(|url| is_allowed("http://example.com", true, url)), [true, true, true, false, false]);
    }

    #[test]
    fn a_prefix_that_would_not_do_what_it_says_is_refused() {
        for text in
            ["", "example.com", "example.com:5000/a", "file:///", "https://*.example.com", "https://a:b@example.com"]
        {
            assert!(parse_prefix(text).is_err(), "{text}");
        }
    }
}
