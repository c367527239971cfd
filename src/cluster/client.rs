//! Single requests. Bodies stay bytes here, because `kube::Api` logs a reply that it can't decode, Secrets included.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Method, Response, header};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy::connect::HttpConnector,
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{Body, ConfigExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::ApiError;
use crate::telemetry::metrics::METRICS;

const JSON: &str = "application/json";

pub struct Request<'a> {
    /// The Kubernetes verb.
    verb: &'static str,
    url: String,
    body: Option<(&'static str, Bytes)>,
    accept: &'static str,
    user: Option<&'a str>,
}

impl<'a> Request<'a> {
    pub fn new(verb: &'static str, url: String) -> Self {
        Self { verb, url, body: None, accept: JSON, user: None }
    }

    pub fn body(self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self { body: Some((content_type, body.into())), ..self }
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.body(JSON, body.to_string())
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn impersonate(self, user: Option<&'a str>) -> Self {
        Self { user, ..self }
    }

    fn method(&self) -> Method {
        match self.verb {
            "create" => Method::POST,
            "patch" => Method::PATCH,
            "delete" => Method::DELETE,
            _ => Method::GET,
        }
    }

    fn build(&self) -> Result<http::Request<Body>, http::Error> {
        let mut request = http::Request::builder()
            .method(self.method())
            .uri(&self.url)
            .header(header::ACCEPT, self.accept)
            .header(header::USER_AGENT, concat!("desiredconfig/", env!("CARGO_PKG_VERSION")));
        if let Some(user) = self.user {
            request = request.header("Impersonate-User", user);
        }
        match &self.body {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, *content_type).body(body.clone().into()),
            None => request.body(Body::empty()),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    timeout: Duration,
    /// Under leader election, the time after which another replica may be the leader.
    fence: Arc<OnceLock<watch::Receiver<Instant>>>,
}

impl Client {
    /// How often a request is sent when the server says "too many requests".
    const ATTEMPTS: u32 = 3;
    const LONGEST_RETRY_AFTER: u64 = 30;

    pub fn connect(mut config: kube::Config, timeout: Duration) -> Result<Self, kube::Error> {
        config.default_retry = false;
        let inner = if config.proxy_url.is_some() { kube::Client::try_from(config)? } else { direct(&config)? };
        Ok(Self { inner, timeout, fence: Arc::default() })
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
        self.read(self.open(request).await?).await
    }

    /// Gives the body of a successful reply, unread.
    pub(super) async fn open(&self, request: Request<'_>) -> Result<Body, ApiError> {
        let mut attempt = 1;
        loop {
            let response = self.attempt(&request).await;
            let code = response.as_ref().map(Response::status);
            METRICS.api_requests.with_label_values(&[request.verb, code.as_ref().map_or("none", |c| c.as_str())]).inc();
            let (head, body) = response?.into_parts();
            if head.status.is_success() {
                return Ok(body);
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
        if request.method() != Method::GET && self.fence.get().is_some_and(|until| *until.borrow() <= Instant::now()) {
            return Err(ApiError::new(0, "not sent: this replica could not renew its lease"));
        }
        let request = request.build().map_err(|error| ApiError::new(400, format!("cannot form a request: {error}")))?;
        self.in_time(self.inner.send(request)).await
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

/// kube's own connector leaves Nagle's algorithm on and keepalive off.
fn direct(config: &kube::Config) -> Result<kube::Client, kube::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_connect_timeout(config.connect_timeout);
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(Duration::from_secs(60))
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}
