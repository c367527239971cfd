//! Single requests. Bodies stay bytes here, because `kube::Api` logs a reply that it can't decode, Secrets included.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use bytes::Bytes;
use desiredconfig_core::model::ObjectKey;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};

use super::{access::ClusterAccess, error::ApiError, health::HealthState, limits::Limits, request::Request};
use crate::telemetry::metrics::METRICS;

/// How often a request is sent when the server answers "too many requests".
const MAX_ATTEMPTS: u32 = 3;
const MAX_RETRY_AFTER_SECONDS: u64 = 30;

/// Sends requests to one API server, with a timeout, and repeats those that the server throttles.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    /// Sends the requests that impersonate a user. It leaves out the kubeconfig's own `as`, `as-groups`, `as-uid` and
    /// `as-user-extra`, which the server would add to that user's rights.
    impersonating: Option<kube::Client>,
    timeout: Duration,
    /// Under leader election, this is the time after which another replica may be the leader.
    write_deadline: Arc<OnceLock<watch::Receiver<Instant>>>,
    /// This is notified when a watch is cut short, as happens when its API server stops.
    pub(super) watch_interrupted: Arc<Notify>,
    /// This is set for a server that a Secret names.
    pub(super) limits: Option<Arc<Limits>>,
    health: Option<Arc<HealthState>>,
    /// Names another cluster in the log, by the namespace and the name of its Secret.
    pub(super) secret: Option<Arc<str>>,
}

/// A successful response.
pub(super) struct Reply {
    pub body: Bytes,
    /// The texts of the `Warning` headers.
    pub warnings: Vec<String>,
}

impl Client {
    /// Sends nothing yet. Connections are opened when requests need them.
    pub fn connect(access: ClusterAccess, timeout: Duration) -> anyhow::Result<Self> {
        let inner = access.client(None)?;
        let impersonating = match without_impersonation(access) {
            Some(access) => access.client(None)?,
            None => inner.clone(),
        };
        Ok(Self {
            inner,
            impersonating: Some(impersonating),
            timeout,
            write_deadline: Arc::default(),
            watch_interrupted: Arc::default(),
            limits: None,
            health: None,
            secret: None,
        })
    }

    pub(super) fn with_limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits.into()), ..self }
    }

    /// Returns a client whose requests fail at once while the cluster is down.
    pub(super) fn with_health(self, health: Arc<HealthState>, secret: &ObjectKey) -> Self {
        Self { health: Some(health), secret: Some(format!("{}/{}", secret.namespace, secret.name).into()), ..self }
    }

    pub(super) fn with_timeout_of(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Returns whether the server and the user are those of a kubeconfig in a Secret.
    pub fn is_from_secret(&self) -> bool {
        self.limits.is_some()
    }

    /// Returns a client that refuses to impersonate anybody else. Such a request would be sent with the rights of the
    /// login, and not with those of the user that the access impersonates.
    pub fn only_as_its_own_user(self) -> Self {
        Self { impersonating: None, ..self }
    }

    /// Returns the underlying client, which has no timeout, no retries and no write deadline.
    pub fn kube(&self) -> kube::Client {
        self.inner.clone()
    }

    /// Makes this client and its clones send no write once the deadline has passed. Only the first call counts.
    pub fn refuse_writes_after(&self, deadline: watch::Receiver<Instant>) {
        self.write_deadline.get_or_init(|| deadline);
    }

    /// Sends a request and decodes the JSON of its response.
    pub async fn fetch<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, ApiError> {
        serde_json::from_slice(&self.send(request).await?).map_err(|error| ApiError::unreadable(&error))
    }

    /// Sends a request and returns the body of its response. Any status but 2xx is an error.
    pub async fn send(&self, request: Request<'_>) -> Result<Bytes, ApiError> {
        self.read_body(self.open(request).await?.into_body()).await
    }

    /// Does the same as [`Self::send`], and keeps the server's warnings.
    pub(super) async fn send_with_warnings(&self, request: Request<'_>) -> Result<Reply, ApiError> {
        let (head, body) = self.open(request).await?.into_parts();
        let warnings = head.headers.get_all(header::WARNING).iter().filter_map(warning_text).collect();
        Ok(Reply { body: self.read_body(body).await?, warnings })
    }

    /// Returns a successful response, with its body unread.
    pub(super) async fn open(&self, request: Request<'_>) -> Result<Response<Body>, ApiError> {
        let mut attempt = 1;
        loop {
            let response = self.send_once(&request).await;
            let status = response.as_ref().map(Response::status);
            let code_label = status.as_ref().map_or("none", StatusCode::as_str);
            METRICS.api_requests.with_label_values(&[request.verb, code_label]).inc();
            let (head, body) = response?.into_parts();
            if head.status.is_success() {
                return Ok(Response::from_parts(head, body));
            }
            let error = self.error_from(Some(head.status.as_u16()), &self.read_body(body).await?);
            // A load balancer answers for an API server that is gone.
            if matches!(error.code, 401 | 500..) && error.is_transient() {
                self.confirm_health().await;
            }
            if error.code != 429 {
                return Err(error);
            }
            // The last attempt waits too, so that no caller can come back sooner than the server asked.
            tokio::time::sleep(retry_after(&head.headers)).await;
            if attempt == MAX_ATTEMPTS {
                return Err(error);
            }
            attempt += 1;
        }
    }

    async fn send_once(&self, request: &Request<'_>) -> Result<Response<Body>, ApiError> {
        if !request.is_read() && self.is_past_write_deadline() {
            return Err(ApiError::new(0, "not sent: this replica could not renew its lease"));
        }
        let client = if request.user.is_some() { self.impersonating.as_ref() } else { Some(&self.inner) };
        // The message has the form of the server's own, which `ApiError::refuses_impersonation` knows.
        let refusal = r#"the request is forbidden: User "of this session" cannot impersonate another"#;
        let client = client.ok_or_else(|| ApiError::new(403, refusal))?;
        let sent = client.send(request.build()?);
        self.with_timeout(async { sent.await.map_err(|error| ApiError::transport(&error)) }).await
    }

    fn is_past_write_deadline(&self) -> bool {
        super::write_deadline::has_passed()
            || self.write_deadline.get().is_some_and(|deadline| *deadline.borrow() <= Instant::now())
    }

    async fn read_body(&self, body: Body) -> Result<Bytes, ApiError> {
        let read = async {
            match &self.limits {
                Some(limits) => limits.read(body).await,
                None => Ok(body.collect().await.map_err(|error| ApiError::transport(&error))?.to_bytes()),
            }
        };
        self.with_timeout(read).await
    }

    async fn with_timeout<T>(&self, step: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let timed = async {
            let too_late = |_| ApiError::new(0, format!("the API server did not answer within {:?}", self.timeout));
            tokio::time::timeout(self.timeout, step).await.map_err(too_late)?
        };
        let Some(health) = &self.health else { return timed.await };
        // Boxed, so that it does not add to the size of every pass at home.
        let result = Box::pin(health.unless_down(timed)).await;
        if result.is_err() {
            self.confirm_health().await;
        }
        result
    }

    async fn confirm_health(&self) {
        if let Some(health) = &self.health {
            Box::pin(health.confirm()).await;
        }
    }

    /// Reads the `Status` in a response or, without a code, in a watch.
    pub(super) fn error_from(&self, code: Option<u16>, body: &[u8]) -> ApiError {
        let error = ApiError::from_body(code, body);
        match &self.limits {
            Some(limits) => limits.clean(error),
            None => error,
        }
    }
}

/// Returns the access without the kubeconfig's impersonation, or `None` if it has none to remove.
fn without_impersonation(mut access: ClusterAccess) -> Option<ClusterAccess> {
    let user = &mut access.auth_info;
    let impersonates = user.impersonate.is_some()
        || user.impersonate_groups.is_some()
        || user.impersonate_uid.is_some()
        || user.impersonate_user_extra.is_some();
    if !impersonates {
        return None;
    }
    user.impersonate = None;
    user.impersonate_groups = None;
    user.impersonate_uid = None;
    user.impersonate_user_extra = None;
    Some(access)
}

/// Returns the pause that the server asks for, within limits. Without a usable `Retry-After` it is one second.
fn retry_after(headers: &HeaderMap) -> Duration {
    let seconds = headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).clamp(1, MAX_RETRY_AFTER_SECONDS))
}

/// Returns the text in `299 - "text"`. The server escapes only quotes and backslashes in it, as JSON does.
fn warning_text(header: &HeaderValue) -> Option<String> {
    let quoted = header.as_bytes().splitn(3, |byte| *byte == b' ').nth(2)?;
    serde_json::Deserializer::from_slice(quoted).into_iter().next()?.ok()
}
