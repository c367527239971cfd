//! The secret that a Git server shares with the operator, and the check that a delivery was made with it.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use http::HeaderMap;
use ring::hmac;

use super::payload;

/// The file is read for each delivery, so a rotated secret counts at once.
#[derive(Clone)]
pub struct SecretFile(PathBuf);

impl SecretFile {
    /// Fails unless the file holds a usable secret now.
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let file = Self(path);
        file.read()?;
        Ok(file)
    }

    pub(super) fn read(&self) -> anyhow::Result<Secret> {
        let content = std::fs::read(&self.0).map_err(anyhow::Error::from);
        let secret = content.and_then(|content| Secret::parse(&content).map_err(|cause| anyhow!(cause)));
        secret.with_context(|| format!("cannot use the webhook secret in {}", self.0.display()))
    }
}

pub(super) struct Secret {
    key: hmac::Key,
    /// The secret's signature of itself. A token is compared through it, which takes constant time whatever its length.
    own_signature: hmac::Tag,
}

impl Secret {
    fn parse(file: &[u8]) -> Result<Self, &'static str> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(file);
        let text = text.trim();
        if is_malformed {
            return Err("it must be text, such as the output of `openssl rand -hex 32`");
        }
        if text.is_empty() {
            return Err("the file is empty");
        }
        if text.contains(['\r', '\n']) {
            return Err("the file has more than one line");
        }
        let key = hmac::Key::new(hmac::HMAC_SHA256, text.as_bytes());
        Ok(Self { own_signature: hmac::sign(&key, text.as_bytes()), key })
    }

    /// Whether the delivery has GitHub's or Gitea's signature, or GitLab's token. No JSON is parsed for this.
    pub fn authenticates(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let header = |name: &str| headers.get(name).map(|value| value.as_bytes());
        let signs = |message: &[u8], digits: &[u8]| {
            hex::decode(digits).is_ok_and(|signature| hmac::verify(&self.key, message, &signature).is_ok())
        };
        if let Some(signature) = header("x-gitea-signature") {
            // Of a form, Gitea signs the value of the one field, whereas GitHub signs the whole body.
            signs(body, signature) || payload::form_field(body).is_some_and(|json| signs(&json, signature))
        } else if let Some(signature) = header("x-hub-signature-256") {
            signature.strip_prefix(b"sha256=").is_some_and(|signature| signs(body, signature))
        } else if let Some(token) = header("x-gitlab-token") {
            hmac::verify(&self.key, token, self.own_signature.as_ref()).is_ok()
        } else {
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is test case 2 of RFC 4231.
    const KEY: &str = "Jefe";
    const BODY: &str = "what do ya want for nothing?";
    const SIGNATURE: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

    fn authenticates(file: &[u8], name: &'static str, value: &str, body: &str) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        Secret::parse(file).unwrap().authenticates(&headers, body.as_bytes())
    }

    #[test]
    fn only_a_whole_and_right_signature_or_token_counts() {
        let github = format!("sha256={SIGNATURE}");
        let form = "payload=what+do+ya+want+for+nothing%3F";
        for (name, value, body, expected) in [
            ("x-hub-signature-256", &*github, BODY, true),
            ("x-hub-signature-256", &*github, "another body", false),
            ("x-hub-signature-256", &*github, form, false),
            ("x-hub-signature-256", &github[..github.len() - 1], BODY, false),
            ("x-hub-signature-256", &github[..github.len() - 2], BODY, false),
            ("x-hub-signature-256", "sha256=", BODY, false),
            ("x-hub-signature", &*github, BODY, false),
            ("x-gitea-signature", SIGNATURE, BODY, true),
            ("x-gitea-signature", SIGNATURE, form, true),
            ("x-gitea-signature", "", BODY, false),
            ("x-gitlab-token", KEY, BODY, true),
            ("x-gitlab-token", "Jef", BODY, false),
            ("x-gitlab-token", "", BODY, false),
        ] {
            assert_eq!(authenticates(KEY.as_bytes(), name, value, body), expected, "{name}: {value} on {body}");
        }
    }

    #[test]
    fn the_file_is_read_as_people_save_it() {
        let utf16: Vec<_> = "\u{feff}Jefe\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [b"Jefe\n", "\u{feff}Jefe\r\n".as_bytes(), &utf16] {
            assert!(authenticates(file, "x-gitea-signature", SIGNATURE, BODY));
        }
        for (file, cause) in [(&b""[..], "empty"), (b" \n", "empty"), (b"a\nb", "one line"), (b"a\xff", "text")] {
            assert!(Secret::parse(file).is_err_and(|error| error.contains(cause)), "{cause}");
        }
    }
}
