//! A user name and a password.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq)]
pub struct BasicAuth {
    pub user: String,
    pub password: String,
}

impl BasicAuth {
    pub fn new(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: user.into(), password: password.into() }
    }

    /// Returns the decoded `user:password@` of a URL, if it has either part.
    pub fn from_url(url: &Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        Some(Self::new(decode(url.username()), decode(url.password().unwrap_or_default())))
    }

    /// Returns the text of an `Authorization` header.
    pub fn header_text(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password)))
    }

    /// Returns an `Authorization` header that is marked as sensitive.
    #[allow(clippy::expect_used, reason = "the text is a word, a space and base64")]
    pub fn header_value(&self) -> HeaderValue {
        let mut value = HeaderValue::try_from(self.header_text()).expect("base64 is valid in a header");
        value.set_sensitive(true);
        value
    }
}
