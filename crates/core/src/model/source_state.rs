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
pub struct LastConfirmed(Arc<Mutex<Instant>>);

impl LastConfirmed {
    pub fn new(at: Instant) -> Self {
        Self(Arc::new(Mutex::new(at)))
    }

    pub fn get(&self) -> Instant {
        *self.0.lock()
    }

    pub fn advance(&self, to: Instant) {
        let mut at = self.0.lock();
        *at = to.max(*at);
    }
}
