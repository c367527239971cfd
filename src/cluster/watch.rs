//! Lists a collection and then follows it, for ever.
//!
//! kube's `watcher` takes a watch up again without a word, whether it broke or fell silent, so its reader can't tell
//! when changes may be missing. This one says so, which is what keeps a config from turning Ready on old data. It also
//! hands over raw JSON, so that an object which nobody tracks is never decoded, and sizes its pages by bytes.

use std::{borrow::Cow, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use desiredconfig_core::discovery::Resource;
use http_body_util::BodyExt;
use kube::api::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{client::Client, error::ApiError, pages::Pages, request::Request, resource::Metadata};
use crate::telemetry::metrics::{METRICS, WatchHealth};

pub trait Sink: Send + Sync + 'static {
    /// A full list begins. Whatever it does not bring is gone.
    fn listing(&self);
    fn put(&self, metadata: &Metadata, object: &RawValue);
    fn listed(&self);
    fn delete(&self, metadata: &Metadata, object: &RawValue);
    /// Changes may be missing, until the next `caught_up` or `listed`.
    fn interrupted(&self) {}
    fn caught_up(&self) {}
    /// Changes are being missed, until the next `listed`.
    fn blind(&self, error: &ApiError);
}

pub struct Watch<S> {
    pub client: Client,
    pub resource: std::sync::Arc<Resource>,
    /// Empty for all.
    pub namespace: String,
    /// The server ends each watch request after this long. One that outlives it by half is dead.
    pub period: Duration,
    pub sink: std::sync::Arc<S>,
}

/// Where a watch stands between its rounds.
struct Course {
    /// The resource version to go on from. Without one, the next round lists.
    position: Option<String>,
    health: WatchHealth,
    /// Failures since the last sign of life.
    failures: u32,
    /// After a silent watch, only data proves the next one healthy.
    went_silent: bool,
}

/// A failure, and whether the watch can go on from where it was.
struct Broken {
    error: ApiError,
    resumable: bool,
}

/// Between attempts at a watch that keeps failing. Jitter makes each up to twice as long.
pub const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(2500))
    .without_max_times();

impl<S: Sink> Watch<S> {
    /// A watch that has been open for this long works, and has brought what was missed. The server marks no such point.
    const PROBATION: Duration = Duration::from_secs(1);

    pub async fn run(self) {
        let health = WatchHealth::new(&self.resource.of);
        let mut course = Course { position: None, health, failures: 0, went_silent: false };
        let mut pauses = PAUSES.build();
        loop {
            let began = Instant::now();
            let (was_open, round) = (course.position.is_some(), self.round(&mut course).await);
            let is_early = began.elapsed() < Duration::from_secs(self.period.as_secs()).mul_f32(0.9);
            if is_early && (was_open || course.position.is_some()) {
                self.client.broken_watch.notify_one();
            }
            let Err(Broken { error, resumable }) = round else {
                course.failures = 0;
                course.health.set(true);
                // A server that ends every watch at once must not be asked again at once.
                sleep_until(began + Duration::from_millis(250)).await;
                continue;
            };
            let kind = &*self.resource.of.kind;
            course.failures = course.failures.saturating_add(1);
            let failures = course.failures;
            self.sink.interrupted();
            course.health.set(false);
            METRICS.watch_failures.inc();
            tracing::warn!(kind, %error, "the watch failed");
            if !resumable || failures > 1 {
                course.position = None;
            }
            if failures > 1 || error.is_not_found() || error.code == 403 {
                self.sink.blind(&error);
            }
            if failures == 1 {
                pauses = PAUSES.with_jitter().build();
            }
            // A missing right takes a person to grant.
            sleep(pauses.next().unwrap_or_default() * if error.code == 403 { 6 } else { 1 }).await;
        }
    }

    async fn round(&self, course: &mut Course) -> Result<(), Broken> {
        let Course { position, health, failures, went_silent } = course;
        let collection = self.resource.within(&self.namespace);
        let version = match position {
            Some(version) => version,
            None => {
                self.sink.listing();
                let pages = Pages {
                    client: &self.client,
                    collection: &collection,
                    selection: ListParams::default(),
                    user: None,
                };
                let version = pages.each(|metadata, object| self.sink.put(metadata, object)).await;
                let version = version.map_err(|error| Broken { error, resumable: false })?;
                self.sink.listed();
                position.insert(version)
            }
        };
        let seconds = self.period.as_secs().max(1);
        let options = WatchParams::default().timeout(u32::try_from(seconds).unwrap_or(u32::MAX));
        let opened = self.client.open(Request::new("watch", collection.watch(&options, version))).await;
        let mut body = opened.map_err(|error| Broken { resumable: error.code != 410, error })?.into_body();
        health.set(!*went_silent);
        let proven_at = Instant::now() + Self::PROBATION;
        let mut is_proven = false;
        let mut buffer = Vec::new();
        loop {
            let frame = tokio::select! {
                frame = timeout(Duration::from_millis(seconds * 1500), body.frame()) => frame,
                () = sleep_until(proven_at), if !is_proven => {
                    is_proven = true;
                    self.sink.caught_up();
                    continue;
                }
            };
            *went_silent = frame.is_err();
            let silent = |_| Broken { error: ApiError::new(0, "the watch went silent"), resumable: false };
            let Some(frame) = frame.map_err(silent)? else { return Ok(()) };
            if is_proven {
                *failures = 0;
            }
            let frame = frame.map_err(|error| Broken { error: ApiError::transport(&error), resumable: true })?;
            let Some(data) = frame.data_ref() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                if !piece.ends_with(b"\n") {
                    buffer.extend_from_slice(piece);
                    continue;
                }
                let line = if buffer.is_empty() {
                    Cow::from(piece)
                } else {
                    [&std::mem::take(&mut buffer), piece].concat().into()
                };
                self.event(&line, version).map_err(|error| Broken { error, resumable: false })?;
                health.set(true);
            }
        }
    }

    fn event(&self, line: &[u8], version: &mut String) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Event<'a> {
            #[serde(rename = "type")]
            type_: &'a str,
            object: &'a RawValue,
        }
        let event: Event = serde_json::from_slice(line).map_err(|error| ApiError::unreadable(&error))?;
        if event.type_ == "ERROR" {
            return Err(ApiError::from_body(None, event.object.get().as_bytes()));
        }
        let metadata = Metadata::of(event.object)?;
        match event.type_ {
            "ADDED" | "MODIFIED" => self.sink.put(&metadata, event.object),
            "DELETED" => self.sink.delete(&metadata, event.object),
            _ => {}
        }
        (*metadata.resource_version).clone_into(version);
        Ok(())
    }
}
