//! How a config's remote sources stand.

use std::time::Instant;

use super::error::Error;
use crate::api::Fetched;

#[derive(Clone, Debug)]
pub enum Fetch {
    /// The content is what the remotes had at the last look.
    Done,
    UnderWay,
    Failed(Error),
}

#[derive(Clone, Debug)]
pub struct SourceState {
    pub fetch: Fetch,
    /// For the status.
    pub fetched: Option<Box<Fetched>>,
    pub content: LastGood,
    /// When this spec was first seen.
    pub since: Instant,
}

/// The content that is enforced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LastGood {
    None,
    /// The spec, or a ConfigMap or Secret that it names, has changed since.
    Outdated,
    Current,
}

/// What a pass reports of them.
#[derive(Clone, Debug)]
pub struct SourceVerdict {
    /// The status of the SourceReady condition.
    pub truth: &'static str,
    pub reason: String,
    pub message: String,
    pub fetched: Option<Box<Fetched>>,
    pub is_under_way: bool,
}
