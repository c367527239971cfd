//! Ports, certificates and plain HTTP, all on loopback.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::wait::WAIT_TIMEOUT;

/// Returns a TCP port that stays free until its user binds it, and while that user restarts.
///
/// It lies below the range that the kernel hands out, and a UDP socket of the same number reserves
/// it against other test runs on this machine.
pub fn free_port() -> u16 {
    static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let reserve = |port: u16| {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        RESERVED.lock().push(socket);
        Some(port)
    };
    (0..1000).find_map(|_| reserve(fastrand::u16(20_000..30_000))).expect("a port on loopback is free")
}

/// Sends a plain HTTP GET to a port on loopback. Returns the status and the body, or `None` if there is no reply.
pub fn http_get(port: u16, path: &str) -> Option<(u16, String)> {
    let config =
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(WAIT_TIMEOUT));
    let mut reply = config.build().new_agent().get(format!("http://127.0.0.1:{port}{path}")).call().ok()?;
    let body = reply.body_mut().with_config().limit(u64::MAX).read_to_string().ok()?;
    Some((reply.status().as_u16(), body))
}

#[allow(deprecated, reason = "the operator links this provider, and loopback needs no post-quantum keys")]
pub(crate) fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// A self-signed server certificate, which is also what its clients trust.
#[derive(Clone)]
pub struct Certificate {
    pub pem: String,
    pub key_pem: String,
}

impl Certificate {
    /// Makes a certificate for 127.0.0.1, localhost and any further names or addresses.
    pub fn new(further_names: &[String]) -> Self {
        let names = [&["127.0.0.1".to_owned(), "localhost".to_owned()], further_names].concat();
        let made = rcgen::generate_simple_self_signed(names).expect("the names are valid");
        Self { pem: made.cert.pem(), key_pem: made.signing_key.serialize_pem() }
    }

    /// Makes a certificate for one name that is marked as a CA, as `openssl req -x509` marks it.
    pub fn marked_as_ca(name: &str, last_year: i32) -> Self {
        let mut params = rcgen::CertificateParams::new([name.to_owned()]).expect("the name is valid");
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = rcgen::KeyPair::generate().expect("a key can be made");
        Self { pem: params.self_signed(&key).expect("the key can sign").pem(), key_pem: key.serialize_pem() }
    }

    /// Returns the settings for serving TLS with this certificate.
    pub fn server_config(&self) -> Arc<rustls::ServerConfig> {
        let certificate = CertificateDer::from_pem_slice(self.pem.as_bytes()).expect("rcgen writes PEM");
        let key = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).expect("rcgen writes PEM");
        let config = rustls::ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![certificate], key));
        Arc::new(config.expect("the key belongs to the certificate"))
    }
}
