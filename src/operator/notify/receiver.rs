//! One attempt to post. The files are read for each, so that a rotated Secret needs no restart.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http::{Request, Response, StatusCode, header, response::Parts, uri::Scheme};
use http_body_util::Full;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{
    client::{
        legacy::{
            Client,
            connect::{HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioExecutor,
};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::address::Address;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Receiver {
    url_file: PathBuf,
    ca_file: Option<PathBuf>,
}

pub struct Failure {
    pub message: String,
    /// The receiver has said no, and would again.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl Receiver {
    /// Fails if a file is not usable now.
    pub fn new(url_file: PathBuf, ca_file: Option<PathBuf>) -> anyhow::Result<Self> {
        let receiver = Self { url_file, ca_file };
        receiver.load().map(|_| receiver)
    }

    /// The errors leave the path out, since someone will pass the URL itself as that.
    fn load(&self) -> anyhow::Result<(Address, ClientConfig)> {
        let address = read(&self.url_file, 16).and_then(|file| Address::parse(&file).map_err(anyhow::Error::msg));
        Ok((address.context("--notify-url-file")?, tls(self.ca_file.as_deref()).context("--notify-ca-file")?))
    }

    pub(super) async fn post(&self, body: Bytes) -> Result<(), Failure> {
        let reply = tokio::time::timeout(TIMEOUT, self.exchange(body)).await;
        let reply = reply.unwrap_or_else(|_| Err(anyhow!("the receiver did not answer within {TIMEOUT:?}")));
        let reply =
            reply.map_err(|error| Failure { message: format!("{error:#}"), is_final: false, retry_after: None })?;
        if reply.status.is_success() {
            return Ok(());
        }
        let may_pass = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&reply.status);
        let asked = reply.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        // The body is left unread: an error page may quote the URL.
        Err(Failure {
            message: format!("the receiver answered {}", reply.status),
            is_final: !may_pass && !reply.status.is_server_error(),
            retry_after: asked.and_then(|asked| retry_after(asked, Timestamp::now())),
        })
    }

    async fn exchange(&self, body: Bytes) -> anyhow::Result<Parts> {
        let files = self.clone();
        let (address, tls) = tokio::task::spawn_blocking(move || files.load()).await??;
        let mut request = Request::post(&address.uri)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("desiredconfig/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &address.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.body(Full::new(body))?;

        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let client = Client::builder(TokioExecutor::new());
        let is_secure = address.uri.scheme() == Some(&Scheme::HTTPS);
        let reply = match Matcher::from_env().intercept(&address.uri).filter(|_| is_secure) {
            None => client.build(https.build()).request(request),
            Some(proxy) => {
                let tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
                let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                client.build(https.wrap_connector(tunnel)).request(request)
            }
        };
        let hidden = |error| anyhow!(address.hide_in(&format!("{:#}", anyhow::Error::new(error))));
        Ok(reply.await.map(Response::into_parts).map_err(hidden)?.0)
    }
}

fn read(path: &Path, most_kib: usize) -> anyhow::Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), most_kib * 1024);
    File::open(path)
        .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
        .context("cannot read the file")?;
    ensure!(bytes.len() <= most, "the file is larger than {most_kib} KiB");
    Ok(bytes)
}

/// The public roots are compiled in, since the image has no files.
fn tls(ca_file: Option<&Path>) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = ca_file {
        let file = read(path, 1024)?;
        for certificate in CertificateDer::pem_slice_iter(encoding_rs::UTF_8.decode(&file).0.as_bytes()) {
            roots.add(certificate.context("the file is not valid PEM")?)?;
        }
        ensure!(!roots.is_empty(), "the file holds no PEM certificate");
    }
    roots.add_parsable_certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned());
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider that is linked")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth())
}

/// The header has seconds or a date.
fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let until_date = || now.duration_until(DateTimeParser::new().parse_timestamp(header).ok()?).try_into().ok();
    header.parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for (header, seconds) in [("7", Some(7)), ("Thu, 01 Jan 1970 00:01:00 GMT", Some(60)), ("-1", None), ("", None)]
        {
            assert_eq!(retry_after(header, Timestamp::UNIX_EPOCH), seconds.map(Duration::from_secs), "{header}");
        }
    }
}
