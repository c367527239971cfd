//! The webhook's URL. It is a credential, so no error quotes any of it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use percent_encoding::percent_decode_str;

pub struct Address {
    /// Without a user and a password.
    pub uri: Uri,
    /// Those, as a header's value.
    pub authorization: Option<String>,
}

impl Address {
    pub fn parse(file: &[u8]) -> Result<Self, &'static str> {
        const INVALID: &str = "the file does not hold a valid URL";
        let text = encoding_rs::UTF_8.decode(file).0;
        let url = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return Err("the file is empty"),
            [url] => url,
            _ => return Err("the file must hold one URL and nothing else; write a space in it as %20"),
        };
        let is_web = |scheme: &str| ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
        if !url.split_once("://").is_some_and(|(scheme, _)| is_web(scheme)) {
            return Err("the URL must begin with https:// or http://, and stand in no quotes");
        }
        let mut parts = url.parse::<Uri>().map_err(|_| INVALID)?.into_parts();
        let authority = parts.authority.take().ok_or(INVALID)?;
        let (user, place) = authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        if authority.host().is_empty() || (place != authority.host() && authority.port_u16().is_none()) {
            return Err("the URL's host or port is not valid");
        }
        parts.authority = Some(place.parse().map_err(|_| INVALID)?);
        let authorization = (!user.is_empty()).then(|| {
            let pair = percent_decode_str(user).chain((!user.contains(':')).then_some(b':'));
            format!("Basic {}", BASE64_STANDARD.encode(pair.collect::<Vec<_>>()))
        });
        Ok(Self { uri: Uri::from_parts(parts).map_err(|_| INVALID)?, authorization })
    }

    /// An error of TLS may name the host, and with some receivers that is the secret part.
    pub fn hide_in(&self, message: &str) -> String {
        let host = self.uri.host().unwrap_or_default().to_lowercase();
        message.to_lowercase().replace(&host, "(host)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_read_as_people_save_it() {
        const URL: &str = "https://chat.example.com:8443/hooks/a?b=c";
        let utf16 = format!("\u{feff}{URL}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [URL.into(), format!(" {URL}\n\n").into(), format!("\u{feff}{URL}\r\n").into_bytes(), utf16] {
            assert_eq!(Address::parse(&file).unwrap().uri, URL);
        }
    }

    #[test]
    fn a_user_and_a_password_become_basic_authentication() {
        let Address { uri, authorization } = Address::parse(b"http://me:p%40ss@[::1]:80/a").unwrap();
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
            assert!(Address::parse(file.as_bytes()).is_err_and(|error| error.contains(cause)), "{file}");
        }
    }
}
