//! On whose behalf a pass acts, and how far it may go.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{Mode, Spec},
    model::Owner,
};

#[derive(Clone)]
pub struct ReconcileOptions<'a> {
    pub owner: &'a Owner,
    pub manager: String,
    pub spec: &'a Spec,
    /// `spec.mode`, or Observe while the config may not write.
    pub mode: Mode,
    /// A reconcile was requested: read everything from the server and trust nothing remembered.
    pub forced: bool,
    /// The manifests were given without a config, so nothing is adopted and nothing is known of what ran before.
    pub is_plain: bool,
    /// The pass only shows what would happen. It waits for nothing that time alone would bring.
    pub is_preview: bool,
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
            is_plain: false,
            is_preview: false,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn writes(&self) -> bool {
        self.mode != Mode::Observe
    }

    /// Observing claims nothing. A pause keeps the claims that the config has.
    pub fn claims(&self) -> bool {
        self.spec.mode != Mode::Observe
    }
}

/// The mode that a config acts in now.
pub fn acting_mode(spec: &Spec, now: Timestamp) -> Mode {
    if spec.suspend || pause_left(spec, now).is_some() { Mode::Observe } else { spec.mode }
}

/// A time that does not parse pauses for good: the safe reading of a wish to pause.
pub fn pause_left(spec: &Spec, now: Timestamp) -> Option<Duration> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let left = spec.pause_until.as_deref()?.parse::<Timestamp>().map(|until| until.duration_since(now));
    left.map_or(Some(YEAR), |left| left.is_positive().then(|| left.unsigned_abs().min(YEAR)))
}
