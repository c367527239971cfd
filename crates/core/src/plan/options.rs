//! Which config a pass acts for, and what it may do.

use std::time::Duration;

use jiff::Timestamp;

use super::rerun::RerunRequest;
use crate::{
    api::{Mode, Spec},
    model::{Owner, SetHold},
};

/// The options that hold for every object in one pass.
#[derive(Clone)]
pub struct ReconcileOptions<'a> {
    pub owner: &'a Owner,
    /// The config's field manager.
    pub manager: String,
    pub spec: &'a Spec,
    /// This is `spec.mode`, or Observe while the config may not write.
    pub mode: Mode,
    /// Whether a reconcile was requested. Everything is then read from the server, and no cached result is used.
    pub forced: bool,
    /// The Jobs that a requested reconcile is to run again.
    pub rerun: Option<RerunRequest<'a>>,
    /// Whether the manifests were given without a config. Nothing is then adopted, and nothing is known of earlier
    /// passes.
    pub is_plain: bool,
    /// Whether the pass only shows what would happen. A preview waits for nothing that time alone would bring.
    pub is_preview: bool,
    pub set_hold: SetHold,
    /// When the pass began.
    pub now: Timestamp,
}

impl<'a> ReconcileOptions<'a> {
    pub fn new(owner: &'a Owner, spec: &'a Spec, mode: Mode) -> Self {
        Self {
            owner,
            manager: owner.id.manager(),
            spec,
            mode,
            forced: false,
            rerun: None,
            is_plain: false,
            is_preview: false,
            set_hold: SetHold::Nothing,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    /// Returns whether the pass may write objects.
    pub fn writes(&self) -> bool {
        self.mode != Mode::Observe
    }

    /// Returns whether the config owns the objects that it lists. It does not in Observe mode, but it does during a
    /// pause.
    pub fn claims(&self) -> bool {
        self.spec.mode != Mode::Observe
    }
}

/// Returns the mode that a config acts in now.
pub fn acting_mode(spec: &Spec, now: Timestamp) -> Mode {
    if spec.suspend || pause_left(spec, now).is_some() { Mode::Observe } else { spec.mode }
}

/// Returns how long the pause lasts, up to a year, or `None` if there is none. A `pauseUntil` that does not parse never
/// ends, since the user clearly wanted a pause.
pub fn pause_left(spec: &Spec, now: Timestamp) -> Option<Duration> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let Ok(until) = spec.pause_until.as_deref()?.parse::<Timestamp>() else { return Some(YEAR) };
    let left = until.duration_since(now);
    if left.is_positive() { Some(left.unsigned_abs().min(YEAR)) } else { None }
}
