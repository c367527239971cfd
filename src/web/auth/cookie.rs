//! Cookies, and the random values in them.

use anyhow::anyhow;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, header};
use ring::digest::{SHA256, digest};
use url::Url;

/// Returns 256 random bits as text that is safe in a URL and in a cookie.
pub fn random_token() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Returns the SHA-256 digest in the same form.
pub fn fingerprint(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}

/// Compares digests, so that the time it takes says nothing about the secret.
pub fn is_same_secret(given: &str, secret: &str) -> bool {
    fingerprint(given) == fingerprint(secret)
}

/// Names, reads and writes the cookies of one server.
pub struct Cookies {
    prefix: String,
    attributes: &'static str,
}

impl Cookies {
    /// Browsers share cookies between the ports of a host, so the names have the port. Over HTTPS, `__Host-` keeps a
    /// sibling domain from setting them. `Lax` lets a link in a ticket open a page.
    pub fn new(public_url: &Url) -> Self {
        let port = public_url.port().map(|port| format!("-{port}")).unwrap_or_default();
        if public_url.scheme() == "https" {
            Self { prefix: format!("__Host-desiredconfig{port}"), attributes: "Path=/; HttpOnly; SameSite=Lax; Secure" }
        } else {
            Self { prefix: format!("desiredconfig{port}"), attributes: "Path=/; HttpOnly; SameSite=Lax" }
        }
    }

    pub fn get<'a>(&self, headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
        let start = format!("{}-{name}=", self.prefix);
        // Another program's cookie may have any bytes in it.
        let cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|it| *it == b';'));
        cookies.filter_map(|cookie| str::from_utf8(cookie).ok()).find_map(|cookie| cookie.trim().strip_prefix(&start))
    }

    /// Returns a value for `Set-Cookie`. Without `seconds`, the cookie lasts until the browser is closed.
    pub fn set(&self, name: &str, value: &str, seconds: Option<u64>) -> String {
        let max_age = seconds.map(|seconds| format!("; Max-Age={seconds}")).unwrap_or_default();
        format!("{}-{name}={value}; {}{max_age}", self.prefix, self.attributes)
    }

    pub fn remove(&self, name: &str) -> String {
        self.set(name, "", Some(0))
    }
}
