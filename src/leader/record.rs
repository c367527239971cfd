//! The decisions of the election: whose claim stands, and what a claim looks like. Time is an argument.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime};

use super::LEASE_DURATION;

/// The last record that a candidate saw, and since when by its own clock. The times in the record are another
/// machine's, and serve only to make each renewal differ from the last.
#[derive(Clone, Default)]
pub struct Observer {
    last: Option<(LeaseSpec, Instant)>,
}

impl Observer {
    /// Notes a reply. A deleted Lease leaves its last record standing, since its holder may still be writing.
    pub fn saw(&mut self, record: Option<&LeaseSpec>, received: Instant) {
        if let Some(record) = record
            && self.last.as_ref().is_none_or(|(last, _)| last != record)
        {
            self.last = Some((record.clone(), received));
        }
    }

    /// The other candidate whose claim had not run out when the last read was sent.
    pub fn rival(&self, me: &str, asked: Instant) -> Option<&str> {
        let (record, since) = self.last.as_ref()?;
        let holder = record.holder_identity.as_deref().filter(|holder| !holder.is_empty() && *holder != me)?;
        let stated = record.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        (asked.saturating_duration_since(*since) < stated.map_or(LEASE_DURATION, Duration::from_secs)).then_some(holder)
    }
}

/// The record after `me` has taken or renewed it.
pub fn held(mut record: LeaseSpec, me: &str, now: Timestamp) -> LeaseSpec {
    if record.holder_identity.as_deref() != Some(me) {
        record.holder_identity = Some(me.into());
        record.acquire_time = Some(MicroTime(now));
        record.lease_transitions = Some(record.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    record.renew_time = Some(MicroTime(now));
    record.lease_duration_seconds = i32::try_from(LEASE_DURATION.as_secs()).ok();
    record
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(holder: &str, renewed: i64) -> LeaseSpec {
        held(LeaseSpec::default(), holder, Timestamp::from_second(renewed).unwrap())
    }

    /// Whether `me` may take the Lease after these reads, each with the second at which it was made.
    fn free_after(reads: &[(u64, Option<LeaseSpec>)]) -> bool {
        let start = Instant::now();
        let mut observer = Observer::default();
        let mut now = start;
        for (second, record) in reads {
            now = start + Duration::from_secs(*second);
            observer.saw(record.as_ref(), now);
        }
        observer.rival("me", now).is_none()
    }

    #[test]
    fn a_lease_that_is_missing_released_or_ours_is_free_at_once() {
        assert!(free_after(&[(0, None)]));
        assert!(free_after(&[(0, Some(record("other", 0))), (1, Some(LeaseSpec::default()))]));
        assert!(free_after(&[(0, Some(record("", 0)))]));
        assert!(free_after(&[(0, Some(record("me", 0)))]));
    }

    #[test]
    fn a_claim_runs_out_by_our_clock_whatever_time_it_states() {
        for stated in [0, 4_000_000_000] {
            let claim = Some(record("other", stated));
            assert!(!free_after(&[(0, claim.clone()), (14, claim.clone())]));
            assert!(free_after(&[(0, claim.clone()), (15, claim)]));
        }
    }

    #[test]
    fn a_renewal_starts_the_wait_again_even_if_the_holders_clock_went_back() {
        let (first, second) = (Some(record("other", 100)), Some(record("other", 50)));
        assert!(!free_after(&[(0, first), (14, second.clone()), (28, second)]));
    }

    #[test]
    fn the_holders_own_duration_counts() {
        let claim = Some(LeaseSpec { lease_duration_seconds: Some(60), ..record("other", 0) });
        assert!(!free_after(&[(0, claim.clone()), (59, claim.clone())]));
        assert!(free_after(&[(0, claim.clone()), (60, claim)]));
    }

    #[test]
    fn deleting_the_lease_does_not_cut_a_claim_short() {
        assert!(!free_after(&[(0, Some(record("other", 0))), (1, None)]));
        assert!(free_after(&[(0, Some(record("other", 0))), (15, None)]));
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let later = Timestamp::from_second(9).unwrap();
        let renewed = held(record("me", 0), "me", later);
        assert_eq!(renewed, LeaseSpec { renew_time: Some(MicroTime(later)), ..record("me", 0) });
        assert_eq!(held(renewed, "other", later), LeaseSpec { lease_transitions: Some(1), ..record("other", 9) });
    }
}
