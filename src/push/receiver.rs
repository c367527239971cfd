//! Answers one delivery. No answer depends on which repositories are followed.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    payload::{self, Event},
    rate_limit::RateLimit,
    relay::Relay,
    repository,
    secret::SecretFile,
};
use crate::{
    source::Remotes,
    telemetry::metrics::{METRICS, PushResult},
};

const MAX_BODY_BYTES: usize = 5 << 20;
/// A body is held in memory before its sender is known. Nearly all are below this size, and only a few larger ones are
/// read at a time.
const LARGE_BODY_BYTES: usize = 256 << 10;
const LARGE_BODY_CONCURRENCY: usize = 4;

pub struct Receiver {
    secret: SecretFile,
    remotes: Arc<Remotes>,
    /// It is `None` if this is the only replica.
    relay: Option<Relay>,
    large_bodies: Semaphore,
    push_limit: RateLimit,
    /// Failures have a limit of their own, so that they cannot use up that of real pushes. It also bounds the log.
    failure_limit: RateLimit,
}

/// A result, and the words that the sender is told.
type Answer = (PushResult, &'static str);

const TOO_LARGE: Answer = (PushResult::TooLarge, "the body is larger than 5 MiB");
const RATE_LIMITED: Answer = (PushResult::RateLimited, "too many requests");

impl Receiver {
    pub fn new(secret: SecretFile, remotes: Arc<Remotes>, relay: Option<Relay>) -> Self {
        METRICS.show_pushes();
        Self {
            secret,
            remotes,
            relay,
            large_bodies: Semaphore::new(LARGE_BODY_CONCURRENCY),
            push_limit: RateLimit::new(100, Duration::from_millis(100)),
            failure_limit: RateLimit::new(20, Duration::from_secs(1)),
        }
    }

    pub(super) async fn respond(&self, request: Request<Incoming>, peer: SocketAddr) -> Response<String> {
        if request.uri().path().trim_end_matches('/') != "/push" {
            return response(StatusCode::NOT_FOUND, "pushes go to /push");
        }
        if request.method() != Method::POST {
            return response(StatusCode::METHOD_NOT_ALLOWED, "a push is a POST");
        }
        let (Ok((result, words)) | Err((result, words))) = self.receive(request, peer).await;
        METRICS.count_push(result);
        let status = match result {
            PushResult::Accepted => StatusCode::ACCEPTED,
            PushResult::Ignored => StatusCode::OK,
            PushResult::Invalid => StatusCode::BAD_REQUEST,
            PushResult::Unauthenticated => StatusCode::UNAUTHORIZED,
            PushResult::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            PushResult::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            PushResult::Failed => StatusCode::SERVICE_UNAVAILABLE,
        };
        response(status, words)
    }

    async fn receive(&self, request: Request<Incoming>, peer: SocketAddr) -> Result<Answer, Answer> {
        let (head, body) = request.into_parts();
        let (body, slot) = self.read_body(body).await?;
        let file = self.secret.clone();
        let secret =
            match tokio::task::spawn_blocking(move || file.read()).await.unwrap_or_else(|error| Err(error.into())) {
                Ok(secret) => secret,
                Err(error) => {
                    admit(&self.failure_limit)?;
                    tracing::warn!("refused a push: {error:#}");
                    return Err((PushResult::Failed, "the operator cannot read its secret"));
                }
            };
        if !secret.authenticates(&head.headers, &body) {
            admit(&self.failure_limit)?;
            tracing::warn!(%peer, "refused a push with a missing or wrong signature or token");
            return Err((PushResult::Unauthenticated, "the signature or token is missing or wrong"));
        }
        let event = payload::parse(&head.headers, &body).map_err(|cause| (PushResult::Invalid, cause))?;
        drop((body, slot));
        let Event::Push(repositories) = event else {
            return Ok((PushResult::Ignored, "the secret is right, and this event is no push"));
        };
        admit(&self.push_limit)?;
        repository::poll(&self.remotes, &repositories);
        if let Some(relay) = &self.relay
            && !relay.announce(repositories).await
        {
            return Err((PushResult::Failed, "the push could not be passed on to the other replicas yet"));
        }
        Ok((PushResult::Accepted, "accepted"))
    }

    /// Returns the body, and for a large one the slot that accounts for its memory.
    async fn read_body(&self, mut body: Incoming) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), Answer> {
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(TOO_LARGE);
        }
        let (mut bytes, mut slot) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| (PushResult::Invalid, "the body is incomplete"))?;
            let Some(data) = frame.data_ref() else { continue };
            let length = bytes.len() + data.len();
            if length > MAX_BODY_BYTES {
                return Err(TOO_LARGE);
            }
            if length > LARGE_BODY_BYTES && slot.is_none() {
                slot = self.large_bodies.acquire().await.ok();
            }
            bytes.extend_from_slice(data);
        }
        Ok((bytes, slot))
    }
}

fn admit(limit: &RateLimit) -> Result<(), Answer> {
    if limit.admits(Instant::now()) { Ok(()) } else { Err(RATE_LIMITED) }
}

fn response(status: StatusCode, words: &str) -> Response<String> {
    let mut response = Response::new(format!("{words}\n"));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    match status {
        StatusCode::METHOD_NOT_ALLOWED => headers.insert(header::ALLOW, HeaderValue::from_static("POST")),
        StatusCode::TOO_MANY_REQUESTS => headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1")),
        _ => None,
    };
    response
}
