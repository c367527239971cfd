//! Asks each remote for its revision, once for all the configs that reach it with the same credential.

mod hold_offs;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use desiredconfig_core::model::LastConfirmed;
use desiredconfig_render::{AccessPolicy, Location, Remote, RenderError, Renderer, Revision};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use self::hold_offs::{HoldOff, HoldOffs, RefusedStep};
use crate::telemetry::metrics::{METRICS, SourceOperation};

/// The least time between two polls of one remote, however many configs ask for one.
const POLL_SPACING: Duration = Duration::from_millis(500);
/// How many renders of one remote run at a time.
const RENDER_CONCURRENCY: usize = 16;

/// What the sources of all configs share.
pub struct Remotes {
    /// The error says how to get one.
    pub(super) renderer: Result<Renderer, RenderError>,
    allowed_prefixes: Vec<String>,
    pollers: Mutex<HashMap<Remote, Weak<RemotePoller>>>,
    hold_offs: HoldOffs,
}

pub struct RemotePoller {
    remotes: Arc<Remotes>,
    remote: Remote,
    /// It is held during a poll.
    polling: tokio::sync::Mutex<()>,
    /// The latest time since which a poll has been asked for in the background. One task runs for as long as it is set.
    requested_since: Mutex<Option<Instant>>,
    /// The latest time since which anyone has needed a poll.
    needed_since: Mutex<Option<Instant>>,
    /// The tenant that last asked for a poll. A poll for a push counts against its share of the renderer.
    last_tenant: Mutex<Option<String>>,
    /// Its receivers are told only of a result that differs from the last.
    pub(super) last_poll: watch::Sender<Option<Poll>>,
    pub(super) render_slots: Arc<Semaphore>,
}

#[derive(Clone)]
pub(super) struct Poll {
    pub began_at: Instant,
    pub ended_at: Instant,
    pub result: Result<Revision, RenderError>,
    /// Goes up by one whenever the result is another.
    pub result_number: u64,
    pub last_confirmed: LastConfirmed,
}

impl Remotes {
    /// `allowed_prefixes` are the values of `--allow-source`.
    pub fn new(renderer: Option<Renderer>, allowed_prefixes: Vec<String>) -> Arc<Self> {
        let message = "remote sources are turned off, since the operator runs without its renderer container; \
            install the chart with sources.enabled=true";
        let renderer = renderer.ok_or_else(|| RenderError::permanent(message));
        Arc::new(Self { renderer, allowed_prefixes, pollers: Mutex::default(), hold_offs: HoldOffs::default() })
    }

    /// Returns where a config may fetch from, given whether its namespace is trusted.
    pub fn access(&self, is_trusted: bool) -> AccessPolicy {
        AccessPolicy { prefixes: self.allowed_prefixes.clone(), is_trusted }
    }

    /// Has each remote at a matching location polled once more, also if a poll of it is under way.
    pub fn poll_matching(&self, matches: impl Fn(&Location) -> bool) {
        let now = Instant::now();
        // The lock is released before any of these is dropped, since dropping a poller takes it.
        let pollers: Vec<_> = self.pollers.lock().values().filter_map(Weak::upgrade).collect();
        for poller in pollers.iter().filter(|poller| matches(&poller.remote.location)) {
            // A poller with no tenant has its first poll still to come.
            let tenant = poller.last_tenant.lock().clone();
            if let Some(tenant) = tenant {
                poller.request_poll(now, &tenant);
            }
        }
    }

    pub(super) fn poller(self: &Arc<Self>, remote: &Remote) -> Arc<RemotePoller> {
        let mut pollers = self.pollers.lock();
        if let Some(poller) = pollers.get(remote).and_then(Weak::upgrade) {
            return poller;
        }
        let poller = Arc::new(RemotePoller {
            remotes: self.clone(),
            remote: remote.clone(),
            polling: tokio::sync::Mutex::default(),
            requested_since: Mutex::default(),
            needed_since: Mutex::default(),
            last_tenant: Mutex::default(),
            last_poll: watch::Sender::new(None),
            render_slots: Arc::new(Semaphore::new(RENDER_CONCURRENCY)),
        });
        pollers.insert(remote.clone(), Arc::downgrade(&poller));
        poller
    }
}

impl RemotePoller {
    fn has_polled_since(&self, time: Instant) -> bool {
        self.last_poll.borrow().as_ref().is_some_and(|poll| poll.began_at >= time)
    }

    /// Starts a poll in the background, unless one has begun or been asked for since this time.
    pub fn request_poll(self: &Arc<Self>, since: Instant, tenant: &str) {
        if self.has_polled_since(since) {
            return;
        }
        let mut requested_since = self.requested_since.lock();
        if requested_since.is_none() {
            tokio::spawn(Self::serve_requests(Arc::downgrade(self), tenant.to_owned()));
        }
        *requested_since = (*requested_since).max(Some(since));
    }

    /// Polls until no request is left. A request that comes during a hold-off is served when that ends.
    async fn serve_requests(weak: Weak<Self>, tenant: String) {
        let mut held_until = None;
        while let Some(poller) = weak.upgrade() {
            if let Some(HoldOff { until, .. }) = poller.current_hold_off() {
                // A remote that no config uses any more must not be polled afterwards.
                drop(poller);
                tokio::time::sleep_until(until.into()).await;
                held_until = Some(until);
                continue;
            }
            let served = *poller.requested_since.lock();
            if let Some(since) = served.max(held_until) {
                poller.poll_since(since, &tenant).await;
            }
            let mut requested_since = poller.requested_since.lock();
            if *requested_since == served {
                *requested_since = None;
                return;
            }
        }
    }

    /// Returns once there has been a poll that began at this time or later. While the remote's `Retry-After` lasts, a
    /// poll fails with no request.
    pub(super) async fn poll_since(&self, time: Instant, tenant: &str) {
        *self.last_tenant.lock() = Some(tenant.to_owned());
        if self.has_polled_since(time) {
            return;
        }
        self.note_need(time);
        let _polling = self.polling.lock().await;
        if self.has_polled_since(time) {
            return;
        }
        let last = self.last_poll.borrow().clone();
        if let Some(last) = &last {
            tokio::time::sleep_until((last.ended_at + POLL_SPACING).into()).await;
        }
        // The poll of another chart in the repository may serve, if its index is recent enough for all who wait here.
        let may_be_shared = matches!(self.remote.location, Location::Chart { .. });
        let began_at = if may_be_shared { self.note_need(time) } else { Instant::now() };
        let result = match self.current_hold_off() {
            None => self.resolve(tenant, began_at).await,
            Some(hold_off) => match last.as_ref().map(|last| &last.result) {
                // The remote's own answer stays in the status.
                Some(Err(refusal)) if refusal.retry_after.is_some() => Err(refusal.clone()),
                _ => Err(hold_off.error(&self.remote.location)),
            },
        };

        let ended_at = Instant::now();
        let is_new = last.as_ref().is_none_or(|last| last.result != result);
        let poll = match last {
            Some(last) if !is_new => {
                last.last_confirmed.advance(began_at);
                Poll { began_at, ended_at, ..last }
            }
            _ => {
                let result_number = last.map_or(0, |last| last.result_number + 1);
                Poll { began_at, ended_at, result, result_number, last_confirmed: LastConfirmed::new(began_at) }
            }
        };
        self.last_poll.send_if_modified(|last| {
            *last = Some(poll);
            is_new
        });
    }

    /// Returns the latest time that has been noted.
    fn note_need(&self, since: Instant) -> Instant {
        let mut needed_since = self.needed_since.lock();
        let latest = needed_since.map_or(since, |other| other.max(since));
        *needed_since.insert(latest)
    }

    async fn resolve(&self, tenant: &str, since: Instant) -> Result<Revision, RenderError> {
        let began_at = Instant::now();
        let result = match &self.remotes.renderer {
            Ok(renderer) => Box::pin(renderer.resolve_since(tenant, &self.remote, since)).await,
            Err(failure) => Err(failure.clone()),
        };
        METRICS.observe_source_duration(SourceOperation::Poll, &result, began_at.elapsed());
        if let Err(RenderError { retry_after: Some(pause), .. }) = &result {
            self.remotes.hold_offs.start(&self.remote, *pause, RefusedStep::Poll);
        }
        result
    }

    /// Notes that the remote has answered a render with `Retry-After`. Polls fail until then, so no render follows them.
    pub(super) fn hold_off(&self, retry_after: Duration) {
        self.remotes.hold_offs.start(&self.remote, retry_after, RefusedStep::Render);
    }

    fn current_hold_off(&self) -> Option<HoldOff> {
        let has_revision = self.last_poll.borrow().as_ref().is_some_and(|poll| poll.result.is_ok());
        self.remotes.hold_offs.current(&self.remote, has_revision)
    }
}

impl Drop for RemotePoller {
    fn drop(&mut self) {
        let mut pollers = self.remotes.pollers.lock();
        // A new poller may have taken this one's place.
        if pollers.get(&self.remote).is_some_and(|poller| poller.strong_count() == 0) {
            pollers.remove(&self.remote);
        }
    }
}
