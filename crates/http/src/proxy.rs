//! Which proxy a request goes through. The rule is that of Go's `net/http`, and so that of kubectl.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::{basic_auth::BasicAuth, error::SettingError};

const SOCKS_PORT: u16 = 1080;

/// An HTTP, HTTPS or SOCKS5 proxy.
#[derive(Clone)]
pub struct Proxy {
    /// The variable or kubeconfig field that named the proxy.
    setting: &'static str,
    /// It has a port and no credentials. Its scheme is `https` if the proxy itself speaks TLS, and otherwise `http`.
    pub(crate) address: Uri,
    pub(crate) is_socks: bool,
    pub(crate) auth: Option<BasicAuth>,
}

impl Proxy {
    /// Parses the value of a setting. A value without a scheme is an `http://` proxy.
    pub fn parse(setting: &'static str, text: &str) -> Result<Self, SettingError> {
        let invalid = || SettingError(format!("{setting} is not a valid URL"));
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let url = Url::parse(&text).map_err(|error| SettingError(format!("{}: {error}", invalid())))?;
        let is_socks = match url.scheme() {
            "socks5" | "socks5h" => true,
            "http" | "https" => false,
            _ => return Err(SettingError(format!("{setting} must be an http, https or socks5 URL"))),
        };
        let scheme = if is_socks { "http" } else { url.scheme() };
        let host = url.host_str().ok_or_else(invalid)?;
        let port = url.port_or_known_default().unwrap_or(SOCKS_PORT);
        let address = format!("{scheme}://{host}:{port}").parse().map_err(|_| invalid())?;
        Ok(Self { setting, address, is_socks, auth: BasicAuth::from_url(&url) })
    }

    /// Returns the proxy that `HTTPS_PROXY` or `HTTP_PROXY` names for a target, unless the target is on loopback or
    /// `NO_PROXY` lists it.
    pub fn from_environment(target: &Uri) -> Result<Option<Self>, SettingError> {
        let names = if is_plain_http(target) { ["HTTP_PROXY", "http_proxy"] } else { ["HTTPS_PROXY", "https_proxy"] };
        let Some(proxy) = first_variable(names) else { return Ok(None) };
        let no_proxy = first_variable(["NO_PROXY", "no_proxy"]).map(|variable| variable.value);
        if bypasses_proxy(target, &no_proxy.unwrap_or_default()) {
            return Ok(None);
        }
        Self::parse(proxy.name, &proxy.value).map(Some)
    }

    /// Whether the connection to the proxy itself is encrypted.
    pub fn uses_tls(&self) -> bool {
        !is_plain_http(&self.address)
    }

    /// Returns the proxy's URL as curl and git read it. The URL includes the password.
    pub fn curl_url(&self) -> String {
        let scheme = if self.is_socks {
            // With `socks5h` the proxy resolves the target's name, as it does for our own client.
            "socks5h"
        } else if self.uses_tls() {
            "https"
        } else {
            "http"
        };
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        match &self.auth {
            Some(auth) => format!("{scheme}://{}:{}@{}", encode(&auth.user), encode(&auth.password), self.authority()),
            None => format!("{scheme}://{}", self.authority()),
        }
    }

    /// Names the proxy and its setting for a message.
    pub(crate) fn describe(&self) -> String {
        format!("{} ({})", self.authority(), self.setting)
    }

    fn authority(&self) -> &str {
        self.address.authority().map_or("", |authority| authority.as_str())
    }
}

/// Whether the URL's host is `localhost` or a loopback address.
pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

pub(crate) fn is_plain_http(url: &Uri) -> bool {
    url.scheme_str() == Some("http")
}

struct Variable {
    name: &'static str,
    value: String,
}

/// Returns the first of the environment variables that is set and not empty.
fn first_variable(names: [&'static str; 2]) -> Option<Variable> {
    names.into_iter().find_map(|name| {
        let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
        Some(Variable { name, value: value.to_string_lossy().into_owned() })
    })
}

fn bypasses_proxy(target: &Uri, no_proxy: &str) -> bool {
    is_loopback(target) || no_proxy.split(',').any(|entry| entry_matches(entry.trim(), target))
}

/// Matches one entry of `NO_PROXY`. hyper's matcher reads it as curl does, so this adds what differs in Go: an entry
/// may have a port or start with `*.`, and `.example.com` does not cover `example.com` itself.
fn entry_matches(entry: &str, target: &Uri) -> bool {
    if entry == "*" {
        return true;
    }
    let port = target.port_u16().unwrap_or(if is_plain_http(target) { 80 } else { 443 });
    let mut pattern = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    if pattern.starts_with("*.") {
        pattern = &pattern[1..];
    }
    if let Some(parent_domain) = pattern.strip_prefix('.')
        && target.host().is_some_and(|host| host.eq_ignore_ascii_case(parent_domain))
    {
        return false;
    }
    Matcher::builder().all("proxy").no(pattern).build().intercept(target).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, matching_lists, other_lists) in [
            (
                "example.com",
                "*|example.com|a, EXAMPLE.com ,|example.com:443|com",
                "|.example.com|ample.com|example.com:80",
            ),
            ("api.example.com", "example.com|.example.com|*.example.com", "*example.com|api|10.0.0.0/8|:443"),
            ("10.1.2.3:6443", "10.1.2.3|10.1.2.3:6443|10.0.0.0/8|x/y,0.0.0.0/0|*", "10.1.2.3:443|2.3|10.0.0.0/16|::/0"),
            ("[fd00::1]", "fd00::1|[fd00::1]:443|fd00::/8", "fd00::2|[fd00::1]:80|fe00::/8"),
        ] {
            let target = format!("https://{host}").parse().unwrap();
            for list in matching_lists.split('|') {
                assert!(bypasses_proxy(&target, list), "{host} with {list:?}");
            }
            for list in other_lists.split('|') {
                assert!(!bypasses_proxy(&target, list), "{host} with {list:?}");
            }
        }
        for host in ["localhost", "127.8.0.1:6443", "[::1]"] {
            assert!(bypasses_proxy(&format!("https://{host}").parse().unwrap(), ""), "{host}");
        }
    }

    #[test]
    fn a_proxy_gets_the_default_port_of_its_scheme_and_only_curl_sees_its_password() {
        for (text, address, curl_url) in [
            ("socks5://me:p%40ss@[::1]", "http://[::1]:1080/", "socks5h://me:p%40ss@[::1]:1080"),
            ("https://proxy", "https://proxy:443/", "https://proxy:443"),
            ("me@proxy", "http://proxy:80/", "http://me:@proxy:80"),
        ] {
            let proxy = Proxy::parse("proxy-url", text).unwrap();
            assert_eq!(proxy.address, address);
            assert_eq!(proxy.curl_url(), curl_url);
            assert!(!proxy.describe().contains('@'));
        }
    }
}
