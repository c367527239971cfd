//! Turns the server's errors into messages that say what to do and quote no secret.

use desiredconfig_core::{
    compare::Secrecy,
    model::{Error, Severity, Stall},
};

use crate::{
    cluster::{Actor, ApiError, Unresolved},
    source::Unrestorable,
};

pub fn explain(error: &ApiError, actor: &Actor, secrecy: Secrecy) -> Error {
    if let Some(right) = error.missing_right() {
        let advice = match actor.account() {
            Some(_) if right.contains("cannot impersonate") => {
                "The operator needs that right to act as the config's serviceAccountName".to_owned()
            }
            Some(account) => format!(
                "Grant it to {account} (`desiredconfig rights` prints the roles), or set serviceAccountName to an account that has it"
            ),
            None => "Set serviceAccountName to an account that has that right, or grant it to this user".to_owned(),
        };
        return Error::new(Stall::Forbidden, format!("forbidden: {right}. {advice}"));
    }
    let severity = match error.code {
        _ if error.is_stale() => Severity::Stale,
        _ if error.is_invalid() => Stall::InvalidManifest.into(),
        _ if error.is_transient() => Severity::Transient,
        404 => Stall::NotFound.into(),
        _ => Stall::Forbidden.into(),
    };
    Error::new(severity, if secrecy == Secrecy::Secret { error.redacted() } else { error.to_string() })
}

/// For a request about the copy of a revision, which may be secret.
pub fn explain_copy(failure: Unrestorable) -> Error {
    match failure {
        Unrestorable::Unread(error) if error.is_transient() => Error::new(Severity::Transient, error.redacted()),
        Unrestorable::Unread(error) => Error::new(Stall::Forbidden, error.redacted()),
        other => Error::new(Stall::InvalidSource, other.to_string()),
    }
}

impl From<Unresolved> for Error {
    fn from(unresolved: Unresolved) -> Self {
        let severity = match unresolved {
            Unresolved::NotServed { .. } => Stall::UnknownKind.into(),
            Unresolved::Unavailable { .. } => Severity::Transient,
        };
        Self::new(severity, unresolved.to_string())
    }
}
