//! Backs off when somebody keeps undoing a write.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// The backoff for one object's corrections. Its history is boxed, because nearly every object has none.
#[derive(Debug, Default)]
pub struct CorrectionBackoff(Option<Box<History>>);

#[derive(Debug, Default)]
struct History {
    recent_corrections: VecDeque<Instant>,
    /// The pause after the last correction, if there was one.
    pause: Option<Pause>,
}

#[derive(Clone, Copy, Debug)]
struct Pause {
    length: Duration,
    until: Instant,
}

impl CorrectionBackoff {
    const WINDOW: Duration = Duration::from_secs(60);
    /// This many corrections within the window cause no pause.
    const CORRECTION_LIMIT: usize = 5;
    const FIRST_PAUSE: Duration = Duration::from_secs(10);
    const LONGEST_PAUSE: Duration = Duration::from_secs(300);

    /// Counts a correction.
    pub fn record(&mut self, now: Instant) {
        self.record_with_limit(Self::CORRECTION_LIMIT, now);
    }

    /// Counts a correction, and returns whether it starts the backoff.
    pub(super) fn record_with_limit(&mut self, limit: usize, now: Instant) -> bool {
        let history = self.0.get_or_insert_default();
        history.recent_corrections.retain(|time| now.duration_since(*time) < Self::WINDOW);
        history.recent_corrections.push_back(now);
        let length = match history.pause {
            Some(last) if now < last.until + Self::WINDOW => Some((last.length * 2).min(Self::LONGEST_PAUSE)),
            _ if history.recent_corrections.len() > limit => Some(Self::FIRST_PAUSE),
            _ => None,
        };
        history.pause = length.map(|length| Pause { length, until: now + length });
        length == Some(Self::FIRST_PAUSE)
    }

    /// Returns when the next correction may be made, or `None` if it may be made now.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        let pause = self.0.as_ref()?.pause?;
        (now < pause.until).then_some(pause.until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sixth_correction_in_a_minute_starts_pauses_that_double_and_end_with_the_fight() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut backoff = CorrectionBackoff::default();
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
            backoff.record(at(second));
            assert_eq!(backoff.paused_until(at(second)), paused_until.map(at), "at {second}");
        }
    }

    #[test]
    fn slow_corrections_are_never_contested() {
        let start = Instant::now();
        let mut backoff = CorrectionBackoff::default();
        for now in (0..30).map(|step| start + Duration::from_secs(step * 13)) {
            backoff.record(now);
            assert_eq!(backoff.paused_until(now), None);
        }
    }
}
