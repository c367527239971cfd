//! What a request carries to prove who sends it.

use std::sync::Arc;

use anyhow::{Context, ensure};
use desiredconfig_http::parse_certificates;
use http::HeaderValue;
use jiff::Timestamp;
use rustls::{
    crypto::ring::sign::any_supported_type,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

#[derive(Default)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

/// A client certificate and its key.
#[derive(Clone)]
pub struct ClientCertificate(pub Arc<CertifiedKey>);

/// A PEM text, and the name of the setting that it came from.
pub struct PemSetting<'a> {
    pub name: &'a str,
    pub pem: &'a str,
}

impl PartialEq for ClientCertificate {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl ClientCertificate {
    /// Only the server parses the certificate, so one in X.509 v1 works too.
    pub fn new(certificate: PemSetting, key: PemSetting) -> anyhow::Result<Self> {
        let chain = parse_certificates(certificate.name, certificate.pem.as_bytes())?;
        // The parsers' own errors are dropped, since they may quote the key.
        let der = PrivateKeyDer::from_pem_slice(key.pem.as_bytes()).ok();
        let signing_key = der.and_then(|der| any_supported_type(&der).ok()).with_context(|| {
            format!("{} must be an unencrypted key in PEM: RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519", key.name)
        })?;
        if let Some(public_key) = signing_key.public_key() {
            let is_in_certificate = chain[0].windows(public_key.len()).any(|bytes| bytes == public_key.as_ref());
            ensure!(is_in_certificate, "{} is not the key of {}", key.name, certificate.name);
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, signing_key))))
    }
}

/// Returns the `Authorization` header for a token. `setting` names the token in an error.
pub fn bearer_header(setting: &str, token: &str) -> anyhow::Result<HeaderValue> {
    let value = HeaderValue::try_from(format!("Bearer {}", token.trim())).ok();
    let mut value = value.with_context(|| format!("{setting} has a control character in it"))?;
    value.set_sensitive(true);
    Ok(value)
}
