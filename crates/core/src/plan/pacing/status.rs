//! When a status is written. News goes out at once, and the counts of a rollout once a second.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use super::contest::Contest;
use crate::{api::Status, model::ObjectKey, plan::Run};

const INTERVAL: Duration = Duration::from_secs(1);
/// How often in a minute a status may be overwritten before that is taken for the work of a second operator.
const TOLERATED: usize = 2;

/// One config's recent status writes.
#[derive(Default)]
pub struct StatusPace {
    last: Option<(Instant, Arc<Status>)>,
    overwrites: Contest,
}

impl StatusPace {
    /// When `status` may replace `stored`, if not now.
    pub fn wait_until(&self, stored: &Arc<Status>, status: &Status, now: Instant) -> Option<Instant> {
        let (at, last) = self.last.as_ref()?;
        let paused = self.overwrites.paused_until(now).filter(|_| stored != last && covers(stored, status));
        match paused {
            Some(end) => says_the_same(last, status).then_some(end),
            None => Some(*at + INTERVAL).filter(|end| now < *end && says_the_same(stored, status)),
        }
    }

    /// Says whether this write shows, for the first time in a while, that someone else keeps writing the status too.
    pub fn record(&mut self, replaced: &Arc<Status>, written: &Arc<Status>, now: Instant) -> bool {
        let was_overwritten = self.last.replace((now, written.clone())).is_some_and(|(_, last)| last != *replaced);
        was_overwritten && self.overwrites.record_tolerating(TOLERATED, now)
    }

    /// After a write of which nobody knows whether it was stored.
    pub fn forget_last(&mut self) {
        self.last = None;
    }
}

/// Whether all that must be stored before an object is written is in `stored` too.
fn covers(stored: &Status, status: &Status) -> bool {
    let keys: HashSet<_> = stored.resources.iter().map(ObjectKey::of_entry).collect();
    Run::due_in(stored) == Run::due_in(status)
        && status.resources.iter().all(|entry| keys.contains(&ObjectKey::of_entry(entry)))
}

/// Whether they differ at most in their wording. Any field that is not named here counts as news.
fn says_the_same(one: &Status, other: &Status) -> bool {
    let gist = |status: &Status| {
        let mut status = Status { last_progress_time: None, ..status.clone() };
        status.waiting_for.iter_mut().for_each(String::clear);
        for condition in &mut status.conditions {
            condition.message.clear();
            condition.last_transition_time.clear();
        }
        for entry in &mut status.resources {
            entry.message.clear();
            entry.drift.iter_mut().for_each(|drift| drift.live = None);
        }
        status
    };
    gist(one) == gist(other)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rolling(change: &Value) -> Arc<Status> {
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
        let (now, first, mut pace) = (Instant::now(), rolling(&json!({})), StatusPace::default());
        pace.record(&Arc::default(), &first, now);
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
            let next = rolling(&change);
            assert_eq!(pace.wait_until(&first, &next, now), waits.then_some(now + INTERVAL), "{change}");
            assert_eq!(pace.wait_until(&first, &next, now + INTERVAL), None);
        }
    }

    #[test]
    fn a_status_that_keeps_being_overwritten_is_put_back_slowly_unless_there_is_news_or_an_entry_is_lost() {
        let (now, mut pace) = (Instant::now(), StatusPace::default());
        let (ours, theirs) = (rolling(&json!({})), rolling(&json!({"/conditions/0/reason": "Forbidden"})));
        let noticed = [(); 5].map(|()| pace.record(&theirs, &ours, now));
        assert_eq!(noticed, [false, false, false, true, false]);
        assert_eq!(pace.wait_until(&theirs, &ours, now), Some(now + Duration::from_secs(20)));
        assert_eq!(pace.wait_until(&theirs, &rolling(&json!({"/resources/0/uid": "2"})), now), None);
        assert_eq!(pace.wait_until(&rolling(&json!({"/resources": []})), &ours, now), None);
    }
}
