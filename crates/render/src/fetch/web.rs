//! HTTP. It blocks. Each redirect is held to the allowed prefixes, and gets only the credential that is meant for it.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
    sync::Arc,
};

use http::{Method, Request, Response, StatusCode};
use sha2::{Digest, Sha256};
use ureq::{
    Agent, Body,
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::{cache::Note, trip::Trip};
use crate::{address::Address, order::Failure};

const MAX_REDIRECTS: usize = 10;

pub struct Web<'a> {
    pub trip: &'a Trip,
    agent: Agent,
}

pub struct Reply<'a> {
    trip: &'a Trip,
    /// Where it came from in the end.
    pub address: Address,
    had_credential: bool,
    response: Response<Body>,
}

impl<'a> Web<'a> {
    pub fn new(trip: &'a Trip) -> Result<Self, Failure> {
        let private = trip.private_roots()?.into_iter().map(|it| Certificate::from_der(&it).to_owned());
        let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|it| Certificate::from_der(it));
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider that is linked")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().root_certs(RootCerts::from(private.chain(public)));
        let silence = Some(trip.limits.silence());
        let config = (Agent::config_builder().tls_config(tls.unversioned_rustls_crypto_provider(provider).build()))
            .user_agent(concat!("desiredconfig/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(silence)
            .timeout_connect(silence)
            .timeout_per_read(silence)
            .timeout_per_write(silence);
        Ok(Self { trip, agent: config.build().new_agent() })
    }

    /// A file or an index. With `last`, the reply may be that it is unchanged.
    pub fn get(&self, address: &Address, last: Option<&Note>) -> Result<Reply<'a>, Failure> {
        self.trip.access.check(address)?;
        let etag = last.and_then(|note| note.etag.as_deref()).map(|etag| ("if-none-match", etag));
        self.follow(Method::GET, address, etag, |to| self.trip.credential.for_web(to))
    }

    /// The caller vouches for the first address. `authorize` gives each one's `Authorization` header.
    pub fn follow(
        &self,
        method: Method,
        first: &Address,
        header: Option<(&str, &str)>,
        authorize: impl Fn(&Address) -> Option<String>,
    ) -> Result<Reply<'a>, Failure> {
        let mut address = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authorization = authorize(&address);
            let mut request = Request::builder().method(method.clone()).uri(address.url.as_str());
            for (name, value) in header.into_iter().chain(authorization.as_deref().map(|it| ("authorization", it))) {
                request = request.header(name, value);
            }
            let invalid = |_| Failure::lasting(format!("{address} or its credential is not valid in HTTP"));
            let request = self.agent.configure_request(request.body(()).map_err(invalid)?);
            let request = request.timeout_global(Some(self.trip.time_left()?)).build();
            let response = self.agent.run(request).map_err(|error| unreachable(&address, &error))?;
            let reply = Reply { trip: self.trip, address, had_credential: authorization.is_some(), response };
            let Some(link) = reply.header("location").filter(|_| reply.status().is_redirection()) else {
                return Ok(reply);
            };
            let next = reply.address.join(link).and_then(|next| match next.scheme() {
                "https" | "http" => self.trip.access.check(&next).map(|()| next),
                _ => Err(Failure::lasting("its target is not on the web")),
            });
            address = next.map_err(|failure| failure.about(format_args!("{} redirects", reply.address)))?;
        }
        Err(Failure::lasting(format!("{first} redirects more than {MAX_REDIRECTS} times")))
    }
}

impl Reply<'_> {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// One that is worth keeping.
    pub fn etag(&self) -> Option<String> {
        self.header("etag").filter(|etag| etag.len() <= 256).map(str::to_owned)
    }

    pub fn require_ok(&self) -> Result<(), Failure> {
        match self.status() {
            StatusCode::OK => Ok(()),
            status => Err(refusal(&self.address, status.as_u16(), self.had_credential)),
        }
    }

    /// Writes the whole body to a file, and gives its digest.
    pub fn save(self, path: &Path) -> Result<String, Failure> {
        self.copy(&mut File::create(path)?, u64::MAX)
    }

    /// A body of at most this many MiB, and its digest.
    pub fn bytes(self, most_mib: u64) -> Result<(Vec<u8>, String), Failure> {
        let mut bytes = Vec::new();
        let digest = self.copy(&mut bytes, most_mib << 20)?;
        Ok((bytes, digest))
    }

    fn copy(self, out: &mut impl Write, most: u64) -> Result<String, Failure> {
        self.require_ok()?;
        let Self { trip, address, response, .. } = self;
        if response.body().content_length().is_some_and(|length| length > trip.bytes_left()) {
            return Err(trip.limits.past_download());
        }
        let (mut body, mut hash) = (response.into_body().into_reader(), Sha256::new());
        let (mut buffer, mut total) = (vec![0; 64 << 10], 0);
        loop {
            let read = body.read(&mut buffer);
            trip.time_left()?;
            let count = read.map_err(|it| Failure::transient(format!("the download of {address} broke off: {it}")))?;
            if count == 0 {
                return Ok(format!("sha256:{:x}", hash.finalize()));
            }
            total += count as u64;
            if total > most {
                return Err(Failure::lasting(format!("{address} is larger than the limit of {} MiB", most >> 20)));
            }
            trip.count(count as u64)?;
            hash.update(&buffer[..count]);
            out.write_all(&buffer[..count])?;
        }
    }
}

/// What a status other than 200 means.
pub fn refusal(address: &Address, status: u16, had_credential: bool) -> Failure {
    let cause = match status {
        401 | 403 if had_credential => "refused the password or token",
        401 | 403 => "needs authentication: give a password or token in secretRef",
        404 | 410 => "was not found",
        408 | 425 | 429 | 500.. => return Failure::transient(format!("{address} is unavailable (HTTP {status})")),
        _ => "gave an unexpected answer",
    };
    Failure::lasting(format!("{address} {cause} (HTTP {status})"))
}

pub fn untrusted(address: &Address, cause: impl std::fmt::Display) -> Failure {
    Failure::lasting(format!(
        "the certificate of {} is not trusted ({cause}); a private CA goes into ca.crt in secretRef",
        address.authority()
    ))
}

fn unreachable(address: &Address, error: &ureq::Error) -> Failure {
    let tls = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    match (tls, error) {
        (Some(rustls::Error::InvalidCertificate(cause)), _) => untrusted(address, cause),
        (_, ureq::Error::Timeout(_)) => Failure::transient(format!("{address} did not answer in time")),
        // Its text has the query.
        (_, ureq::Error::BadUri(_)) => Failure::lasting(format!("{address} is not valid in HTTP")),
        _ => Failure::transient(format!("cannot reach {address}: {error}")),
    }
}

/// `sha256:` and 64 digits in lower case, from a text with or without that prefix.
pub fn digest(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text);
    (digits.len() == 64 && digits.bytes().all(|it| it.is_ascii_hexdigit())).then(|| format!("sha256:{digits}"))
}
