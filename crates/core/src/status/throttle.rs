//! Which records are posted one by one, and which only as part of a summary.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

use super::record::{NotificationKind, Record};
use crate::model::{ConfigId, hash::hash};

const MINUTE: Duration = Duration::from_secs(60);
/// In a minute, for a config's drift and again for its outcomes.
const PER_CONFIG: usize = 10;
/// In a minute, for the drift of all configs.
const IN_ALL: usize = 60;
/// About one object, or of one outcome of one revision, within `MEMORY`.
const REPEATS: usize = 3;
const MEMORY: Duration = Duration::from_secs(600);
/// How long a summary waits for the rest of a burst.
const GATHERING: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Drift(ConfigId),
    Outcomes(ConfigId),
    AllDrift,
}

#[derive(Default)]
pub struct Throttle(HashMap<Scope, Tally>);

#[derive(Default)]
struct Tally {
    /// When records were let through, with a hash of what they were about.
    passed: VecDeque<(Instant, u64)>,
    held: Option<Held>,
    last_summary: Option<Instant>,
}

struct Held {
    latest: Record,
    counts: BTreeMap<NotificationKind, usize>,
    due: Instant,
}

impl Throttle {
    /// Gives the record back if it may be posted now.
    pub fn admit(&mut self, record: Record, now: Instant) -> Option<Record> {
        let (scope, subject) = match &record.object {
            Some(object) => (Scope::Drift(record.config()), hash((&object.kind, &object.namespace, &object.name))),
            None => (Scope::Outcomes(record.config()), hash((&record.reason, record.revision))),
        };
        let is_drift = record.object.is_some();
        let own = self.0.entry(scope.clone()).or_default();
        own.forget(now);
        let repeats = own.passed.iter().filter(|(_, about)| *about == subject).count();
        // An outcome must not overtake an earlier one, or the last word would be out of date.
        if own.in_last_minute(now) >= PER_CONFIG || repeats >= REPEATS || (!is_drift && own.held.is_some()) {
            own.hold(record, now);
            return None;
        }
        if is_drift {
            let all = self.0.entry(Scope::AllDrift).or_default();
            all.forget(now);
            if all.in_last_minute(now) >= IN_ALL {
                all.hold(record, now);
                return None;
            }
            all.passed.push_back((now, subject));
        }
        self.0.entry(scope).or_default().passed.push_back((now, subject));
        Some(record)
    }

    /// The summaries that are due, or with `all` every one.
    pub fn summaries(&mut self, now: Instant, all: bool) -> Vec<Record> {
        let mut summaries = Vec::new();
        self.0.retain(|scope, tally| {
            if let Some(held) = tally.held.take_if(|held| all || held.due <= now) {
                tally.last_summary = Some(now);
                summaries.push(held.summarize(scope));
            }
            tally.forget(now);
            !tally.passed.is_empty() || tally.held.is_some() || tally.last_summary.is_some()
        });
        summaries
    }

    pub fn next_summary(&self) -> Option<Instant> {
        self.0.values().filter_map(|tally| Some(tally.held.as_ref()?.due)).min()
    }
}

impl Tally {
    fn forget(&mut self, now: Instant) {
        while self.passed.pop_front_if(|(at, _)| *at + MEMORY <= now).is_some() {}
        self.last_summary.take_if(|at| *at + MINUTE <= now);
    }

    fn in_last_minute(&self, now: Instant) -> usize {
        self.passed.iter().rev().take_while(|(at, _)| now < *at + MINUTE).count()
    }

    fn hold(&mut self, latest: Record, now: Instant) {
        let first_due = self.last_summary.map_or(now + GATHERING, |at| at + MINUTE);
        let (mut counts, due) = self.held.take().map_or((BTreeMap::new(), first_due), |held| (held.counts, held.due));
        *counts.entry(latest.event).or_default() += 1;
        self.held = Some(Held { latest, counts, due });
    }
}

impl Held {
    fn summarize(self, scope: &Scope) -> Record {
        let Self { latest, counts, .. } = self;
        let count = counts.values().sum();
        if count == 1 {
            return latest;
        }
        let counts: Vec<_> = counts.iter().map(|(event, count)| format!("{count} {event:?}")).collect();
        let whose = if *scope == Scope::AllDrift { " across configs" } else { "" };
        let text = format!("{count} more records{whose} ({}). The latest: {}", counts.join(", "), latest.text);
        Record { text, count: Some(count), ..latest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::fixtures::posted;

    /// What is posted of records that come at these seconds.
    fn through(records: impl IntoIterator<Item = (u64, Record)>) -> Vec<Record> {
        let (mut throttle, start, mut out) = (Throttle::default(), Instant::now(), Vec::new());
        for (second, record) in records {
            let now = start + Duration::from_secs(second);
            out.extend(throttle.summaries(now, false));
            out.extend(throttle.admit(record, now));
        }
        out.extend(throttle.summaries(start + MEMORY * 100, false));
        assert!(throttle.summaries(start + MEMORY * 101, false).is_empty() && throttle.0.is_empty());
        out
    }

    fn drift(config: impl ToString, object: impl ToString) -> Record {
        posted(&config.to_string(), NotificationKind::DriftCorrected, Some(&object.to_string()))
    }

    #[test]
    fn a_flood_is_cut_to_summaries_that_count_every_record() {
        let cases: [(_, Vec<_>, _); 4] = [
            ("one config", (0..1000).map(|n| (0, drift("a", n))).collect(), 11),
            ("many configs", (0..1000).map(|n| (0, drift(n, "a"))).collect(), 61),
            ("a fight of three minutes", (0..180).map(|second| (second, drift("a", "a"))).collect(), 7),
            ("an edit every five minutes", (0..20).map(|n| (n * 300, drift("a", "a"))).collect(), 20),
        ];
        for (case, records, posts) in cases {
            let (total, out) = (records.len(), through(records));
            assert_eq!((out.len(), out.iter().map(|it| it.count.unwrap_or(1)).sum()), (posts, total), "{case}");
        }
    }

    #[test]
    fn a_noisy_config_holds_back_neither_another_nor_its_own_stall() {
        let others = [drift("quiet", "a"), posted("noisy", NotificationKind::Stalled, None)];
        let out = through((0..1000).map(|n| drift("noisy", n)).chain(others.clone()).map(|record| (0, record)));
        assert_eq!(out[10..12], others);
    }

    #[test]
    fn the_last_word_on_a_config_that_flaps_is_its_latest_outcome() {
        let events = [NotificationKind::Stalled, NotificationKind::Ready]
            .repeat(10)
            .into_iter()
            .chain([NotificationKind::RolledBack]);
        let out = through(events.map(|event| (0, posted("a", event, None))));
        assert_eq!((out.len(), out[6].event), (7, NotificationKind::RolledBack));
        assert_eq!(out[6].text, "15 more records (7 Ready, 7 Stalled, 1 RolledBack). The latest: text");
    }
}
