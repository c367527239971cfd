//! What git's error output means. Nothing else looks at that text.

use crate::{
    address::Address,
    error::RenderError,
    fetch::http_errors::{Authentication, bad_status, untrusted_certificate},
};

/// Why a git command that contacts a remote failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemoteErrorKind {
    Redirected(u16),
    HttpStatus(u16),
    UntrustedCertificate,
    HostKeyChanged,
    HostKeyUnknown,
    UnreadableKey,
    KeyRefused,
    NoRepository,
    DumbProtocol,
    /// The server is old, and gives only what a branch or a tag leads to.
    NoFetchByCommit,
    NoSuchCommit,
    Other,
}

/// A failure of a git command that contacted a remote.
pub struct RemoteError {
    pub kind: RemoteErrorKind,
    stderr: String,
}

impl RemoteError {
    pub fn new(stderr: String, address: &Address) -> Self {
        Self { kind: classify(&stderr, address), stderr }
    }

    pub fn explain(&self, address: &Address, authentication: Authentication) -> RenderError {
        use RemoteErrorKind::*;
        let host = address.authority();
        let message = match self.kind {
            Redirected(status) | HttpStatus(status) => return bad_status(address, status, authentication),
            UntrustedCertificate => {
                return untrusted_certificate(address, self.stderr.trim().rsplit("': ").next().unwrap_or_default());
            }
            NoFetchByCommit | NoSuchCommit | Other => {
                return RenderError::transient(format!("cannot fetch {address}: {}", cause(&self.stderr)));
            }
            HostKeyChanged => format!("the host key of {host} is not the one in known_hosts"),
            HostKeyUnknown => format!("the host key of {host} is not in known_hosts"),
            UnreadableKey => "identity in secretRef is not a private key that ssh can read".to_owned(),
            KeyRefused => {
                format!("{host} refused the key in identity (permission denied), or that key has a passphrase")
            }
            NoRepository => format!("{address} was not found, or is no Git repository"),
            DumbProtocol => format!("{address} speaks only Git's dumb protocol"),
        };
        RenderError::permanent(message)
    }
}

fn classify(stderr: &str, address: &Address) -> RemoteErrorKind {
    use RemoteErrorKind::*;
    let lower_case = stderr.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower_case.contains(phrase));
    if let Some(status) = http_status(stderr) {
        if (300..400).contains(&status) { Redirected(status) } else { HttpStatus(status) }
    } else if mentions(&["does not allow request for unadvertised object"]) {
        NoFetchByCommit
    } else if mentions(&["not our ref", "couldn't find remote ref"]) {
        NoSuchCommit
    } else if mentions(&["could not read username", "could not read password", "authentication failed"]) {
        HttpStatus(401)
    } else if address.scheme() == "https" && cause(&lower_case).contains("certificate") && !is_not_found(&lower_case) {
        UntrustedCertificate
    } else if mentions(&["host identification has changed"]) {
        HostKeyChanged
    } else if mentions(&["host key verification failed"]) {
        HostKeyUnknown
    } else if mentions(&["load key"]) {
        UnreadableKey
    } else if mentions(&["permission denied ("]) {
        KeyRefused
    } else if is_not_found(&lower_case) {
        NoRepository
    } else if mentions(&["dumb http transport"]) {
        DumbProtocol
    } else {
        Other
    }
}

fn is_not_found(lower_case: &str) -> bool {
    let phrases = ["' not found", "repository not found", "not appear to be a git repo", "is this a git repo"];
    phrases.iter().any(|phrase| lower_case.contains(phrase))
}

fn http_status(stderr: &str) -> Option<u16> {
    let (_, rest) = stderr.split_once("The requested URL returned error: ")?;
    rest.get(..3)?.parse().ok()
}

/// Explains the failure of a git command that works only on disk.
pub fn local_error(stderr: &str) -> RenderError {
    let message = format!("cannot check the commit out: {}", cause(stderr));
    RenderError { is_transient: stderr.contains("No space left"), ..RenderError::permanent(message) }
}

/// Returns the cause alone, without the URL before it and the advice after it.
fn cause(stderr: &str) -> &str {
    let mut cause = stderr.split("fatal: Could not read from remote repository").next().unwrap_or_default().trim();
    if let Some((_, url_and_cause)) = cause.split_once("unable to access '")
        && let Some((_, after_url)) = url_and_cause.split_once("': ")
    {
        cause = after_url;
    }
    if cause.is_empty() { "the remote hung up" } else { cause.trim_start_matches("fatal: ") }
}

#[cfg(test)]
mod tests {
    use super::{RemoteErrorKind::*, *};

    #[test]
    fn a_word_in_the_repositorys_name_is_not_taken_for_the_cause() {
        let url = "https://example.com/certificates.git/";
        let unable = format!("fatal: unable to access '{url}':");
        for (stderr, expected) in [
            (format!("{unable} Could not resolve host: example.com"), Other),
            (format!("fatal: repository '{url}' not found"), NoRepository),
            (format!("{unable} server certificate verification failed. CAfile: roots"), UntrustedCertificate),
            (format!("{unable} The requested URL returned error: 302"), Redirected(302)),
            (format!("{unable} The requested URL returned error: 503"), HttpStatus(503)),
        ] {
            assert_eq!(classify(&stderr, &Address::parse(url).unwrap()), expected, "{stderr}");
        }
    }
}
