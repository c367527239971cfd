//! Lists a collection and then follows it, for ever.
//!
//! Unlike kube's watcher it hands over raw JSON, so that an object nobody tracks is never decoded, one that does not
//! decode harms no other, and no body reaches a log. It also sizes its pages by bytes and notices a silent watch.

use std::{borrow::Cow, time::Duration};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{ApiError, Client, Metadata, Request, Resource, resource::escape};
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

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io";
const METADATA_ITEM: &str = "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io";

pub(super) struct Pages<'a> {
    pub client: &'a Client,
    /// Ends in a query.
    pub url: &'a str,
    pub user: Option<&'a str>,
    pub metadata_only: bool,
}

impl Pages<'_> {
    const PAGE_BYTES: usize = 1 << 20;

    /// Gives the resource version of the list.
    pub async fn each(&self, mut visit: impl FnMut(&Metadata, &RawValue)) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Position,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Position {
            resource_version: String,
            r#continue: String,
        }
        let (mut limit, mut token) = (50, String::new());
        loop {
            let url = format!("{}&limit={limit}&continue={}", self.url, escape(&token));
            let request = Request::new("list", url).impersonate(self.user);
            let body =
                self.client.send(if self.metadata_only { request.accept(METADATA_LIST) } else { request }).await?;
            let page: Page = serde_json::from_slice(&body).map_err(|error| ApiError::unreadable(&error))?;
            for object in page.items.into_iter().flatten() {
                visit(&Metadata::of(object)?, object);
            }
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            token = page.metadata.r#continue;
            limit = (limit * Self::PAGE_BYTES / body.len().max(1)).clamp(10, 500);
        }
    }
}

pub struct Watch<S> {
    pub client: Client,
    pub resource: std::sync::Arc<Resource>,
    /// Empty for all.
    pub namespace: String,
    pub metadata_only: bool,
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

impl<S: Sink> Watch<S> {
    const LONGEST_PAUSE: Duration = Duration::from_secs(5);
    /// A watch that has been open for this long works, and has brought what was missed. The server marks no such point.
    const PROBATION: Duration = Duration::from_secs(1);

    /// With `optional`, it ends quietly if the operator may not list the kind.
    pub async fn run(self, optional: bool) {
        let health = WatchHealth::new(&self.resource.of);
        let mut course = Course { position: None, health, failures: 0, went_silent: false };
        loop {
            let began = Instant::now();
            let Err(Broken { error, resumable }) = self.round(&mut course).await else {
                course.failures = 0;
                course.health.set(true);
                // A server that ends every watch at once must not be asked again at once.
                sleep_until(began + Duration::from_millis(250)).await;
                continue;
            };
            let kind = &*self.resource.of.kind;
            if optional && error.code == 403 {
                return tracing::info!(kind, "not permitted to watch this kind; going on without");
            }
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
            let longest = if error.code == 403 { Self::LONGEST_PAUSE * 6 } else { Self::LONGEST_PAUSE };
            let pause = (Duration::from_millis(100) * 2u32.pow(failures.min(10))).min(longest);
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }

    async fn round(&self, course: &mut Course) -> Result<(), Broken> {
        let Course { position, health, failures, went_silent } = course;
        let url = format!("{}?", self.resource.collection_url(&self.namespace));
        let version = match position {
            Some(version) => version,
            None => {
                self.sink.listing();
                let pages = Pages { client: &self.client, url: &url, user: None, metadata_only: self.metadata_only };
                let version = pages.each(|metadata, object| self.sink.put(metadata, object)).await;
                let version = version.map_err(|error| Broken { error, resumable: false })?;
                self.sink.listed();
                position.insert(version)
            }
        };
        let seconds = self.period.as_secs().max(1);
        let url = format!(
            "{url}watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            escape(version)
        );
        let request = Request::new("watch", url);
        let request = if self.metadata_only { request.accept(METADATA_ITEM) } else { request };
        let mut body =
            self.client.open(request).await.map_err(|error| Broken { resumable: error.code != 410, error })?;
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
