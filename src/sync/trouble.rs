//! Turns the server's errors into messages that say what to do and quote no secret.

use serde_json::Value;

use super::Subject;
use crate::{
    cluster::{Actor, ApiError, Unresolved},
    diff::{Secrecy, first_violation},
    plan::outcome::{FORBIDDEN, INVALID, Severity, Trouble},
};

pub fn explain(error: &ApiError, actor: &Actor, secrecy: Secrecy) -> Trouble {
    if let Some(right) = error.missing_right() {
        let advice = match actor.account() {
            _ if right.contains("cannot impersonate") => {
                "The operator needs that right to act as the config's serviceAccountName".to_owned()
            }
            Some(account) => format!(
                "Grant it with a Role and `kubectl create rolebinding --serviceaccount={account}`, or set serviceAccountName to an account that has it"
            ),
            None => "Set serviceAccountName to an account that has that right, or grant it to this user".to_owned(),
        };
        return Trouble::new(FORBIDDEN, format!("forbidden: {right}. {advice}"));
    }
    let severity = match error.code {
        _ if error.is_stale() => Severity::Stale,
        _ if error.is_invalid() => INVALID,
        _ if error.is_transient() => Severity::Transient,
        404 => Severity::Stalling("NotFound"),
        _ => FORBIDDEN,
    };
    Trouble::new(severity, if secrecy == Secrecy::Secret { error.discreet() } else { error.to_string() })
}

impl From<&Unresolved> for Trouble {
    fn from(unresolved: &Unresolved) -> Self {
        let severity = match unresolved {
            Unresolved::NotServed { .. } => Severity::Stalling("UnknownKind"),
            Unresolved::Unavailable { .. } => Severity::Transient,
        };
        Self::new(severity, unresolved.to_string())
    }
}

impl Subject<'_> {
    pub fn explain(&self, error: &ApiError) -> Trouble {
        explain(error, self.actor, self.secrecy)
    }

    /// For an error that sending `manifest` caused. The schema names a wrong field better than the server does.
    pub(super) fn explain_refusal(&self, error: &ApiError, manifest: &Value) -> Trouble {
        let mut trouble = self.explain(error);
        if error.is_invalid()
            && let Some(violation) = first_violation(manifest, self.kind)
        {
            trouble.message = match self.secrecy {
                Secrecy::Secret => violation,
                Secrecy::Public => format!("{violation} ({error})"),
            };
        }
        trouble
    }
}
