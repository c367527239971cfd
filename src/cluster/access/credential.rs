//! What proves who is asking, and the settings that it is read from.

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::Timestamp;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

#[derive(Default)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

/// A client certificate and its key.
#[derive(Clone)]
pub struct Identity(pub Arc<CertifiedKey>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl Identity {
    /// Each comes as the name of its setting and its PEM. Only the server parses the certificate, so X.509 v1 will do.
    pub fn new((setting, pem): (&str, &str), (key_setting, key): (&str, &str)) -> anyhow::Result<Self> {
        let chain = certificates(setting, pem)?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
        let key = key.and_then(|key| rustls::crypto::ring::sign::any_supported_type(&key).ok()).with_context(|| {
            format!(
                "{key_setting} must be an unencrypted key in PEM: RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"
            )
        })?;
        let is_certified = |public: &[u8]| chain[0].windows(public.len()).any(|bytes| bytes == public);
        ensure!(
            key.public_key().is_none_or(|public| is_certified(&public)),
            "{key_setting} is not the key of {setting}"
        );
        Ok(Self(CertifiedKey::new(chain.into_iter().map(Into::into).collect(), key).into()))
    }
}

/// At least one, in DER.
pub fn certificates(setting: &str, pem: &str) -> anyhow::Result<Vec<Vec<u8>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().map(|der| der.to_vec()).collect();
    ensure!(!found.is_empty(), "{setting} holds no certificate in PEM");
    Ok(found)
}

pub fn bearer(setting: &str, token: &str) -> anyhow::Result<HeaderValue> {
    sensitive(format!("Bearer {}", token.trim())).with_context(|| format!("{setting} has a control character in it"))
}

/// Never `None`, since base64 is printable.
pub fn basic(user: &str, password: &str) -> Option<HeaderValue> {
    sensitive(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn sensitive(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// For kubectl, an empty setting is an absent one.
pub fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.is_empty())
}

/// The text in `SETTING-data`, or else in the file that `SETTING` names, as it is now.
pub fn content(setting: &str, data: Option<&str>, path: &Option<String>) -> anyhow::Result<Option<String>> {
    let bytes = match (data, given(path)) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.split_ascii_whitespace().collect::<String>())
            .map_err(|_| anyhow!("{setting}-data is not base64"))?,
        // Not its path, in place of which a key may have been pasted.
        (None, Some(path)) => {
            std::fs::read(path).with_context(|| format!("cannot read the file that {setting} names"))?
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}
