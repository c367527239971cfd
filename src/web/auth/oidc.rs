//! Logging in through an OpenID Connect provider, with the authorization code flow, and the sessions that it gives.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use url::Url;

use super::{
    cookie::{Cookies, fingerprint, is_same_secret, random_token},
    identity::{ClaimMapping, Identity},
    provider::Provider,
};
use crate::{
    cluster::{ApiError, Client, ClusterAccess},
    view::text::describe_causes,
    web::{
        problem::Problem,
        reply::redirect,
        rights::Rights,
        route::{CALLBACK_PATH, Params},
        user::User,
    },
};

const SESSION_COOKIE: &str = "session";
/// How long a person has to log in at the provider.
const LOGIN_SECONDS: u64 = 600;
/// A session ends with its ID token, and at the latest after this many seconds.
const MAX_SESSION_SECONDS: i64 = 12 * 3600;
/// A further login ends the user's oldest session, so that nobody can fill the server's memory.
const MAX_SESSIONS_PER_USER: usize = 10;
/// Beyond this many sessions of all users, a login ends the one that is nearest its end.
const MAX_SESSIONS: usize = 2000;
const REVIEW_CONCURRENCY: usize = 16;
/// The provider's address for logins is reused for this long, so that a stranger's requests are not passed on to it.
const DISCOVERY_TTL: Duration = Duration::from_secs(60);
/// A longer address would not fit into a cookie, so such a login leads to the list.
const MAX_RETURN_BYTES: usize = 1000;

/// Why a request has no session.
#[derive(Clone, Copy, PartialEq)]
pub enum NoSession {
    /// There never was one, it has expired, or its user has signed out.
    Ended,
    /// An earlier process has started it.
    Restarted,
}

pub struct Oidc {
    provider: Provider,
    mapping: ClaimMapping,
    scopes: Vec<String>,
    /// The server's own login. No request for a user is sent with it alone.
    access: ClusterAccess,
    own_rights: Rights,
    public_url: Url,
    cookies: Cookies,
    /// Each session's cookie begins with this, which differs for each start of the server.
    process_mark: String,
    authorization_endpoint: Mutex<Option<(Url, Instant)>>,
    /// The key is the fingerprint of the session's cookie.
    sessions: Mutex<HashMap<String, Arc<User>>>,
}

/// A login that is under way. All its secrets come from one random value in a cookie, so the server keeps nothing for a
/// visitor who has not logged in.
struct Attempt<'a>(&'a str);

impl Attempt<'_> {
    fn secret(&self, purpose: &str) -> String {
        fingerprint(&format!("{purpose} {}", self.0))
    }
}

/// Each attempt has a cookie of its own, so that several tabs can log in at once.
fn attempt_cookie(state: &str) -> String {
    format!("login-{}", &fingerprint(state)[..8])
}

impl Oidc {
    pub fn new(
        provider: Provider,
        mapping: ClaimMapping,
        scopes: Vec<String>,
        access: ClusterAccess,
        own_client: Client,
        public_url: Url,
    ) -> Self {
        Self {
            provider,
            mapping,
            scopes,
            access,
            own_rights: Rights::new(own_client),
            cookies: Cookies::new(&public_url),
            public_url,
            process_mark: format!("{:x}.", fastrand::u64(..)),
            authorization_endpoint: Mutex::default(),
            sessions: Mutex::default(),
        }
    }

    pub(super) fn user(&self, headers: &HeaderMap) -> Result<Arc<User>, NoSession> {
        let cookie = self.cookies.get(headers, SESSION_COOKIE).filter(|it| !it.is_empty()).ok_or(NoSession::Ended)?;
        if !cookie.starts_with(&self.process_mark) {
            return Err(NoSession::Restarted);
        }
        let user = self.sessions.lock().get(&fingerprint(cookie)).cloned();
        user.filter(|user| !user.is_signed_out()).ok_or(NoSession::Ended)
    }

    /// Ends the session, and returns the value of `Set-Cookie` that removes its cookie.
    pub fn sign_out(&self, user: &User) -> String {
        tracing::info!(user = user.name, "logged out");
        user.sign_out();
        self.sessions.lock().retain(|_, other| !other.is_signed_out());
        self.cookies.remove(SESSION_COOKIE)
    }

    async fn authorization_endpoint(&self) -> anyhow::Result<Url> {
        let known = self.authorization_endpoint.lock().clone();
        if let Some((url, _)) = known.filter(|(_, read_at)| read_at.elapsed() < DISCOVERY_TTL) {
            return Ok(url);
        }
        let url = Url::parse(&self.provider.discover().await?.authorization_endpoint)?;
        *self.authorization_endpoint.lock() = Some((url.clone(), Instant::now()));
        Ok(url)
    }

    /// Sends the browser to the provider. `target` is the path and query that it comes back to.
    pub(super) async fn begin(&self, target: &str) -> Result<Response, Problem> {
        let mut url = self.authorization_endpoint().await.map_err(|error| failed(StatusCode::BAD_GATEWAY, &error))?;
        let seed = random_token()?;
        let attempt = Attempt(&seed);
        let state = attempt.secret("state");
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.provider.client_id),
            ("redirect_uri", &self.absolute(CALLBACK_PATH)),
            ("scope", format!("openid {}", self.scopes.join(" ")).trim_end()),
            ("state", &state),
            ("nonce", &attempt.secret("nonce")),
            ("code_challenge", &fingerprint(&attempt.secret("verifier"))),
            ("code_challenge_method", "S256"),
        ]);
        let target = BASE64_URL_SAFE_NO_PAD.encode(if target.len() > MAX_RETURN_BYTES { "/" } else { target });
        let cookie = self.cookies.set(&attempt_cookie(&state), &format!("{seed}.{target}"), Some(LOGIN_SECONDS));
        Ok(redirect(url.as_str(), &[cookie]))
    }

    /// Takes the provider's answer, and starts a session.
    pub async fn finish(&self, headers: &HeaderMap, params: &Params) -> Result<Response, Problem> {
        let refused = |error: anyhow::Error| failed(StatusCode::FORBIDDEN, &error);
        let state = params.get("state");
        let cookie = self.cookies.get(headers, &attempt_cookie(state)).and_then(|cookie| cookie.split_once('.'));
        let Some((seed, target)) = cookie.filter(|(seed, _)| is_same_secret(state, &Attempt(seed).secret("state")))
        else {
            return Err(refused(anyhow!("this login did not begin in this browser, or has taken over ten minutes")));
        };
        if params.get("code").is_empty() {
            return Err(refused(anyhow!("the provider refused it: {}", params.get("error"))));
        }
        let attempt = Attempt(seed);
        let (verifier, callback) = (attempt.secret("verifier"), self.absolute(CALLBACK_PATH));
        let redeemed = self.provider.redeem(params.get("code"), &verifier, &callback).await;
        let (id_token, keys) = redeemed.map_err(|error| failed(StatusCode::BAD_GATEWAY, &error))?;
        let claims = self.provider.verify(&id_token, &keys, &attempt.secret("nonce")).map_err(refused)?;
        let identity = self.mapping.identity(&claims).map_err(|why| refused(anyhow!(why)))?;
        let seconds_left =
            (claims["exp"].as_f64().unwrap_or_default() as i64).saturating_sub(Timestamp::now().as_second());
        // The check of the token allows for a minute of clock skew, but such a session would end at once.
        if seconds_left <= 0 {
            return Err(refused(anyhow!("the ID token has expired")));
        }
        let identity = self.within_own_rights(identity).await?;
        let session = self.start_session(identity, seconds_left.min(MAX_SESSION_SECONDS).unsigned_abs())?;

        let target = BASE64_URL_SAFE_NO_PAD.decode(target).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let target = target.filter(|target| target.starts_with('/')).unwrap_or_else(|| "/".into());
        let cookies = [self.cookies.set(SESSION_COOKIE, &session, None), self.cookies.remove(&attempt_cookie(state))];
        Ok(redirect(&self.absolute(&target), &cookies))
    }

    /// The API server refuses a request that names any group which this server may not impersonate. RBAC only ever adds
    /// rights, so those groups can safely be left out.
    async fn within_own_rights(&self, Identity { username, groups }: Identity) -> Result<Identity, Problem> {
        let unanswered = |error: ApiError| {
            failed(StatusCode::BAD_GATEWAY, &anyhow!("cannot ask the cluster whom this server may act as: {error}"))
        };
        if !self.own_rights.may_impersonate("users", &username).await.map_err(unanswered)? {
            let error = anyhow!("this server may not impersonate the user {username}");
            let advice = "Ask whoever runs it to add that name to the chart's value ui.impersonate.users.";
            return Err(failed(StatusCode::FORBIDDEN, &error).advice(advice));
        }
        let mut reviews = Vec::new();
        for group in groups {
            reviews.push(async move {
                let is_allowed = self.own_rights.may_impersonate("groups", &group).await;
                is_allowed.map(|is_allowed| is_allowed.then_some(group))
            });
        }
        let allowed: Result<Vec<_>, _> = stream::iter(reviews).buffered(REVIEW_CONCURRENCY).try_collect().await;
        Ok(Identity { username, groups: allowed.map_err(unanswered)?.into_iter().flatten().collect() })
    }

    /// Returns the value of the session's cookie.
    fn start_session(&self, Identity { username, groups }: Identity, seconds: u64) -> anyhow::Result<String> {
        tracing::info!(user = username, ?groups, "logged in");
        let mut access = self.access.clone();
        let auth = &mut access.auth_info;
        (auth.impersonate, auth.impersonate_groups) = (Some(username.clone()), Some(groups));
        (auth.impersonate_uid, auth.impersonate_user_extra) = (None, None);
        let user = User::new(username, access, random_token()?, Some(Instant::now() + Duration::from_secs(seconds)))?;
        let cookie = format!("{}{}", self.process_mark, random_token()?);

        let mut sessions = self.sessions.lock();
        sessions.retain(|_, other| !other.is_signed_out());
        let own: Vec<_> = sessions.values().filter(|other| other.name == user.name).collect();
        let too_many = match (own.len(), sessions.len()) {
            (MAX_SESSIONS_PER_USER.., _) => own,
            (_, MAX_SESSIONS..) => sessions.values().collect(),
            _ => Vec::new(),
        };
        if let Some(oldest) = too_many.iter().min_by_key(|other| other.expires_at) {
            oldest.sign_out();
        }
        sessions.insert(fingerprint(&cookie), Arc::new(user));
        Ok(cookie)
    }

    /// A path such as `//example.com` stays a path of this server.
    fn absolute(&self, path: &str) -> String {
        format!("{}{path}", self.public_url.origin().ascii_serialization())
    }
}

fn failed(status: StatusCode, error: &anyhow::Error) -> Problem {
    let cause = describe_causes(error);
    tracing::warn!(?cause, "a login failed");
    Problem::new(status, "The login failed", cause)
        .advice("Try again. If it keeps failing, show this message to whoever runs this server.")
        .link("Try again", "/")
}
