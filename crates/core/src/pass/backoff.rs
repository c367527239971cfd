//! When to try again after a failure.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// How often to read an object that no watch covers.
pub const UNWATCHED_POLL: Duration = Duration::from_secs(30);

/// The delays grow slowly, so that a fix is noticed soon. Jitter makes each up to twice as long.
const DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(300))
    .with_factor(1.3)
    .with_max_delay(Duration::from_secs(300))
    .without_max_times();

/// The state is boxed, since nearly every object never fails.
#[derive(Default)]
pub struct Backoff(Option<Box<Attempts>>);

struct Attempts {
    delays: ExponentialBackoff,
    last_delay: Duration,
    due: Instant,
}

impl Backoff {
    /// Returns when to try again. A failure before that time, as after a change to the object, puts nothing off.
    pub fn fail(&mut self, now: Instant, longest: Duration) -> Instant {
        let first =
            || Box::new(Attempts { delays: DELAYS.with_jitter().build(), last_delay: Duration::ZERO, due: now });
        let attempts = self.0.get_or_insert_with(first);
        if attempts.due <= now {
            attempts.last_delay = attempts.delays.next().unwrap_or(longest).min(longest);
            attempts.due = now + attempts.last_delay;
        }
        attempts.due = attempts.due.min(now + longest);
        attempts.due
    }

    pub fn last_delay(&self) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |attempts| attempts.last_delay)
    }

    pub fn reset(&mut self) {
        self.0 = None;
    }
}

/// Retries something that a config can do without, and that may be refused on purpose. The delays grow fast, so that a
/// lasting refusal costs next to nothing, and a passing one is still overcome.
#[derive(Default)]
pub struct SlowRetry {
    failures: u32,
    due: Option<Instant>,
}

impl SlowRetry {
    const FIRST_DELAY: Duration = Duration::from_secs(2);
    const LONGEST_DELAY: Duration = Duration::from_secs(6 * 3600);

    /// Returns when to try again.
    pub fn fail(&mut self, now: Instant) -> Instant {
        let delay = Self::FIRST_DELAY.saturating_mul(3u32.saturating_pow(self.failures)).min(Self::LONGEST_DELAY);
        self.failures = self.failures.saturating_add(1);
        *self.due.insert(now + delay)
    }

    /// Returns the time of the next attempt, if that is still to come.
    pub fn waits_until(&self, now: Instant) -> Option<Instant> {
        self.due.filter(|due| now < *due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_their_limit_and_only_with_the_attempts_that_were_due() {
        let (start, longest) = (Instant::now(), Duration::from_secs(60));
        let mut backoff = Backoff::default();
        let first = backoff.fail(start, longest);
        assert!((300..=600).contains(&(first - start).as_millis()));
        assert!((0..100).all(|_| backoff.fail(start, longest) == first));
        let late = (0..30).fold(first, |now, _| backoff.fail(now, longest));
        assert_eq!(backoff.fail(late, longest) - late, longest);
    }
}
