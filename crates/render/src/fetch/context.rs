//! One resolve or one fetch: its deadline, its download limit, and what it may use.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use desiredconfig_http::Roots;
use tokio::{runtime::Handle, sync::watch};

use crate::{
    credential::Credential,
    error::RenderError,
    job::{Job, run_blocking},
    limits::Limits,
    protocol::AccessPolicy,
};

pub struct FetchContext {
    pub job: Job,
    pub access: AccessPolicy,
    pub credential: Credential,
    pub limits: Limits,
    started_at: Instant,
    downloaded_bytes: AtomicU64,
    /// Nothing is sent on this channel. It closes when the [`FetchGuard`] is dropped.
    cancellation: watch::Receiver<()>,
    runtime: Handle,
}

/// The caller's handle on a fetch. Dropping it cancels the fetch's blocking work.
pub struct FetchGuard {
    context: Arc<FetchContext>,
    _cancel_on_drop: watch::Sender<()>,
}

impl FetchContext {
    /// The time limit starts now.
    pub fn begin(job: Job, access: AccessPolicy, credential: Credential) -> FetchGuard {
        let (cancel_on_drop, cancellation) = watch::channel(());
        let context = Self {
            limits: job.limits(),
            job,
            access,
            credential,
            started_at: Instant::now(),
            downloaded_bytes: AtomicU64::new(0),
            cancellation,
            runtime: Handle::current(),
        };
        FetchGuard { context: Arc::new(context), _cancel_on_drop: cancel_on_drop }
    }

    /// Returns the time until the deadline. It fails if that has passed, or if the fetch was cancelled.
    pub fn time_left(&self) -> Result<Duration, RenderError> {
        let is_cancelled = self.cancellation.has_changed().is_err();
        match self.limits.fetch_timeout.checked_sub(self.started_at.elapsed()) {
            Some(time_left) if !is_cancelled => Ok(time_left),
            _ => Err(self.timeout_error()),
        }
    }

    /// A cancelled fetch ends with this error too, since nobody is left to read it.
    pub fn timeout_error(&self) -> RenderError {
        let limit = self.limits.fetch_timeout;
        RenderError::transient(format!("the fetch took longer than the limit of {limit:?} (renderer --fetch-timeout)"))
    }

    /// Waits for a future from within [`FetchGuard::run_blocking`]. It drops the future and returns `None` as soon as
    /// the deadline passes or the fetch is cancelled.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let time_left = self.limits.fetch_timeout.saturating_sub(self.started_at.elapsed());
        let mut cancellation = self.cancellation.clone();
        self.runtime.block_on(async {
            tokio::select! {
                // A runtime that shuts down drops the guard first. Its timers must not be polled after that.
                biased;
                _ = cancellation.changed() => None,
                () = tokio::time::sleep(time_left) => None,
                output = future => Some(output),
            }
        })
    }

    /// Returns how much more the fetch may download.
    pub fn bytes_left(&self) -> u64 {
        self.limits.download_bytes.saturating_sub(self.downloaded_bytes.load(Relaxed))
    }

    /// Counts downloaded bytes, and fails if they pass the limit.
    pub fn count_download(&self, bytes: u64) -> Result<(), RenderError> {
        if bytes > self.bytes_left() {
            return Err(self.limits.download_exceeded());
        }
        self.downloaded_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Returns the certificates in the Secret's `ca.crt`, which are trusted beside the default roots.
    pub fn private_roots(&self) -> Result<Roots, RenderError> {
        let Some(pem) = self.credential.entry("ca.crt") else { return Ok(Roots::default()) };
        Roots::from_pem("ca.crt", pem.as_bytes())
            .map_err(|_| RenderError::permanent("ca.crt in secretRef is not a certificate in PEM"))
    }
}

impl FetchGuard {
    /// Runs a blocking part of the fetch on a thread of its own.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&FetchContext) -> Result<T, RenderError> + Send + 'static,
    ) -> Result<T, RenderError> {
        let context = self.context.clone();
        run_blocking(move || work(&context)).await
    }
}

impl Deref for FetchGuard {
    type Target = FetchContext;

    fn deref(&self) -> &FetchContext {
        &self.context
    }
}
