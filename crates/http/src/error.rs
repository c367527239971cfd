//! Why a request could not be made, or got no response. No error quotes a URL, which may hold a password.

use std::{error::Error, io};

use tower::BoxError;

/// A proxy or certificate setting cannot be used. The message names the setting.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(pub(crate) String);

/// A request got no response, or its body broke off. The message is the root cause, and names the proxy if that failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RequestError {
    pub kind: RequestErrorKind,
    message: String,
}

/// The causes that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestErrorKind {
    /// The certificate of the server or the proxy was not accepted.
    UntrustedCertificate,
    /// Connecting took too long, or the server was silent for longer than the read timeout.
    TimedOut,
    Other,
}

/// The connection to a proxy failed, or the proxy refused the tunnel.
#[derive(Debug, thiserror::Error)]
#[error("the proxy {name}")]
pub(crate) struct ProxyError {
    pub name: String,
    pub source: BoxError,
}

impl RequestError {
    /// Classifies an error of hyper by the types in its chain of causes.
    pub fn new(error: &(dyn Error + 'static)) -> Self {
        let mut kind = RequestErrorKind::Other;
        let mut proxy = None;
        let mut root_cause = error;
        for cause in std::iter::successors(Some(error), |error| cause_of(*error)) {
            if matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))) {
                kind = RequestErrorKind::UntrustedCertificate;
            } else if cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::TimedOut) {
                kind = RequestErrorKind::TimedOut;
            } else if let Some(error) = cause.downcast_ref::<ProxyError>() {
                proxy = Some(error);
            }
            root_cause = cause;
        }
        let message = match proxy {
            Some(proxy) => format!("{proxy}: {root_cause}"),
            None => root_cause.to_string(),
        };
        Self { kind, message }
    }

    /// Returns the message. If a certificate was not accepted, it adds the settings that decide what is trusted.
    pub fn with_trust_hint(&self, settings: &str) -> String {
        match self.kind {
            RequestErrorKind::UntrustedCertificate => format!("{self}; check {settings}"),
            RequestErrorKind::TimedOut | RequestErrorKind::Other => self.to_string(),
        }
    }
}

/// The `source` of an `io::Error` skips the error that it wraps, and that is where rustls's error lies.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_classified_by_its_type_however_deep_it_is_wrapped() {
        let untrusted = rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer);
        for (cause, kind) in [
            (io::Error::other(io::Error::other(untrusted)), RequestErrorKind::UntrustedCertificate),
            (io::ErrorKind::TimedOut.into(), RequestErrorKind::TimedOut),
            (io::Error::other("invalid peer certificate, timed out"), RequestErrorKind::Other),
        ] {
            let expected = format!("the proxy a:1 (HTTPS_PROXY): {cause}");
            let error = RequestError::new(&ProxyError { name: "a:1 (HTTPS_PROXY)".to_owned(), source: cause.into() });
            assert_eq!((error.kind, error.to_string()), (kind, expected));
        }
    }
}
