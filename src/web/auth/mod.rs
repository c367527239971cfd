//! Decides whose request this is, and whether a page of this server has sent it.

mod cookie;
mod identity;
mod oidc;
mod provider;

use std::sync::Arc;

use axum::response::Response;
use cookie::{Cookies, is_same_secret, random_token};
use http::{HeaderMap, StatusCode, header};
pub use identity::ClaimMapping;
pub use oidc::{NoSession, Oidc};
pub use provider::{Provider, secure_url};
use url::{Position, Url};

use super::{problem::Problem, reply::redirect, route::Params, user::User};
use crate::cluster::ClusterAccess;

/// How people get in.
pub enum Login {
    Token(TokenLogin),
    Oidc(Box<Oidc>),
}

/// Lets in whoever has the printed link, as the kubeconfig's user.
pub struct TokenLogin {
    token: String,
    session: String,
    cookies: Cookies,
    user: Arc<User>,
}

impl TokenLogin {
    /// `name` is what the pages call the user.
    pub fn new(name: String, access: ClusterAccess, public_url: &Url) -> anyhow::Result<Self> {
        let user = Arc::new(User::new(name, access, random_token()?, None)?);
        Ok(Self { token: random_token()?, session: random_token()?, cookies: Cookies::new(public_url), user })
    }

    pub fn link(&self, public_url: &Url) -> String {
        format!("{public_url}?token={}", self.token)
    }
}

impl Login {
    pub(super) fn user(&self, headers: &HeaderMap) -> Result<Arc<User>, NoSession> {
        match self {
            Self::Token(login) => {
                let cookie = login.cookies.get(headers, "session").unwrap_or_default();
                is_same_secret(cookie, &login.session).then(|| login.user.clone()).ok_or(NoSession::Ended)
            }
            Self::Oidc(oidc) => oidc.user(headers),
        }
    }

    /// If the address has the right token, trades it for the cookie, and leads to `clean_url`, which lacks it.
    pub(super) fn take_token(&self, params: &Params, clean_url: &str) -> Option<Response> {
        let Self::Token(login) = self else { return None };
        let cookie = || login.cookies.set("session", &login.session, None);
        is_same_secret(params.get("token"), &login.token).then(|| redirect(clean_url, &[cookie()]))
    }

    /// Answers a visitor who has no session and asks for the page at `target`.
    pub(super) async fn challenge(&self, target: &str) -> Result<Response, Problem> {
        match self {
            Self::Token(_) => Err(self.signed_out(NoSession::Ended)),
            Self::Oidc(oidc) => oidc.begin(target).await,
        }
    }

    pub(super) fn signed_out(&self, reason: NoSession) -> Problem {
        let status = StatusCode::UNAUTHORIZED;
        match self {
            Self::Token(_) => Problem::new(status, "Open the printed link", "This browser has not shown the token.")
                .advice("Open the link that “desiredconfig ui” printed. Each start prints a new one."),
            Self::Oidc(_) => {
                let cause = match reason {
                    NoSession::Ended => "Your session has ended.",
                    NoSession::Restarted => "The server has restarted, which ends every session.",
                };
                Problem::new(status, "You are signed out", cause).link("Sign in", "")
            }
        }
    }
}

/// Refuses a request for another host name, which is how a site reaches loopback by rebinding its own name.
pub(super) fn check_host(headers: &HeaderMap, public_url: &Url) -> Result<(), Problem> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let default_port = if public_url.scheme() == "https" { ":443" } else { ":80" };
    let expected = &public_url[Position::BeforeHost..Position::AfterPort];
    if host.strip_suffix(default_port).unwrap_or(host).eq_ignore_ascii_case(expected) {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "Wrong address", "This server answers only under its own host name.")
        .advice("Use the printed link, or the address in --public-url. A proxy must pass the Host header on."))
}

/// Refuses a POST unless it has the session's form token, and the browser reports no other origin. Either check would do.
pub(super) fn check_form(headers: &HeaderMap, form: &Params, user: &User, public_url: &Url) -> Result<(), Problem> {
    let is_absent_or = |name: &str, expected: &str| headers.get(name).is_none_or(|value| value == expected);
    if is_absent_or("origin", &public_url.origin().ascii_serialization())
        && is_absent_or("sec-fetch-site", "same-origin")
        && is_same_secret(form.get("form_token"), &user.form_token)
    {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "Nothing was changed", "The request came from no page of this session.")
        .advice("Open the page again, and use the button there."))
}
