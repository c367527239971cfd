//! Admits a burst, and then a steady rate.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct RateLimit {
    spacing: Duration,
    burst: u32,
    /// The time at which a whole burst is admitted again. Each admission moves it by `spacing`.
    rested_at: Mutex<Instant>,
}

impl RateLimit {
    pub fn new(burst: u32, spacing: Duration) -> Self {
        Self { spacing, burst, rested_at: Mutex::new(Instant::now()) }
    }

    pub fn admits(&self, now: Instant) -> bool {
        let mut rested_at = self.rested_at.lock();
        let next = now.max(*rested_at) + self.spacing;
        let is_admitted = next <= now + self.spacing * self.burst;
        if is_admitted {
            *rested_at = next;
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_cost_nothing_and_a_long_rest_earns_only_one_burst() {
        let (limit, start) = (RateLimit::new(3, Duration::from_secs(1)), Instant::now());
        let admitted_at = |second| (0..10).filter(|_| limit.admits(start + Duration::from_secs(second))).count();
        assert_eq!([0, 0, 2, 100].map(admitted_at), [3, 0, 2, 3]);
    }
}
