//! The certificate authorities that a server's certificate is checked against.

use std::{
    env, fs,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::{error::SettingError, verifier::Verifier};

/// The system's store has hundreds of files, so it is read only once.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(load_system_roots);

/// A set of trusted certificates. The default set is empty.
#[derive(Clone, Default)]
pub struct Roots(Vec<CertificateDer<'static>>);

impl Roots {
    /// Returns exactly the certificates in a PEM text. `setting` names the text in an error.
    pub fn from_pem(setting: &str, pem: &[u8]) -> Result<Self, SettingError> {
        let certificates = parse_certificates(setting, pem)?;
        let (usable, _) = RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned());
        if usable == 0 {
            return Err(SettingError(format!("{setting} holds no valid certificate")));
        }
        Ok(Self(certificates))
    }

    /// Adds the roots that are trusted by default: those in `SSL_CERT_FILE` or else the system's, those in
    /// `SSL_CERT_DIR`, and Mozilla's, which are compiled in because the operator's image has no files.
    ///
    /// It blocks. `SSL_CERT_FILE` is read on every call, so a change to that file needs no restart.
    pub fn with_defaults(mut self) -> Result<Self, SettingError> {
        if let Some(path) = ssl_cert_file() {
            let pem = fs::read(path).map_err(|error| SettingError(format!("cannot read SSL_CERT_FILE: {error}")))?;
            self.0.extend(parse_certificates("SSL_CERT_FILE", &pem)?);
        }
        self.0.extend(SYSTEM_ROOTS.iter().map(|certificate| CertificateDer::from(certificate.as_ref())));
        self.0.extend_from_slice(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
        // Most of the system's roots are Mozilla's too.
        self.0.sort_unstable_by(|a, b| a.as_ref().cmp(b.as_ref()));
        self.0.dedup();
        Ok(self)
    }

    /// Returns TLS settings that trust these roots and send no client certificate.
    #[allow(clippy::expect_used, reason = "the provider and the versions are fixed")]
    pub fn tls_config(&self) -> ClientConfig {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider that is linked")]
        let mut provider = rustls::crypto::ring::default_provider();
        // The first group is the one that is offered at once. That would be P-384, which is by far the slowest.
        provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
        let verifier = Verifier::new(self.0.clone(), provider.signature_verification_algorithms);
        ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions of TLS")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth()
    }

    /// Returns the roots as a PEM file, for a program that makes its own connections.
    pub fn to_pem(&self) -> String {
        /// These make 64 characters of base64.
        const BYTES_PER_LINE: usize = 48;
        let mut pem = String::new();
        for certificate in &self.0 {
            pem.push_str("-----BEGIN CERTIFICATE-----\n");
            for line in certificate.chunks(BYTES_PER_LINE) {
                BASE64_STANDARD.encode_string(line, &mut pem);
                pem.push('\n');
            }
            pem.push_str("-----END CERTIFICATE-----\n");
        }
        pem
    }
}

/// Returns the certificates in a PEM text, of which there must be at least one. Like Go, it skips a damaged block.
pub fn parse_certificates(setting: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, SettingError> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if certificates.is_empty() {
        return Err(SettingError(format!("{setting} holds no certificate in PEM")));
    }
    Ok(certificates)
}

fn ssl_cert_file() -> Option<PathBuf> {
    env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Leaves out `SSL_CERT_FILE`, so that a certificate which is removed from that file does not stay trusted.
fn load_system_roots() -> Vec<CertificateDer<'static>> {
    let mut stores = Vec::new();
    if ssl_cert_file().is_none() {
        stores.push(rustls_native_certs::load_native_certs());
    } else if let Some(folders) = env::var_os("SSL_CERT_DIR") {
        for folder in env::split_paths(&folders) {
            stores.push(rustls_native_certs::load_certs_from_paths(None, Some(&folder)));
        }
    }
    let mut certificates = Vec::new();
    for store in stores {
        // Stores often hold a file that only root can read. It must not make the other roots unusable.
        for error in store.errors {
            tracing::debug!(%error, "skipping a part of the system's certificate store");
        }
        certificates.extend(store.certs);
    }
    certificates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_given_authority_is_trusted_alone_or_beside_the_default_roots() {
        let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS;
        let given = Roots::from_pem("ca", Roots(bundled[..1].to_vec()).to_pem().as_bytes()).unwrap();
        assert_eq!(given.0, bundled[..1]);
        let all = given.with_defaults().unwrap().0;
        for root in bundled {
            assert_eq!(all.iter().filter(|certificate| *certificate == root).count(), 1);
        }
    }

    #[test]
    fn a_text_without_a_usable_certificate_is_refused_by_name() {
        for (pem, message) in [
            ("", "ca holds no certificate in PEM"),
            ("-----BEGIN CERTIFICATE-----\nYWJj", "ca holds no certificate in PEM"),
            ("-----BEGIN CERTIFICATE-----\nYWJj\n-----END CERTIFICATE-----\n", "ca holds no valid certificate"),
        ] {
            assert_eq!(Roots::from_pem("ca", pem.as_bytes()).err().unwrap().to_string(), message);
        }
    }
}
