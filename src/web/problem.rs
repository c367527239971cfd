//! Why a page cannot be shown or an action cannot be taken, with what the user can do about it.

use http::StatusCode;

use crate::{
    cluster::ApiError,
    view::{self, text::describe_causes},
};

#[derive(Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub title: &'static str,
    pub cause: String,
    pub advice: &'static str,
    /// The label and the address of the way on. An empty address loads the same page again.
    pub link: (&'static str, String),
}

impl Problem {
    pub fn new(status: StatusCode, title: &'static str, cause: impl Into<String>) -> Self {
        Self { status, title, cause: cause.into(), advice: "", link: ("All configs", "/".into()) }
    }

    pub fn advice(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    pub fn link(self, label: &'static str, address: impl Into<String>) -> Self {
        Self { link: (label, address.into()), ..self }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        match error.code {
            403 if error.refuses_impersonation() => {
                Self::new(StatusCode::FORBIDDEN, "This server may not act as you", error.message)
                    .advice("Its rights have changed since you signed in. Sign out, and sign in again.")
            }
            403 => Self::new(StatusCode::FORBIDDEN, "You may not see this", error.message)
                .advice("Ask an administrator of the cluster for that right. The page appears once you have it."),
            401 => Self::new(StatusCode::BAD_GATEWAY, "The cluster refuses this server's login", error.message)
                .advice("Renew the credentials, and start “desiredconfig ui” again."),
            _ => Self::new(StatusCode::BAD_GATEWAY, "The cluster does not answer", error.message)
                .advice("Check the API server, and the network on the way to it. This page keeps trying."),
        }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "That did not work", describe_causes(&error))
    }
}

impl From<view::Error> for Problem {
    fn from(error: view::Error) -> Self {
        match error {
            view::Error::NotFound(_) => Self::new(StatusCode::NOT_FOUND, "It is not there", error.to_string())
                .advice("It may have been deleted or renamed. If it is created, this page shows it."),
            view::Error::NoCrd(_) => {
                Self::new(StatusCode::NOT_FOUND, "The operator is not installed", error.to_string())
                    .advice("The audit works without it.")
                    .link("Audit the cluster", "/audit")
            }
            view::Error::Refused(why) => Self::new(StatusCode::CONFLICT, "That is not possible now", why),
            view::Error::Api { code: 400 | 409 | 422, message } => {
                Self::new(StatusCode::CONFLICT, "It was refused", message)
            }
            view::Error::Api { code, message } => ApiError::new(code, message).into(),
            view::Error::Unreachable(_) => ApiError::new(0, describe_causes(&error.into())).into(),
        }
    }
}
