//! Lists a collection and then follows it, for ever.
//!
//! kube's `watcher` resumes a watch without saying so, whether it broke or fell silent, so its reader can't tell when
//! changes may be missing. This watch says so, which is what keeps a config from turning Ready on old data. It also
//! hands over raw JSON, so that an object which nobody tracks is never decoded, and sizes its pages by bytes.

mod sink;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use desiredconfig_core::discovery::Resource;
use http_body_util::BodyExt;
use kube::{
    api::{ListParams, WatchParams},
    client::Body,
};
use serde::Deserialize;
use serde_json::value::RawValue;
pub use sink::Sink;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    client::Client,
    error::ApiError,
    limits::{MAX_EVENT_BYTES, ObjectBudget, exceeded},
    pages::PagedList,
    request::{JSON, Request},
    resource::{Metadata, parse_version},
};
use crate::telemetry::metrics::{METRICS, WatchHealth};

/// The pauses between attempts at a watch that keeps failing. Jitter makes each up to twice as long.
pub(super) const RETRY_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(2500))
    .without_max_times();
/// The pause after a 403 is this many times longer, because it takes a person to grant a missing right.
const FORBIDDEN_PAUSE_FACTOR: u32 = 6;
/// The pauses between attempts at an optional watch that is forbidden. Some operators are never meant to have it.
const OPTIONAL_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .without_max_times();
/// A watch that has been open for this long works, and has delivered what was missed. The server marks no such point.
const CATCH_UP_TIME: Duration = Duration::from_secs(1);
/// A server that ends every watch at once must not be asked again at once.
const MIN_REQUEST_INTERVAL: Duration = Duration::from_millis(250);
/// A request that lasted this share of the time that was expected of it counts as having lasted all of it.
const TIMING_TOLERANCE: f32 = 0.9;

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// A watch on one kind, which feeds a [`Sink`].
pub struct Watch<S> {
    pub client: Client,
    pub resource: Arc<Resource>,
    /// An empty namespace stands for all namespaces.
    pub namespace: String,
    /// The server ends each watch request after this long. A request that is silent for half as long again is dead.
    pub timeout: Duration,
    pub sink: Arc<S>,
}

/// What a watch remembers from one request to the next.
struct Progress {
    /// The resource version to resume from. Without one, the next attempt begins with a list.
    resume_from: Option<String>,
    /// An optional watch has no series while it is forbidden, so that it raises no alert.
    health: Option<WatchHealth>,
    /// The number of failures since the last sign of life.
    failures: u32,
    /// The sink has been told that changes may be missing, and has not yet been told otherwise.
    is_interrupted: bool,
    /// After a silent watch, only data proves the next one healthy.
    went_silent: bool,
    /// The last request ended at once, without having delivered anything.
    ended_empty: bool,
    /// It counts only for another cluster. When it is spent, a new list takes the place of all that the events brought.
    budget: ObjectBudget,
    pauses: ExponentialBackoff,
    optional_pauses: ExponentialBackoff,
}

/// Why a list or a watch request failed.
struct Failure {
    error: ApiError,
    /// Whether the watch can go on from the last resource version that it saw.
    is_resumable: bool,
}

impl Failure {
    fn resumable(error: ApiError) -> Self {
        Self { error, is_resumable: true }
    }

    fn needs_list(error: ApiError) -> Self {
        Self { error, is_resumable: false }
    }
}

impl<S: Sink> Watch<S> {
    /// Runs until its task is aborted.
    pub async fn run(self) {
        let mut progress = Progress {
            resume_from: None,
            health: self.new_health(),
            failures: 0,
            is_interrupted: false,
            went_silent: false,
            ended_empty: false,
            budget: ObjectBudget::default(),
            pauses: RETRY_BACKOFF.build(),
            optional_pauses: OPTIONAL_BACKOFF.build(),
        };
        loop {
            let started_at = Instant::now();
            let outcome = self.list_and_watch(&mut progress).await;
            let was_watching = progress.resume_from.is_some();
            let full_length = Duration::from_secs(self.timeout.as_secs()).mul_f32(TIMING_TOLERANCE);
            if was_watching && started_at.elapsed() < full_length {
                self.client.watch_interrupted.notify_one();
            }
            match outcome {
                Ok(()) => sleep_until(started_at + MIN_REQUEST_INTERVAL).await,
                Err(failure) => sleep(self.handle_failure(&mut progress, &failure)).await,
            }
        }
    }

    /// Reports a failure to the sink, the metrics and the log. Returns the pause before the next attempt.
    fn handle_failure(&self, progress: &mut Progress, failure: &Failure) -> Duration {
        let error = &failure.error;
        let is_forbidden = error.code == 403;
        progress.failures = progress.failures.saturating_add(1);
        if progress.failures == 1 {
            progress.pauses = RETRY_BACKOFF.with_jitter().build();
            progress.optional_pauses = OPTIONAL_BACKOFF.build();
        }

        progress.is_interrupted = true;
        self.sink.interrupted();
        let is_down = progress.failures > 1 || is_forbidden || error.is_not_found();
        if is_down {
            self.sink.down(error);
        }
        // Only a list brings a sink back from being down, so such a watch must not resume even if it could.
        if is_down || !failure.is_resumable {
            progress.resume_from = None;
        }

        if is_forbidden && let Some(what) = S::OPTIONAL_NAME {
            if progress.health.take().is_some() {
                tracing::info!("not permitted to watch {what}; going on without, and asking again now and then");
            }
            return progress.optional_pauses.next().unwrap_or_default();
        }
        if let Some(health) = &mut progress.health {
            health.set_healthy(false);
        }
        METRICS.watch_failures.inc();
        let secret = self.client.secret.as_deref();
        tracing::warn!(kind = &*self.resource.of.kind, secret, %error, "the watch failed");
        let pause = progress.pauses.next().unwrap_or_default();
        if is_forbidden { pause * FORBIDDEN_PAUSE_FACTOR } else { pause }
    }

    /// Lists if there is nothing to resume from, and then follows one watch request to its end.
    async fn list_and_watch(&self, progress: &mut Progress) -> Result<(), Failure> {
        let collection = self.resource.within(&self.namespace);
        let version = match &progress.resume_from {
            Some(version) => version,
            None => {
                let version = self.list(&collection).await.map_err(Failure::needs_list)?;
                progress.is_interrupted = false;
                progress.budget = ObjectBudget::default();
                progress.resume_from.insert(version)
            }
        };
        let options = WatchParams::default().timeout(self.timeout_seconds());
        let accept = if S::METADATA_ONLY { METADATA } else { JSON };
        match self.client.open(Request::new("watch", collection.watch(&options, version)).accept(accept)).await {
            Ok(response) => self.follow(response.into_body(), progress).await,
            Err(error) if error.code == 410 => Err(Failure::needs_list(error)),
            Err(error) => Err(Failure::resumable(error)),
        }
    }

    /// Feeds the sink a whole list, and returns the list's resource version.
    async fn list(&self, collection: &kube::core::Request) -> Result<String, ApiError> {
        self.sink.list_started();
        let accept = if S::METADATA_ONLY { METADATA_LIST } else { JSON };
        let list = PagedList { client: &self.client, collection, params: ListParams::default(), user: None, accept };
        let version = list.for_each(|metadata, object| self.sink.put(metadata, object)).await?;
        self.sink.list_version(parse_version(&version));
        self.sink.list_finished();
        Ok(version)
    }

    /// Reads the body of one watch request until the server ends it.
    async fn follow(&self, mut body: Body, progress: &mut Progress) -> Result<(), Failure> {
        let silence_timeout = Duration::from_millis(u64::from(self.timeout_seconds()) * 1500);
        let opened_at = Instant::now();
        let mut is_caught_up = false;
        let mut has_delivered = false;
        let mut partial_line = Vec::new();
        self.update_health(progress);
        loop {
            let frame = tokio::select! {
                frame = timeout(silence_timeout, body.frame()) => frame,
                () = sleep_until(opened_at + CATCH_UP_TIME), if !is_caught_up => {
                    is_caught_up = true;
                    self.catch_up(progress);
                    continue;
                }
            };
            progress.went_silent = frame.is_err();
            let frame = frame.map_err(|_| Failure::needs_list(ApiError::new(0, "the watch went silent")))?;
            let Some(frame) = frame else { break };
            if is_caught_up {
                progress.failures = 0;
            }
            let frame = frame.map_err(|error| Failure::resumable(ApiError::transport(&error)))?;
            let Some(data) = frame.data_ref() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                if !piece.ends_with(b"\n") {
                    partial_line.extend_from_slice(piece);
                    if self.client.is_from_secret() && partial_line.len() > MAX_EVENT_BYTES {
                        return Err(Failure::needs_list(exceeded("an endless event")));
                    }
                    continue;
                }
                if partial_line.is_empty() {
                    self.handle_event(piece, progress)?;
                } else {
                    partial_line.extend_from_slice(piece);
                    self.handle_event(&std::mem::take(&mut partial_line), progress)?;
                }
                has_delivered = true;
                self.update_health(progress);
            }
        }

        // With the shortest timeout, the server ends each request at about the time that catching up takes.
        let has_lasted = opened_at.elapsed() >= CATCH_UP_TIME.mul_f32(TIMING_TOLERANCE);
        if has_lasted {
            self.catch_up(progress);
        }
        if has_lasted || has_delivered {
            progress.failures = 0;
            progress.ended_empty = false;
            return Ok(());
        }
        // One such end is normal when a CRD changes. A watch that always ends so would never deliver anything.
        if std::mem::replace(&mut progress.ended_empty, true) {
            return Err(Failure::resumable(ApiError::new(0, "the server ends the watch at once")));
        }
        Ok(())
    }

    fn handle_event(&self, line: &[u8], progress: &mut Progress) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Event<'a> {
            #[serde(rename = "type")]
            type_: &'a str,
            object: &'a RawValue,
        }
        let event: Event =
            serde_json::from_slice(line).map_err(|error| Failure::needs_list(ApiError::unreadable(&error)))?;
        if event.type_ == "ERROR" {
            return Err(Failure::needs_list(self.client.error_from(None, event.object.get().as_bytes())));
        }
        let metadata = Metadata::parse(event.object).map_err(Failure::needs_list)?;
        if self.client.is_from_secret() {
            progress.budget.spend(&metadata).map_err(Failure::needs_list)?;
        }
        match event.type_ {
            "ADDED" | "MODIFIED" => self.sink.put(&metadata, event.object),
            "DELETED" => self.sink.delete(&metadata, event.object),
            _ => {}
        }
        (*metadata.resource_version).clone_into(progress.resume_from.get_or_insert_default());
        Ok(())
    }

    fn catch_up(&self, progress: &mut Progress) {
        if std::mem::take(&mut progress.is_interrupted) {
            self.sink.caught_up();
        }
        self.update_health(progress);
    }

    /// Sets the metric of a watch that is open. It never says healthy while the sink believes that changes are missing.
    fn update_health(&self, progress: &mut Progress) {
        let is_healthy = !progress.is_interrupted && !progress.went_silent;
        progress.health = progress.health.take().or_else(|| self.new_health());
        if let Some(health) = &mut progress.health {
            health.set_healthy(is_healthy);
        }
    }

    /// The metric is about the home cluster. A tenant's cluster must not raise the operator's own alert.
    fn new_health(&self) -> Option<WatchHealth> {
        (!self.client.is_from_secret()).then(|| WatchHealth::new(&self.resource.of))
    }

    fn timeout_seconds(&self) -> u32 {
        u32::try_from(self.timeout.as_secs().max(1)).unwrap_or(u32::MAX)
    }
}
