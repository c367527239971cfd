//! Pauses against someone who keeps undoing a write.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// One object's recent corrections. Boxed, since nearly every object has none.
#[derive(Debug, Default)]
pub struct Contest(Option<Box<Rounds>>);

#[derive(Debug, Default)]
struct Rounds {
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
        self.record_tolerating(Self::TOLERATED, now);
    }

    /// Says whether the contest begins with this one.
    pub(super) fn record_tolerating(&mut self, tolerated: usize, now: Instant) -> bool {
        let Rounds { recent, pause: last } = &mut **self.0.get_or_insert_default();
        recent.retain(|at| now.duration_since(*at) < Self::WINDOW);
        recent.push_back(now);
        let pause = match *last {
            Some((pause, end)) if now < end + Self::WINDOW => Some((pause * 2).min(Self::LONGEST_PAUSE)),
            _ => (recent.len() > tolerated).then_some(Self::FIRST_PAUSE),
        };
        *last = pause.map(|pause| (pause, now + pause));
        pause == Some(Self::FIRST_PAUSE)
    }

    /// When the next correction may be made, if not now.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.0.as_ref()?.pause.map(|(_, end)| end).filter(|end| now < *end)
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
