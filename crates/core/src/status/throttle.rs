//! Limits the rate of notifications. Those over a limit are held back, and sent later as one summary.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

use super::record::{Notification, NotificationKind};
use crate::model::{ConfigId, hash::hash};

const MINUTE: Duration = Duration::from_secs(60);
/// This limit applies to a config's drift, and separately to its outcomes.
const MAX_PER_CONFIG_PER_MINUTE: usize = 10;
/// This limit applies to the drift of all configs together.
const MAX_DRIFT_PER_MINUTE: usize = 60;
/// This many notifications about one object, or about one outcome of one revision, may be sent in `REPEAT_WINDOW`.
const MAX_REPEATS: usize = 3;
const REPEAT_WINDOW: Duration = Duration::from_secs(600);
/// A summary waits this long for the rest of a burst.
const SUMMARY_DELAY: Duration = Duration::from_secs(5);

/// A group of notifications that share a limit and a summary.
#[derive(Clone, PartialEq, Eq, Hash)]
enum LimitScope {
    ConfigDrift(ConfigId),
    /// The outcomes of a config are Ready, Stalled, RolledBack and Pending.
    ConfigOutcomes(ConfigId),
    AllDrift,
}

/// Decides which notifications are sent one by one, and which only as part of a summary.
#[derive(Default)]
pub struct NotificationThrottle {
    scopes: HashMap<LimitScope, ScopeHistory>,
}

#[derive(Default)]
struct ScopeHistory {
    /// The notifications that were let through in the last `REPEAT_WINDOW`, oldest first.
    admitted: VecDeque<Admission>,
    pending_summary: Option<PendingSummary>,
    /// When a summary was last sent, if that was in the last minute.
    last_summary_at: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Admission {
    at: Instant,
    /// A hash of the object, or of the outcome and revision, that the notification was about.
    subject: u64,
}

struct PendingSummary {
    latest: Notification,
    counts: BTreeMap<NotificationKind, usize>,
    due_at: Instant,
}

impl NotificationThrottle {
    /// Returns the notification if it may be sent now. Otherwise it is held back for a summary.
    pub fn admit(&mut self, notification: Notification, now: Instant) -> Option<Notification> {
        let is_drift = notification.object.is_some();
        let config = notification.config_id();
        let scope = if is_drift { LimitScope::ConfigDrift(config) } else { LimitScope::ConfigOutcomes(config) };
        let subject = match &notification.object {
            Some(object) => hash((&object.kind, &object.namespace, &object.name)),
            None => hash((&notification.reason, notification.revision)),
        };
        let admission = Admission { at: now, subject };

        let of_config = self.scopes.entry(scope.clone()).or_default();
        of_config.expire(now);
        let is_over_limit = of_config.admitted_in_last_minute(now) >= MAX_PER_CONFIG_PER_MINUTE
            || of_config.admitted_about(subject) >= MAX_REPEATS;
        // An outcome must not overtake one that is held back, or the last notification would be out of date.
        let would_overtake = !is_drift && of_config.pending_summary.is_some();
        if is_over_limit || would_overtake {
            of_config.hold_back(notification, now);
            return None;
        }
        if is_drift {
            let all_drift = self.scopes.entry(LimitScope::AllDrift).or_default();
            all_drift.expire(now);
            if all_drift.admitted_in_last_minute(now) >= MAX_DRIFT_PER_MINUTE {
                all_drift.hold_back(notification, now);
                return None;
            }
            all_drift.admitted.push_back(admission);
        }
        self.scopes.entry(scope).or_default().admitted.push_back(admission);
        Some(notification)
    }

    /// Takes the summaries that are due.
    pub fn take_due_summaries(&mut self, now: Instant) -> Vec<Notification> {
        self.take_summaries_if(now, |due_at| due_at <= now)
    }

    /// Takes every summary, as is needed at shutdown.
    pub fn take_all_summaries(&mut self, now: Instant) -> Vec<Notification> {
        self.take_summaries_if(now, |_| true)
    }

    fn take_summaries_if(&mut self, now: Instant, is_wanted: impl Fn(Instant) -> bool) -> Vec<Notification> {
        let mut summaries = Vec::new();
        for (scope, history) in &mut self.scopes {
            if let Some(pending) = history.pending_summary.take_if(|pending| is_wanted(pending.due_at)) {
                history.last_summary_at = Some(now);
                summaries.push(pending.into_notification(scope));
            }
            history.expire(now);
        }
        self.scopes.retain(|_, history| !history.is_empty());
        summaries
    }

    /// Returns when the next summary is due, if any notification is held back.
    pub fn next_summary_at(&self) -> Option<Instant> {
        self.scopes.values().filter_map(|history| history.pending_summary.as_ref()).map(|pending| pending.due_at).min()
    }
}

impl ScopeHistory {
    /// Forgets what is too old to count against any limit.
    fn expire(&mut self, now: Instant) {
        while self.admitted.front().is_some_and(|oldest| oldest.at + REPEAT_WINDOW <= now) {
            self.admitted.pop_front();
        }
        if self.last_summary_at.is_some_and(|sent_at| sent_at + MINUTE <= now) {
            self.last_summary_at = None;
        }
    }

    fn is_empty(&self) -> bool {
        self.admitted.is_empty() && self.pending_summary.is_none() && self.last_summary_at.is_none()
    }

    fn admitted_in_last_minute(&self, now: Instant) -> usize {
        self.admitted.iter().rev().take_while(|admission| now < admission.at + MINUTE).count()
    }

    fn admitted_about(&self, subject: u64) -> usize {
        self.admitted.iter().filter(|admission| admission.subject == subject).count()
    }

    fn hold_back(&mut self, notification: Notification, now: Instant) {
        let kind = notification.event;
        if let Some(pending) = &mut self.pending_summary {
            *pending.counts.entry(kind).or_default() += 1;
            pending.latest = notification;
            return;
        }
        // A scope sends at most one summary a minute.
        let due_at = match self.last_summary_at {
            Some(sent_at) => sent_at + MINUTE,
            None => now + SUMMARY_DELAY,
        };
        self.pending_summary = Some(PendingSummary { latest: notification, counts: [(kind, 1)].into(), due_at });
    }
}

impl PendingSummary {
    /// If only one notification was held back, it is sent as it is.
    fn into_notification(self, scope: &LimitScope) -> Notification {
        let Self { latest, counts, .. } = self;
        let total = counts.values().sum();
        if total == 1 {
            return latest;
        }
        let by_kind: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind:?}")).collect();
        let across = if *scope == LimitScope::AllDrift { " across configs" } else { "" };
        let text = format!("{total} more records{across} ({}). The latest: {}", by_kind.join(", "), latest.text);
        Notification { text, count: Some(total), ..latest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::fixtures::notification;

    /// Returns what is sent when each notification arrives at the second that it is paired with.
    fn run_throttle(arrivals: impl IntoIterator<Item = (u64, Notification)>) -> Vec<Notification> {
        let mut throttle = NotificationThrottle::default();
        let start = Instant::now();
        let mut sent = Vec::new();
        for (second, notification) in arrivals {
            let now = start + Duration::from_secs(second);
            sent.extend(throttle.take_due_summaries(now));
            if let Some(admitted) = throttle.admit(notification, now) {
                sent.push(admitted);
            }
        }
        sent.extend(throttle.take_due_summaries(start + REPEAT_WINDOW * 100));
        assert!(throttle.take_due_summaries(start + REPEAT_WINDOW * 101).is_empty());
        assert!(throttle.scopes.is_empty());
        sent
    }

    fn drift(config: impl ToString, object: impl ToString) -> Notification {
        notification(&config.to_string(), NotificationKind::DriftCorrected, Some(&object.to_string()))
    }

    #[test]
    fn a_flood_is_cut_to_summaries_that_count_every_notification() {
        let cases: [(_, Vec<_>, _); 4] = [
            ("one config", (0..1000).map(|n| (0, drift("a", n))).collect(), 11),
            ("many configs", (0..1000).map(|n| (0, drift(n, "a"))).collect(), 61),
            ("a fight of three minutes", (0..180).map(|second| (second, drift("a", "a"))).collect(), 7),
            ("an edit every five minutes", (0..20).map(|n| (n * 300, drift("a", "a"))).collect(), 20),
        ];
        for (case, arrivals, expected_sent) in cases {
            let arrived = arrivals.len();
            let sent = run_throttle(arrivals);
            assert_eq!(sent.len(), expected_sent, "{case}");
            let counted: usize = sent.iter().map(|notification| notification.count.unwrap_or(1)).sum();
            assert_eq!(counted, arrived, "{case}");
        }
    }

    #[test]
    fn a_noisy_config_holds_back_neither_another_nor_its_own_stall() {
        let others = [drift("quiet", "a"), notification("noisy", NotificationKind::Stalled, None)];
        let sent = run_throttle((0..1000).map(|n| drift("noisy", n)).chain(others.clone()).map(|arrival| (0, arrival)));
        assert_eq!(sent[10..12], others);
    }

    #[test]
    fn the_last_notification_of_a_config_that_flaps_is_its_latest_outcome() {
        let events = [NotificationKind::Stalled, NotificationKind::Ready]
            .repeat(10)
            .into_iter()
            .chain([NotificationKind::RolledBack]);
        let sent = run_throttle(events.map(|event| (0, notification("a", event, None))));
        assert_eq!((sent.len(), sent[6].event), (7, NotificationKind::RolledBack));
        assert_eq!(sent[6].text, "15 more records (7 Ready, 7 Stalled, 1 RolledBack). The latest: text");
    }
}
