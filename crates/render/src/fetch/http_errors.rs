//! The errors of a remote over HTTP, which read the same whether our client or git met them.

use std::{
    fmt::Display,
    time::{Duration, SystemTime},
};

use desiredconfig_http::{RequestError, RequestErrorKind, SettingError};
use http::{HeaderMap, header};

use crate::{address::Address, error::RenderError};

/// A server that asks for a longer wait is asked again after this time, so that one wrong header stops no source for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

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

/// Returns how long a response's `Retry-After` asks the client to wait.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let value = text(header::RETRY_AFTER).filter(|value| !value.is_empty())?;
    let wait = if value.bytes().all(|digit| digit.is_ascii_digit()) {
        value.parse().map_or(MAX_RETRY_AFTER, Duration::from_secs)
    } else {
        // The server's own clock is the one that its date is meant by.
        date(header::RETRY_AFTER)?.duration_since(date(header::DATE).unwrap_or(now)).ok()?
    };
    Some(wait.min(MAX_RETRY_AFTER)).filter(|wait| !wait.is_zero())
}

/// Explains a refusal that came with a `Retry-After`. Some hosts answer 403 at their rate limit.
pub fn asked_to_wait(address: &Address, status: u16, wait: Duration) -> RenderError {
    let message = format!("{address} is unavailable (HTTP {status}), and is not asked again before its Retry-After");
    RenderError { retry_after: Some(wait), ..RenderError::transient(message) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:00:00 GMT").unwrap();
        for (value, server_time, expected) in [
            ("600", "", Some(600)),
            ("86400", "", Some(3600)),
            ("99999999999999999999999", "", Some(3600)),
            ("Sun, 06 Nov 1994 08:02:00 GMT", "", Some(120)),
            ("Sun, 06 Nov 1994 07:02:00 GMT", "Sun, 06 Nov 1994 07:01:00 GMT", Some(60)),
            ("Sun, 06 Nov 1994 07:02:00 GMT", "", None),
            ("0", "", None),
            ("-5", "", None),
            ("", "", None),
        ] {
            let headers = [(header::RETRY_AFTER, value), (header::DATE, server_time)];
            let headers = headers.into_iter().map(|(name, text)| (name, text.parse().unwrap())).collect();
            assert_eq!(retry_after(&headers, now), expected.map(Duration::from_secs), "{value}");
        }
    }
}
