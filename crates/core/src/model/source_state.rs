//! How far a config's remote sources have been fetched and rendered.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

use super::error::Error;
use crate::api::Fetched;

/// What has become of the newest content of the sources.
#[derive(Clone, Debug)]
pub enum Fetch {
    /// The content is loaded.
    Done,
    UnderWay,
    Failed(Error),
}

/// The state of a config that has remote sources.
#[derive(Clone, Debug)]
pub struct SourceState {
    pub fetch: Fetch,
    pub last_good: Freshness,
    /// When the loader first saw this version of the spec.
    pub spec_seen_at: Instant,
}

/// How the last good content relates to the spec.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    /// There is no last good content.
    Missing,
    /// The spec, or a ConfigMap or Secret that it names, has changed since the content was made.
    Outdated,
    Current,
}

/// What the status says of the remote sources.
#[derive(Clone, Debug)]
pub struct SourceVerdict {
    /// The status of the SourceReady condition.
    pub status: &'static str,
    pub reason: String,
    pub message: String,
    pub fetched: Option<Box<Fetched>>,
    pub is_under_way: bool,
}

/// When the last poll began that found one particular revision at a remote.
///
/// The poller advances it for as long as the remote stays at that revision. Everyone who holds a render of that revision
/// can therefore tell how current the render is, and a poll that finds nothing new costs no pass.
#[derive(Clone, Debug)]
pub struct LastConfirmed {
    at: Arc<Mutex<Instant>>,
    first_at: Instant,
    /// The same for each further remote that a render has read.
    further: Vec<Self>,
}

impl LastConfirmed {
    pub fn new(at: Instant) -> Self {
        Self { at: Arc::new(Mutex::new(at)), first_at: at, further: Vec::new() }
    }

    /// A render of several remotes is only as current as the one that was polled longest ago.
    pub fn with_further(&self, further: Vec<Self>) -> Self {
        Self { at: self.at.clone(), first_at: self.first_at, further }
    }

    pub fn get(&self) -> Instant {
        let own = *self.at.lock();
        self.further.iter().map(Self::get).fold(own, Instant::min)
    }

    /// Returns when the first poll began that found the revision. With several remotes it is the latest of those times.
    pub fn first(&self) -> Instant {
        self.further.iter().map(Self::first).fold(self.first_at, Instant::max)
    }

    pub fn advance(&self, to: Instant) {
        let mut at = self.at.lock();
        *at = to.max(*at);
    }
}
