//! How long to wait: for progress, for a source, and against a manager that keeps changing an object back.

mod contest;
mod refusals;
mod status;

use std::time::{Duration, Instant};

pub use contest::CorrectionBackoff;
pub use refusals::{RETRY_ALL_LIMIT, RefusedObject, choose_retries};
pub use status::StatusThrottle;

use crate::{
    api::{STALLED, Spec, Status},
    model::Config,
};

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(600);

/// Parses `spec.progressDeadline`. Zero means that there is no deadline.
pub fn progress_deadline(spec: &Spec) -> Result<Duration, String> {
    let Some(text) = &spec.progress_deadline else { return Ok(DEFAULT_DEADLINE) };
    text.parse::<kube_core::Duration>().map(Duration::from).map_err(|error| format!("progressDeadline: {error}"))
}

/// Returns until when to wait for a source that has been missing `since`, or `None` if the wait is over. A source that
/// is applied together with its config may arrive a moment later. A config that is already Stalled at this generation
/// does not wait again after a restart.
pub fn missing_source_deadline(config: &Config, previous: &Status, since: Instant, now: Instant) -> Option<Instant> {
    const MISSING_SOURCE_TIMEOUT: Duration = Duration::from_secs(3);
    let is_reported = previous.observed_generation == config.generation && previous.holds(STALLED);
    let deadline = since + MISSING_SOURCE_TIMEOUT;
    if now < deadline && !is_reported { Some(deadline) } else { None }
}
