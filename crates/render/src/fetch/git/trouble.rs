//! What git's last words mean.

use crate::{
    address::Address,
    fetch::web::{refusal, untrusted},
    order::Failure,
};

/// The HTTP status that it complains of.
pub fn status(stderr: &str) -> Option<u16> {
    stderr.split_once("The requested URL returned error: ")?.1.get(..3)?.parse().ok()
}

pub fn remote(stderr: &str, address: &Address, had_credential: bool) -> Failure {
    let (lower, host) = (stderr.to_lowercase(), address.authority());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    Failure::lasting(if let Some(status) = status(stderr) {
        return refusal(address, status, had_credential);
    } else if says(&["could not read username", "could not read password", "authentication failed"]) {
        return refusal(address, 401, had_credential);
    } else if says(&["certificate"]) && address.scheme() == "https" {
        return untrusted(address, stderr.trim().rsplit("': ").next().unwrap_or_default());
    } else if says(&["host identification has changed"]) {
        format!("the host key of {host} is not the one in known_hosts")
    } else if says(&["host key verification failed"]) {
        format!("the host key of {host} is not in known_hosts")
    } else if says(&["load key"]) {
        "identity in secretRef is not a private key that ssh can read".to_owned()
    } else if says(&["permission denied ("]) {
        format!("{host} refused the key in identity (permission denied), or that key has a passphrase")
    } else if says(&["' not found", "repository not found", "not appear to be a git repo", "is this a git repo"]) {
        format!("{address} was not found, or is no Git repository")
    } else if says(&["dumb http transport"]) {
        format!("{address} speaks only Git's dumb protocol")
    } else {
        return Failure::transient(format!("cannot fetch {address}: {}", cause(stderr)));
    })
}

pub fn local(stderr: &str) -> Failure {
    let message = format!("cannot check the commit out: {}", cause(stderr));
    Failure { message, is_transient: stderr.contains("No space left") }
}

/// Without the advice that follows it.
fn cause(stderr: &str) -> &str {
    let cause = stderr.split("fatal: Could not read from remote repository").next().unwrap_or_default().trim();
    let cause = cause.split_once("unable to access '").and_then(|it| it.1.split_once("': ")).map_or(cause, |it| it.1);
    if cause.is_empty() { "the remote hung up" } else { cause.trim_start_matches("fatal: ") }
}
