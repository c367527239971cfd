//! What is taken from a server that a tenant may have chosen, so that it cannot use up the operator's memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;
use secrecy::{ExposeSecret, SecretString};

use super::{error::ApiError, resource::Metadata};

/// All replies of one server that are being read at one time may have this many bytes together. So may a list that is kept.
pub(super) const MAX_REPLY_BYTES: usize = 64 << 20;
/// A server has to pass a probe, whose replies are small, before it gets any other request.
pub(super) const MAX_PROBE_BYTES: usize = 1 << 20;
/// No object that etcd can store comes near this size.
pub(super) const MAX_EVENT_BYTES: usize = 8 << 20;
pub(super) const MAX_LIST_PAGES: usize = 5000;
const MAX_NAME_BYTES: usize = 32 << 20;
/// What the cache is taken to keep of an object beside its names.
const BYTES_PER_OBJECT: usize = 64;
const MAX_ERROR_BYTES: usize = 16 << 10;

pub(super) struct Limits {
    max_bytes: usize,
    buffered_bytes: AtomicUsize,
    token: Option<SecretString>,
}

/// The bytes of one reply, which count against the limit until this is dropped.
struct Buffer<'a> {
    bytes: Vec<u8>,
    limits: &'a Limits,
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        self.limits.buffered_bytes.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}

/// Limits the objects of one list, or the events of a watch since its list. The cache keeps a little of each.
#[derive(Default)]
pub(super) struct ObjectBudget {
    spent_bytes: usize,
}

impl ObjectBudget {
    pub fn spend(&mut self, Metadata { namespace, name, resource_version, .. }: &Metadata) -> Result<(), ApiError> {
        self.spent_bytes += BYTES_PER_OBJECT + namespace.len() + name.len() + resource_version.len();
        if self.spent_bytes > MAX_NAME_BYTES { Err(exceeded("too many objects of one kind")) } else { Ok(()) }
    }
}

pub(super) fn exceeded(what: &str) -> ApiError {
    ApiError::new(0, format!("the API server sent {what}, which is over the limit for another cluster"))
}

impl Limits {
    pub fn new(max_bytes: usize, token: Option<&str>) -> Self {
        Self { max_bytes, buffered_bytes: AtomicUsize::new(0), token: token.map(SecretString::from) }
    }

    pub async fn read(&self, mut body: Body) -> Result<Bytes, ApiError> {
        let mut buffer = Buffer { bytes: Vec::new(), limits: self };
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|error| ApiError::transport(&error))?.into_data() else { continue };
            buffer.bytes.extend_from_slice(&data);
            if self.buffered_bytes.fetch_add(data.len(), Ordering::Relaxed) + data.len() > self.max_bytes {
                return Err(exceeded(&format!("more than {} MiB at once", self.max_bytes >> 20)));
            }
        }
        self.buffered_bytes.fetch_sub(buffer.bytes.len(), Ordering::Relaxed);
        Ok(std::mem::take(&mut buffer.bytes).into())
    }

    /// Takes the token out of an error, since a gateway may quote the header that it refuses, and cuts a long one short.
    pub fn clean(&self, mut error: ApiError) -> ApiError {
        error.causes.truncate(100);
        for text in error.causes.iter_mut().map(|cause| &mut cause.message).chain([&mut error.message]) {
            if let Some(token) = &self.token {
                *text = text.replace(token.expose_secret(), "***");
            }
            text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
            text.shrink_to_fit();
        }
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reply_over_the_limit_is_refused_and_leaves_room_for_the_next() {
        let limits = Limits::new(MAX_PROBE_BYTES, None);
        assert!(limits.read(Body::from(vec![0; MAX_PROBE_BYTES + 1])).await.is_err());
        for _ in 0..2 {
            assert_eq!(limits.read(Body::from(vec![0; MAX_PROBE_BYTES])).await.unwrap().len(), MAX_PROBE_BYTES);
        }
    }

    #[test]
    fn a_cluster_of_the_largest_supported_size_is_within_the_budget_and_an_endless_one_is_not() {
        let pod = Metadata { namespace: "n".repeat(30).into(), name: "p".repeat(60).into(), ..Metadata::default() };
        let mut budget = ObjectBudget::default();
        let count = std::iter::repeat_with(|| budget.spend(&pod)).take(1_000_000).take_while(Result::is_ok).count();
        assert!((150_000..1_000_000).contains(&count), "{count}");
    }

    #[test]
    fn an_error_never_quotes_the_token() {
        let error = Limits::new(0, Some("t0ps3cret")).clean(ApiError::new(401, "bad header Bearer t0ps3cret"));
        assert_eq!(error.message, "bad header Bearer ***");
    }
}
