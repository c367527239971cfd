//! When to try again after a failure.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// How often to read an object that no watch covers.
pub const BLIND_POLL: Duration = Duration::from_secs(30);

/// They grow slowly, so that a fix is noticed soon. Jitter makes each up to twice as long.
const DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(300))
    .with_factor(1.3)
    .with_max_delay(Duration::from_secs(300))
    .without_max_times();

/// Boxed, since nearly every object never fails.
#[derive(Default)]
pub struct Backoff(Option<Box<(ExponentialBackoff, Instant, Duration)>>);

impl Backoff {
    /// When to try again. A failure before that time, as after a change to the object, puts nothing off.
    pub fn fail(&mut self, now: Instant, longest: Duration) -> Instant {
        let first = || Box::new((DELAYS.with_jitter().build(), now, Duration::ZERO));
        let (delays, due, delay) = &mut **self.0.get_or_insert_with(first);
        if *due <= now {
            *delay = delays.next().unwrap_or(longest).min(longest);
            *due = now + *delay;
        }
        *due = (*due).min(now + longest);
        *due
    }

    /// The latest delay.
    pub fn delay(&self) -> Duration {
        self.0.as_ref().map(|state| state.2).unwrap_or_default()
    }

    pub fn reset(&mut self) {
        self.0 = None;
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
