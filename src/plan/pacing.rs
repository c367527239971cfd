//! How long to wait: for progress, for a source, and against a manager that keeps changing an object back.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::{
    api::{STALLED, Spec, Status},
    model::Config,
};

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(600);

pub fn progress_deadline(spec: &Spec) -> Result<Duration, String> {
    let Some(text) = &spec.progress_deadline else { return Ok(DEFAULT_DEADLINE) };
    text.parse::<kube::core::Duration>().map(Duration::from).map_err(|error| format!("progressDeadline: {error}"))
}

/// Until when a source that has been missing `since` may still be on its way, as one that is applied together with
/// its config is. A config that has already been found to lack it does not wait again after a restart.
pub fn patience_for_source(config: &Config, previous: &Status, since: Instant, now: Instant) -> Option<Instant> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let is_known = previous.observed_generation == config.generation && previous.holds(STALLED);
    Some(since + PATIENCE).filter(|end| now < *end && !is_known)
}

/// One object's recent corrections.
#[derive(Debug, Default)]
pub struct Contest {
    recent: VecDeque<Instant>,
    /// While contested: the current pause, and when it ends.
    pause: Option<(Duration, Instant)>,
}

impl Contest {
    const WINDOW: Duration = Duration::from_secs(60);
    const TOLERATED: usize = 5;
    const FIRST_PAUSE: Duration = Duration::from_secs(10);
    const LONGEST_PAUSE: Duration = Duration::from_secs(300);

    pub fn record(&mut self, now: Instant) {
        self.recent.retain(|at| now.duration_since(*at) < Self::WINDOW);
        self.recent.push_back(now);
        let pause = match self.pause {
            Some((pause, end)) if now < end + Self::WINDOW => Some((pause * 2).min(Self::LONGEST_PAUSE)),
            _ => (self.recent.len() > Self::TOLERATED).then_some(Self::FIRST_PAUSE),
        };
        self.pause = pause.map(|pause| (pause, now + pause));
    }

    /// When the next correction may be made, if not now.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.pause.map(|(_, end)| end).filter(|end| now < *end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sixth_correction_in_a_minute_starts_pauses_that_double_and_end_with_the_fight() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut contest = Contest::default();
        for (second, paused_until) in [
            (0, None),
            (1, None),
            (2, None),
            (3, None),
            (4, None),
            (5, Some(15)),
            (15, Some(35)),
            (35, Some(75)),
            (200, None),
        ] {
            contest.record(at(second));
            assert_eq!(contest.paused_until(at(second)), paused_until.map(at), "at {second}");
        }
    }

    #[test]
    fn slow_corrections_are_never_contested() {
        let (start, mut contest) = (Instant::now(), Contest::default());
        for now in (0..30).map(|step| start + Duration::from_secs(step * 13)) {
            contest.record(now);
            assert_eq!(contest.paused_until(now), None);
        }
    }
}
