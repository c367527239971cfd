//! The decisions of the election: whether another candidate's claim on the Lease is still valid, and what our own claim
//! looks like. Nothing here reads a clock or makes a request.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime};

use super::LEASE_DURATION;

/// Remembers the last spec of the Lease that this candidate read, and when it first read it.
///
/// The times in the spec come from another machine's clock. They serve only to make each renewal differ from the last.
#[derive(Clone, Default)]
pub struct LeaseObserver {
    last: Option<Observation>,
}

#[derive(Clone)]
struct Observation {
    spec: LeaseSpec,
    first_seen_at: Instant,
}

impl LeaseObserver {
    /// Notes the result of a read. `None` means that the Lease does not exist.
    pub fn observe(&mut self, spec: Option<&LeaseSpec>, received_at: Instant) {
        // The last claim on a deleted Lease stays valid, since its holder may still be writing.
        let Some(spec) = spec else { return };
        let has_changed = self.last.as_ref().is_none_or(|last| last.spec != *spec);
        if has_changed {
            self.last = Some(Observation { spec: spec.clone(), first_seen_at: received_at });
        }
    }

    /// Returns the holder if that is another candidate, and its claim had not expired when the last read was sent.
    pub fn other_holder(&self, own_identity: &str, read_sent_at: Instant) -> Option<&str> {
        let Observation { spec, first_seen_at } = self.last.as_ref()?;
        let holder = spec.holder_identity.as_deref()?;
        if holder.is_empty() || holder == own_identity {
            return None;
        }
        let lease_duration = match spec.lease_duration_seconds.map(u64::try_from) {
            Some(Ok(seconds)) => Duration::from_secs(seconds),
            Some(Err(_)) | None => LEASE_DURATION,
        };
        let has_expired = read_sent_at.saturating_duration_since(*first_seen_at) >= lease_duration;
        if has_expired { None } else { Some(holder) }
    }
}

/// Returns the spec with which `identity` acquires or renews the Lease.
pub fn claimed_by(mut spec: LeaseSpec, identity: &str, now: Timestamp) -> LeaseSpec {
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.holder_identity = Some(identity.into());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    spec.renew_time = Some(MicroTime(now));
    spec.lease_duration_seconds = i32::try_from(LEASE_DURATION.as_secs()).ok();
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease_spec(holder: &str, renewed_at: i64) -> LeaseSpec {
        claimed_by(LeaseSpec::default(), holder, Timestamp::from_second(renewed_at).unwrap())
    }

    /// Returns whether `me` may take the Lease after these reads. Each is paired with the second at which it was made.
    fn is_free_after(reads: &[(u64, Option<LeaseSpec>)]) -> bool {
        let start = Instant::now();
        let mut observer = LeaseObserver::default();
        let mut now = start;
        for (second, spec) in reads {
            now = start + Duration::from_secs(*second);
            observer.observe(spec.as_ref(), now);
        }
        observer.other_holder("me", now).is_none()
    }

    #[test]
    fn a_lease_that_is_missing_released_or_ours_is_free_at_once() {
        assert!(is_free_after(&[(0, None)]));
        assert!(is_free_after(&[(0, Some(lease_spec("other", 0))), (1, Some(LeaseSpec::default()))]));
        assert!(is_free_after(&[(0, Some(lease_spec("", 0)))]));
        assert!(is_free_after(&[(0, Some(lease_spec("me", 0)))]));
    }

    #[test]
    fn a_claim_runs_out_by_our_clock_whatever_time_it_states() {
        for stated in [0, 4_000_000_000] {
            let claim = Some(lease_spec("other", stated));
            assert!(!is_free_after(&[(0, claim.clone()), (14, claim.clone())]));
            assert!(is_free_after(&[(0, claim.clone()), (15, claim)]));
        }
    }

    #[test]
    fn a_renewal_starts_the_wait_again_even_if_the_holders_clock_went_back() {
        let first = Some(lease_spec("other", 100));
        let second = Some(lease_spec("other", 50));
        assert!(!is_free_after(&[(0, first), (14, second.clone()), (28, second)]));
    }

    #[test]
    fn the_holders_own_duration_counts() {
        let claim = Some(LeaseSpec { lease_duration_seconds: Some(60), ..lease_spec("other", 0) });
        assert!(!is_free_after(&[(0, claim.clone()), (59, claim.clone())]));
        assert!(is_free_after(&[(0, claim.clone()), (60, claim)]));
    }

    #[test]
    fn deleting_the_lease_does_not_cut_a_claim_short() {
        assert!(!is_free_after(&[(0, Some(lease_spec("other", 0))), (1, None)]));
        assert!(is_free_after(&[(0, Some(lease_spec("other", 0))), (15, None)]));
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let later = Timestamp::from_second(9).unwrap();
        let renewed = claimed_by(lease_spec("me", 0), "me", later);
        assert_eq!(renewed, LeaseSpec { renew_time: Some(MicroTime(later)), ..lease_spec("me", 0) });
        assert_eq!(
            claimed_by(renewed, "other", later),
            LeaseSpec { lease_transitions: Some(1), ..lease_spec("other", 9) }
        );
    }
}
