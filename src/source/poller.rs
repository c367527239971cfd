//! Asks each remote for its revision, once for all the configs that reach it with the same credential.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use desiredconfig_core::model::LastConfirmed;
use desiredconfig_render::{AccessPolicy, Remote, RenderError, Renderer, Revision};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::{
    cluster::Cluster,
    telemetry::metrics::{METRICS, SourceOperation},
};

/// The least time between two polls of one remote, however many configs ask for one.
const POLL_SPACING: Duration = Duration::from_millis(500);
/// How many renders of one remote run at a time.
const RENDER_CONCURRENCY: usize = 16;

/// What the sources of all configs share.
pub struct Remotes {
    /// The error says how to get one.
    pub(super) renderer: Result<Renderer, RenderError>,
    pub(super) cluster: Arc<Cluster>,
    allowed_prefixes: Vec<String>,
    pollers: Mutex<HashMap<Remote, Weak<RemotePoller>>>,
}

pub struct RemotePoller {
    remotes: Arc<Remotes>,
    remote: Remote,
    /// It is held during a poll.
    polling: tokio::sync::Mutex<()>,
    /// The latest time since which a poll has been asked for in the background.
    requested_since: Mutex<Option<Instant>>,
    /// Its receivers are told only of a result that differs from the last.
    pub(super) last_poll: watch::Sender<Option<Poll>>,
    pub(super) render_slots: Semaphore,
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
    pub fn new(renderer: Option<Renderer>, allowed_prefixes: Vec<String>, cluster: Arc<Cluster>) -> Arc<Self> {
        let message = "remote sources are turned off, since the operator runs without its renderer container; \
            install the chart with sources.enabled=true";
        let renderer = renderer.ok_or_else(|| RenderError::permanent(message));
        Arc::new(Self { renderer, allowed_prefixes, cluster, pollers: Mutex::default() })
    }

    /// Returns where a config may fetch from, given whether its namespace is trusted.
    pub fn access(&self, is_trusted: bool) -> AccessPolicy {
        AccessPolicy { prefixes: self.allowed_prefixes.clone(), is_trusted }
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
            last_poll: watch::Sender::new(None),
            render_slots: Semaphore::new(RENDER_CONCURRENCY),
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
        let mut requested_since = self.requested_since.lock();
        if self.has_polled_since(since) || requested_since.is_some_and(|requested| requested >= since) {
            return;
        }
        *requested_since = Some(since);
        let (poller, tenant) = (self.clone(), tenant.to_owned());
        tokio::spawn(async move { poller.poll_since(since, &tenant).await });
    }

    /// Returns once there has been a poll that began at this time or later.
    pub(super) async fn poll_since(&self, time: Instant, tenant: &str) {
        if self.has_polled_since(time) {
            return;
        }
        let _polling = self.polling.lock().await;
        if self.has_polled_since(time) {
            return;
        }
        let last = self.last_poll.borrow().clone();
        if let Some(last) = &last {
            tokio::time::sleep_until((last.ended_at + POLL_SPACING).into()).await;
        }
        let began_at = Instant::now();
        let result = match &self.remotes.renderer {
            Ok(renderer) => Box::pin(renderer.resolve(tenant, &self.remote)).await,
            Err(failure) => Err(failure.clone()),
        };
        METRICS.observe_source_duration(SourceOperation::Poll, &result, began_at.elapsed());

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
