//! The webhook's URL. It is a credential, so no error quotes any of it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use percent_encoding::percent_decode_str;

pub struct WebhookUrl {
    /// The URL without its user and password.
    pub uri: Uri,
    /// The user and password, as the text of an `Authorization` header.
    pub authorization: Option<String>,
}

impl WebhookUrl {
    /// Parses the content of the file that holds the URL.
    pub fn parse(file: &[u8]) -> Result<Self, &'static str> {
        const INVALID: &str = "the file does not hold a valid URL";
        let text = encoding_rs::UTF_8.decode(file).0;
        let url = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return Err("the file is empty"),
            [url] => url,
            _ => return Err("the file must hold one URL and nothing else; write a space in it as %20"),
        };
        let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err("the URL must begin with https:// or http://, and stand in no quotes");
        }
        let mut parts = url.parse::<Uri>().map_err(|_| INVALID)?.into_parts();
        let authority = parts.authority.take().ok_or(INVALID)?;
        let (user_info, host_and_port) = authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        let has_invalid_port = host_and_port != authority.host() && authority.port_u16().is_none();
        if authority.host().is_empty() || has_invalid_port {
            return Err("the URL's host or port is not valid");
        }
        parts.authority = Some(host_and_port.parse().map_err(|_| INVALID)?);
        Ok(Self { uri: Uri::from_parts(parts).map_err(|_| INVALID)?, authorization: basic_authorization(user_info) })
    }

    /// Hides the host in a message. A TLS error may name the host, and with some receivers that is the secret part.
    pub fn redact(&self, message: &str) -> String {
        let host = self.uri.host().unwrap_or_default().to_lowercase();
        message.to_lowercase().replace(&host, "(host)")
    }
}

/// Turns `user` or `user:password` from a URL into a header. The decoded bytes need not be UTF-8.
fn basic_authorization(user_info: &str) -> Option<String> {
    if user_info.is_empty() {
        return None;
    }
    let mut pair: Vec<u8> = percent_decode_str(user_info).collect();
    if !user_info.contains(':') {
        pair.push(b':');
    }
    Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_read_as_people_save_it() {
        const URL: &str = "https://chat.example.com:8443/hooks/a?b=c";
        let utf16 = format!("\u{feff}{URL}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [URL.into(), format!(" {URL}\n\n").into(), format!("\u{feff}{URL}\r\n").into_bytes(), utf16] {
            assert_eq!(WebhookUrl::parse(&file).unwrap().uri, URL);
        }
    }

    #[test]
    fn a_user_and_a_password_become_basic_authentication() {
        let WebhookUrl { uri, authorization } = WebhookUrl::parse(b"http://me:p%40ss@[::1]:80/a").unwrap();
        assert_eq!((&*uri.to_string(), authorization.as_deref()), ("http://[::1]:80/a", Some("Basic bWU6cEBzcw==")));
    }

    #[test]
    fn a_bad_file_is_refused_with_the_cause() {
        for (file, cause) in [
            ("\n", "empty"),
            ("https://example.com/a\nhttps://example.com/b", "one URL"),
            ("example.com/a", "begin with"),
            ("\"https://example.com/a\"", "quotes"),
            ("https://example.com:99999/a", "port"),
            ("https://:443/a", "host"),
            ("https://", "valid URL"),
        ] {
            assert!(WebhookUrl::parse(file.as_bytes()).is_err_and(|error| error.contains(cause)), "{file}");
        }
    }
}
