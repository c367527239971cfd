//! Decides when a status is written. A change of state is written at once. A change in wording only, such as the counts
//! of a rollout, is written once a second.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use super::contest::CorrectionBackoff;
use crate::{api::Status, model::ObjectKey, plan::Run};

const WORDING_INTERVAL: Duration = Duration::from_secs(1);
/// A status that is overwritten more often than this in a minute is taken for the work of a second operator.
const OVERWRITE_LIMIT: usize = 2;

/// One config's recent status writes.
#[derive(Default)]
pub struct StatusThrottle {
    last_write: Option<StatusWrite>,
    overwrites: CorrectionBackoff,
}

struct StatusWrite {
    time: Instant,
    status: Arc<Status>,
}

impl StatusThrottle {
    /// Returns when `status` may replace `stored`, or `None` if it may now.
    pub fn wait_until(&self, stored: &Arc<Status>, status: &Status, now: Instant) -> Option<Instant> {
        let last_write = self.last_write.as_ref()?;
        if let Some(pause_end) = self.overwrites.paused_until(now)
            && *stored != last_write.status
            && has_what_writes_need(stored, status)
        {
            // Somebody keeps overwriting the status, so only a change of state is worth writing during the pause.
            return differs_only_in_wording(&last_write.status, status).then_some(pause_end);
        }
        let interval_end = last_write.time + WORDING_INTERVAL;
        (now < interval_end && differs_only_in_wording(stored, status)).then_some(interval_end)
    }

    /// Records a write. Returns whether it shows, for the first time in a while, that somebody else keeps writing the
    /// status too.
    pub fn record(&mut self, replaced: &Arc<Status>, written: &Arc<Status>, now: Instant) -> bool {
        let was_overwritten = self.last_write.as_ref().is_some_and(|last_write| last_write.status != *replaced);
        self.last_write = Some(StatusWrite { time: now, status: written.clone() });
        if !was_overwritten {
            return false;
        }
        self.overwrites.record_with_limit(OVERWRITE_LIMIT, now)
    }

    /// Forgets the last write. Call it after a write that may or may not have been stored.
    pub fn forget_last_write(&mut self) {
        self.last_write = None;
    }
}

/// Returns whether `stored` has all of `status` that must be stored before an object is written: the hook run that is
/// due, what is approved, and every inventory entry.
fn has_what_writes_need(stored: &Status, status: &Status) -> bool {
    let stored_keys: HashSet<_> = stored.resources.iter().map(ObjectKey::of_entry).collect();
    Run::due_in(stored) == Run::due_in(status)
        && stored.delete_hooks == status.delete_hooks
        && stored.approved == status.approved
        && status.resources.iter().all(|entry| stored_keys.contains(&ObjectKey::of_entry(entry)))
}

/// Also returns true for two equal statuses.
fn differs_only_in_wording(first: &Status, second: &Status) -> bool {
    without_wording(first) == without_wording(second)
}

/// A change to any field that is not cleared here counts as a change of state.
fn without_wording(status: &Status) -> Status {
    let mut status = Status { last_progress_time: None, ..status.clone() };
    for message in &mut status.waiting_for {
        message.clear();
    }
    for condition in &mut status.conditions {
        condition.message.clear();
        condition.last_transition_time.clear();
    }
    for entry in &mut status.resources {
        entry.message.clear();
        for drift in &mut entry.drift {
            drift.live = None;
        }
    }
    status
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rollout_status(change: &Value) -> Arc<Status> {
        let mut status = json!({
            "observedGeneration": 1, "lastProgressTime": "1",
            "conditions": [{"type": "Ready", "status": "False", "observedGeneration": 1, "lastTransitionTime": "1",
                            "reason": "Progressing", "message": "1 of 200"}],
            "resources": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "1", "applied": "1",
                           "sync": "InSync", "readiness": "Progressing", "message": "1 of 200"}],
        });
        for (pointer, value) in change.as_object().unwrap() {
            *status.pointer_mut(pointer).unwrap() = value.clone();
        }
        serde_json::from_value(status).unwrap()
    }

    #[test]
    fn only_wording_waits_and_only_for_a_second() {
        let now = Instant::now();
        let first = rollout_status(&json!({}));
        let mut throttle = StatusThrottle::default();
        throttle.record(&Arc::default(), &first, now);
        for (change, waits) in [
            (json!({"/resources/0/message": "2", "/conditions/0/message": "2", "/lastProgressTime": "2"}), true),
            (json!({"/conditions/0/status": "True"}), false),
            (json!({"/conditions/0/reason": "Applying"}), false),
            (json!({"/observedGeneration": 2}), false),
            (json!({"/resources/0/readiness": "Failed"}), false),
            (json!({"/resources/0/sync": "Drifted"}), false),
            (json!({"/resources/0/name": "b"}), false),
            (json!({"/resources/0/uid": "2"}), false),
            (json!({"/resources/0/applied": "2"}), false),
        ] {
            let next = rollout_status(&change);
            assert_eq!(throttle.wait_until(&first, &next, now), waits.then_some(now + WORDING_INTERVAL), "{change}");
            assert_eq!(throttle.wait_until(&first, &next, now + WORDING_INTERVAL), None);
        }
    }

    #[test]
    fn a_status_that_keeps_being_overwritten_is_put_back_slowly_unless_its_state_changes_or_an_entry_is_lost() {
        let now = Instant::now();
        let mut throttle = StatusThrottle::default();
        let ours = rollout_status(&json!({}));
        let theirs = rollout_status(&json!({"/conditions/0/reason": "Forbidden"}));
        let noticed = [(); 5].map(|()| throttle.record(&theirs, &ours, now));
        assert_eq!(noticed, [false, false, false, true, false]);
        assert_eq!(throttle.wait_until(&theirs, &ours, now), Some(now + Duration::from_secs(20)));
        assert_eq!(throttle.wait_until(&theirs, &rollout_status(&json!({"/resources/0/uid": "2"})), now), None);
        assert_eq!(throttle.wait_until(&rollout_status(&json!({"/resources": []})), &ours, now), None);
    }
}
