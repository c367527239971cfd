//! Which proxy a request goes through, by the rules of Go's `net/http`, which are kubectl's.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Clone)]
pub struct Proxy {
    /// The setting that names it.
    pub setting: &'static str,
    /// With a port and without credentials. Its scheme says whether the proxy itself speaks TLS.
    pub address: Uri,
    pub is_socks: bool,
    pub login: Option<(String, String)>,
}

impl Proxy {
    pub fn parse(setting: &'static str, text: &str) -> anyhow::Result<Self> {
        let invalid = || format!("{setting} is not a valid URL");
        let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") });
        let url = url.with_context(invalid)?;
        let is_socks = matches!(url.scheme(), "socks5" | "socks5h");
        ensure!(is_socks || matches!(url.scheme(), "http" | "https"), "{setting} must be an http, https or socks5 URL");
        let (host, port) = (url.host_str().with_context(invalid)?, url.port_or_known_default().unwrap_or(1080));
        let scheme = if is_socks { "http" } else { url.scheme() };
        let address = format!("{scheme}://{host}:{port}").parse().with_context(invalid)?;
        let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty() || url.password().is_some())
            .then(|| (plain(url.username()), plain(url.password().unwrap_or_default())));
        Ok(Self { setting, address, is_socks, login })
    }

    pub fn from_environment(target: &Uri) -> anyhow::Result<Option<Self>> {
        let first = |names: [&'static str; 2]| {
            names.into_iter().find_map(|name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?)))
        };
        let (_, exemptions) = first(["NO_PROXY", "no_proxy"]).unwrap_or_default();
        let proxy = first(if is_plain(target) { ["HTTP_PROXY", "http_proxy"] } else { ["HTTPS_PROXY", "https_proxy"] });
        proxy.filter(|_| !is_exempt(target, &exemptions)).map(|(name, text)| Self::parse(name, &text)).transpose()
    }

    pub fn has_tls(&self) -> bool {
        !is_plain(&self.address)
    }
}

fn is_plain(url: &Uri) -> bool {
    url.scheme_str() == Some("http")
}

pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

/// hyper reads the list as curl does. Go also knows ports and `*.`, and a leading dot does not cover the name itself.
fn is_exempt(target: &Uri, exemptions: &str) -> bool {
    let port = format!(":{}", target.port_u16().unwrap_or(if is_plain(target) { 80 } else { 443 }));
    let covers = |entry: &str| {
        let host = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let host = host.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(host);
        let is_parent = host.strip_prefix('.').zip(target.host()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        entry == "*" || (!is_parent && Matcher::builder().all("proxy").no(host).build().intercept(target).is_none())
    };
    is_loopback(target) || exemptions.split(',').map(str::trim).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, exempting, not_exempting) in [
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
            exempting.split('|').for_each(|list| assert!(is_exempt(&target, list), "{host} with {list:?}"));
            not_exempting.split('|').for_each(|list| assert!(!is_exempt(&target, list), "{host} with {list:?}"));
        }
        for host in ["localhost", "127.8.0.1:6443", "[::1]"] {
            assert!(is_exempt(&format!("https://{host}").parse().unwrap(), ""), "{host}");
        }
    }

    #[test]
    fn a_proxy_has_its_schemes_port_and_keeps_its_login_out_of_its_address() {
        let proxy = Proxy::parse("proxy-url", "socks5://me:p%40ss@[::1]").unwrap();
        assert_eq!(proxy.address, "http://[::1]:1080/");
        assert_eq!(proxy.login, Some(("me".into(), "p@ss".into())));
        assert_eq!(Proxy::parse("proxy-url", "https://proxy").unwrap().address, "https://proxy:443/");
    }
}
