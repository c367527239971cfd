//! Turns the server's errors into messages that say what to do and quote no secret.

use desiredconfig_core::{
    compare::Secrecy,
    model::{Error, Severity, Stall},
};

use super::{actor::ObjectClient, catalog::ResolveError, error::ApiError};

/// Who reads a message, which decides what it advises on a missing right.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// The request was made as the config's identity, which the reader can change.
    ConfigAuthor,
    /// The request was made as whoever runs the command.
    Caller,
}

pub fn explain(error: &ApiError, actor: &ObjectClient, secrecy: Secrecy) -> Error {
    explain_for(Audience::ConfigAuthor, error, actor, secrecy)
}

pub fn explain_for(audience: Audience, error: &ApiError, actor: &ObjectClient, secrecy: Secrecy) -> Error {
    if let Some(right) = error.missing_right() {
        let advice = match actor.service_account_name() {
            _ if actor.cluster.client.is_from_secret() => {
                ". Grant it to that user in the other cluster (`desiredconfig rights` prints the roles)".to_owned()
            }
            _ if audience == Audience::Caller => String::new(),
            Some(_) if error.refuses_impersonation() => {
                ". The operator needs that right to act as the config's serviceAccountName".to_owned()
            }
            Some(account) => format!(
                ". Grant it to {account} (`desiredconfig rights` prints the roles), or set serviceAccountName to an \
                 account that has it"
            ),
            None => ". Set serviceAccountName to an account that has that right, or grant it to this user".to_owned(),
        };
        return Error::new(Stall::Forbidden, format!("forbidden: {right}{advice}"));
    }
    let severity = if error.is_stale() {
        Severity::Stale
    } else if error.is_invalid() {
        Stall::InvalidManifest.into()
    } else if error.is_transient() {
        Severity::Transient
    } else if error.is_not_found() {
        Stall::NotFound.into()
    } else {
        Stall::Forbidden.into()
    };
    Error::new(severity, if secrecy == Secrecy::Secret { error.redacted() } else { error.to_string() })
}

impl From<ResolveError> for Error {
    fn from(unresolved: ResolveError) -> Self {
        let severity = match unresolved {
            ResolveError::NotServed { .. } => Stall::UnknownKind.into(),
            ResolveError::Unavailable { .. } => Severity::Transient,
        };
        Self::new(severity, unresolved.to_string())
    }
}
