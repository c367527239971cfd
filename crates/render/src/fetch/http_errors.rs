//! The errors of a remote over HTTP, which read the same whether our client or git met them.

use std::fmt::Display;

use desiredconfig_http::{RequestError, RequestErrorKind, SettingError};

use crate::{address::Address, error::RenderError};

/// Whether a request had an `Authorization` header, which decides what a 401 or 403 means.
#[derive(Clone, Copy)]
pub enum Authentication {
    Sent,
    Anonymous,
}

impl Authentication {
    pub fn of(authorization: Option<&str>) -> Self {
        if authorization.is_some() { Self::Sent } else { Self::Anonymous }
    }
}

/// Explains a status other than 200.
pub fn bad_status(address: &Address, status: u16, authentication: Authentication) -> RenderError {
    let cause = match (status, authentication) {
        (401 | 403, Authentication::Sent) => "refused the password or token",
        (401 | 403, Authentication::Anonymous) => "needs authentication: give a password or token in secretRef",
        (404 | 410, _) => "was not found",
        (408 | 425 | 429 | 500.., _) => {
            return RenderError::transient(format!("{address} is unavailable (HTTP {status})"));
        }
        _ => "gave an unexpected answer",
    };
    RenderError::permanent(format!("{address} {cause} (HTTP {status})"))
}

pub fn untrusted_certificate(address: &Address, cause: impl Display) -> RenderError {
    RenderError::permanent(format!(
        "the certificate of {} is not trusted ({cause}); a private CA goes into ca.crt in secretRef",
        address.authority()
    ))
}

pub fn timed_out(address: &Address) -> RenderError {
    RenderError::transient(format!("{address} did not answer in time"))
}

/// Explains why a request got no response.
pub fn no_response(address: &Address, error: &RequestError) -> RenderError {
    match error.kind {
        RequestErrorKind::UntrustedCertificate => untrusted_certificate(address, error),
        RequestErrorKind::TimedOut => timed_out(address),
        RequestErrorKind::Other => RenderError::transient(format!("cannot reach {address}: {error}")),
    }
}

/// The renderer's own proxy or `SSL_CERT_FILE` is unusable. That is transient, since no change to a config mends it.
impl From<SettingError> for RenderError {
    fn from(error: SettingError) -> Self {
        Self::transient(error.to_string())
    }
}
