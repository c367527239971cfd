//! Single requests. Bodies stay bytes here, because `kube::Api` logs a reply that it can't decode, Secrets included.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};

use super::{access::Access, error::ApiError, request::Request};
use crate::telemetry::metrics::METRICS;

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    /// For requests in another's name. It has none of the kubeconfig's own `as`, `as-groups`, `as-uid` and
    /// `as-user-extra`, which the server would add to that other's rights.
    impersonating: kube::Client,
    timeout: Duration,
    /// Under leader election, the time after which another replica may be the leader.
    fence: Arc<OnceLock<watch::Receiver<Instant>>>,
    /// Rings when a watch is cut short, as it is when its API server stops.
    pub(super) broken_watch: Arc<Notify>,
}

impl Client {
    /// How often a request is sent when the server says "too many requests".
    const ATTEMPTS: u32 = 3;
    const LONGEST_RETRY_AFTER: u64 = 30;

    pub fn connect(access: Access, timeout: Duration) -> anyhow::Result<Self> {
        let mut bare = access.clone();
        let user = &mut bare.auth_info;
        let impersonates = user.impersonate.take().is_some()
            | user.impersonate_groups.take().is_some()
            | user.impersonate_uid.take().is_some()
            | user.impersonate_user_extra.take().is_some();
        let inner = access.client(None)?;
        let impersonating = if impersonates { bare.client(None)? } else { inner.clone() };
        Ok(Self { inner, impersonating, timeout, fence: Arc::default(), broken_watch: Arc::default() })
    }

    /// How long the server may take to answer.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn kube(&self) -> kube::Client {
        self.inner.clone()
    }

    pub fn refuse_writes_after(&self, deadline: watch::Receiver<Instant>) {
        self.fence.get_or_init(|| deadline);
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, ApiError> {
        serde_json::from_slice(&self.send(request).await?).map_err(|error| ApiError::unreadable(&error))
    }

    pub async fn send(&self, request: Request<'_>) -> Result<Bytes, ApiError> {
        self.read(self.open(request).await?.into_body()).await
    }

    /// Gives the server's warnings too.
    pub(super) async fn send_heeding(&self, request: Request<'_>) -> Result<(Bytes, Vec<String>), ApiError> {
        let (head, body) = self.open(request).await?.into_parts();
        Ok((self.read(body).await?, head.headers.get_all(header::WARNING).iter().filter_map(warning).collect()))
    }

    /// Gives a successful reply, with its body unread.
    pub(super) async fn open(&self, request: Request<'_>) -> Result<Response<Body>, ApiError> {
        let mut attempt = 1;
        loop {
            let response = self.attempt(&request).await;
            let code = response.as_ref().map(Response::status);
            METRICS.api_requests.with_label_values(&[request.verb, code.as_ref().map_or("none", |c| c.as_str())]).inc();
            let (head, body) = response?.into_parts();
            if head.status.is_success() {
                return Ok(Response::from_parts(head, body));
            }
            let error = ApiError::from_body(Some(head.status.as_u16()), &self.read(body).await?);
            if error.code != 429 {
                return Err(error);
            }
            // Also before giving up, so that no caller can come back sooner than the server asked.
            let asked = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            tokio::time::sleep(Duration::from_secs(asked.unwrap_or(1).clamp(1, Self::LONGEST_RETRY_AFTER))).await;
            if attempt == Self::ATTEMPTS {
                return Err(error);
            }
            attempt += 1;
        }
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<Response<Body>, ApiError> {
        if !request.is_read() && self.fence.get().is_some_and(|until| *until.borrow() <= Instant::now()) {
            return Err(ApiError::new(0, "not sent: this replica could not renew its lease"));
        }
        let client = if request.user.is_some() { &self.impersonating } else { &self.inner };
        self.in_time(client.send(request.build()?)).await
    }

    async fn read(&self, body: Body) -> Result<Bytes, ApiError> {
        Ok(self.in_time(body.collect()).await?.to_bytes())
    }

    async fn in_time<T>(&self, step: impl Future<Output = Result<T, kube::Error>>) -> Result<T, ApiError> {
        match tokio::time::timeout(self.timeout, step).await {
            Ok(result) => result.map_err(|error| ApiError::transport(&error)),
            Err(_) => Err(ApiError::new(0, format!("the API server did not answer within {:?}", self.timeout))),
        }
    }
}

/// The text of `299 - "text"`. The server escapes only quotes and backslashes in it, as JSON does.
fn warning(header: &HeaderValue) -> Option<String> {
    let quoted = header.as_bytes().splitn(3, |byte| *byte == b' ').nth(2)?;
    serde_json::Deserializer::from_slice(quoted).into_iter().next()?.ok()
}
