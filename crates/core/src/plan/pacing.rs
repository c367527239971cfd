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

pub fn progress_deadline(spec: &Spec) -> Result<Duration, String> {
    let Some(text) = &spec.progress_deadline else { return Ok(DEFAULT_DEADLINE) };
    text.parse::<kube_core::Duration>().map(Duration::from).map_err(|error| format!("progressDeadline: {error}"))
}

/// Until when a source that has been missing `since` may still be on its way, as one that is applied together with
/// its config is. A config that has already been found to lack it does not wait again after a restart.
pub fn missing_source_deadline(config: &Config, previous: &Status, since: Instant, now: Instant) -> Option<Instant> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let is_known = previous.observed_generation == config.generation && previous.holds(STALLED);
    Some(since + PATIENCE).filter(|end| now < *end && !is_known)
}
