//! From findings to a status. The same facts give the same status, so nothing is written while nothing changes.

use std::{collections::HashSet, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::{
    budget::{saturating_u32, truncate_message},
    entry::{correction_from_change, entry_from_outcome, format_timestamp},
    state::{self, State},
};
use crate::{
    api::{Condition, DRIFTED, Entry, READY, RECONCILING, Readiness, Rollback, SOURCE_READY, STALLED, Status, Summary},
    model::{Findings, ObjectKey, Outcome, Stall, hash::hash},
};

const CORRECTIONS_KEPT: usize = 10;
const WAITS_KEPT: usize = 10;

/// The states that a config has passed through since it was last Ready. Only a new one is progress, so that a pod
/// which keeps crashing does not put the deadline off for ever.
#[derive(Default)]
pub struct Progress(Option<HashSet<u64>>);

pub struct StatusBuilder<'a> {
    pub previous: &'a Status,
    pub generation: i64,
    /// Zero for none.
    pub deadline: Duration,
    pub suspended: bool,
    /// While a pause lasts.
    pub paused_until: Option<&'a str>,
    /// The one that is enforced.
    pub revision: Option<u32>,
    /// While an earlier revision is enforced.
    pub rollback: Option<&'a Rollback>,
    pub now: Timestamp,
}

impl Progress {
    /// `None` if that can't be told, as after a restart.
    fn advanced(&mut self, findings: &Findings) -> Option<bool> {
        let objects = findings.outcomes.iter().map(|Outcome { record, finding, .. }| {
            hash((&record.key, finding.sync, finding.readiness, finding.progress))
        });
        let waits = findings.waiting.iter().map(|waiting| waiting.progress).chain([findings.waiting.len() as u64]);
        let known = self.0.as_ref().map(HashSet::len);
        let seen = self.0.get_or_insert_default();
        seen.extend(objects.chain(waits));
        known.map(|known| seen.len() > known)
    }
}

impl StatusBuilder<'_> {
    /// The status, and how long until it would change by the deadline alone.
    pub fn status(&self, findings: &Findings, progress: &mut Progress) -> (Status, Option<Duration>) {
        let mut status = Status {
            observed_generation: self.generation,
            resources: findings.outcomes.iter().map(entry_from_outcome).collect(),
            waiting_for: findings.waiting.iter().take(WAITS_KEPT).map(|w| truncate_message(&w.error.message)).collect(),
            observed_sources: findings.sources.clone(),
            fetched: match &findings.remote {
                Some(remote) => remote.fetched.clone(),
                None => self.previous.fetched.clone().filter(|_| findings.unchecked),
            },
            last_handled_reconcile_at: self.previous.last_handled_reconcile_at.clone(),
            ..Status::default()
        };
        status.waiting_for.extend(
            findings
                .waiting
                .get(WAITS_KEPT..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("(and {} more)", rest.len())),
        );
        let made = findings
            .applied_changes
            .iter()
            .rev()
            .filter_map(|applied_change| correction_from_change(applied_change, self.now));
        status.corrections = made.chain(self.previous.corrections.iter().cloned()).take(CORRECTIONS_KEPT).collect();
        let summary = summarize_entries(&mut status);

        let mut state = if self.suspended {
            State::Idle("Suspended", "spec.suspend is set".to_owned())
        } else {
            state::state(findings)
        };
        let mut time_left = None;
        if let State::Working(_, message) = &state {
            let since = self.last_progress(&status, findings, progress);
            status.last_progress_time = Some(format!("{since:.3}"));
            let passed = self.now.duration_since(since).max(SignedDuration::ZERO).unsigned_abs();
            time_left = self.deadline.checked_sub(passed).filter(|_| !self.deadline.is_zero());
            if time_left.is_none() && !self.deadline.is_zero() {
                let deadline = kube_core::Duration::from(self.deadline);
                state =
                    State::Stalled(Stall::ProgressDeadlineExceeded, format!("no progress for {deadline}: {message}"));
            }
        } else {
            *progress = Progress::default();
        }

        if let Some(rollback) = self.rollback.filter(|_| !self.suspended) {
            state = state::rolled_back(state, rollback);
        }

        let (working, stalled) = (matches!(state, State::Working(..)), matches!(state, State::Stalled(..)));
        let ready = matches!(state, State::Ready);
        let (reason, message) = match state {
            State::Ready => ("Ready".to_owned(), format!("{} of {} objects are ready", summary.ready, summary.total)),
            State::Working(reason, message) | State::Idle(reason, message) => (reason.to_owned(), message),
            State::Stalled(stall, message) => (format!("{stall:?}"), message),
        };
        let message = match self.paused_until {
            Some(until) => format!("paused until {until}; {message}"),
            None => message,
        };
        let truth = |holds: bool| if holds { "True" } else { "False" };
        let told = |holds: bool| if holds { message.as_str() } else { "" };
        let drift = state::drift(findings);
        status.conditions = vec![
            self.condition(READY, truth(ready), &reason, &message),
            self.condition(RECONCILING, truth(working), &reason, told(working)),
            self.condition(STALLED, truth(stalled), &reason, told(stalled)),
            self.condition(DRIFTED, drift.0, drift.1, &drift.2),
        ];
        let remote = findings.remote.as_ref();
        status.conditions.extend(remote.map(|it| self.condition(SOURCE_READY, it.status, &it.reason, &it.message)));
        (status, time_left)
    }

    /// The status to store before writing objects: the previous one, with the new entries, and no longer Ready.
    pub fn write_ahead(&self, added: Vec<Entry>) -> Status {
        let mut status = self.previous.clone();
        status.last_progress_time.take_if(|_| self.changes_revision());
        let keys: HashSet<_> = added.iter().map(ObjectKey::of_entry).collect();
        status.resources.retain(|entry| !keys.contains(&ObjectKey::of_entry(entry)));
        status.resources.extend(added);
        summarize_entries(&mut status);
        status.conditions.retain(|condition| [DRIFTED, SOURCE_READY].contains(&condition.type_.as_str()));
        let conditions = [
            (READY, "False", "applying the manifests"),
            (RECONCILING, "True", "applying the manifests"),
            (STALLED, "False", ""),
        ];
        status
            .conditions
            .splice(..0, conditions.map(|(type_, truth, message)| self.condition(type_, truth, "Applying", message)));
        status
    }

    /// A rollback and its end change neither the spec nor the sources, yet each gets a whole deadline.
    fn changes_revision(&self) -> bool {
        self.previous.revision.zip(self.revision).is_some_and(|(before, now)| before != now)
    }

    fn last_progress(&self, status: &Status, findings: &Findings, progress: &mut Progress) -> Timestamp {
        let previous = self.previous;
        let continues = previous.last_progress_time.is_some()
            && !self.changes_revision()
            && previous.is_up_to_date_with(self.generation, &status.observed_sources, status.fetched.as_deref());
        if !continues {
            *progress = Progress::default();
        }
        let facts = |entry: &Entry| (entry.sync, entry.readiness, entry.message.clone());
        let differs = || !previous.resources.iter().map(facts).eq(status.resources.iter().map(facts));
        let advanced = progress.advanced(findings).unwrap_or_else(|| !continues || differs());
        let stored = previous.last_progress_time.as_deref().and_then(|time| time.parse().ok());
        stored.filter(|_| !advanced).unwrap_or(self.now)
    }

    fn condition(&self, type_: &str, truth: &str, reason: &str, message: &str) -> Condition {
        let unchanged = self.previous.condition(type_).filter(|before| before.status == truth);
        Condition {
            type_: type_.to_owned(),
            status: truth.to_owned(),
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or_else(|| format_timestamp(self.now), |before| before.last_transition_time.clone()),
            reason: reason.to_owned(),
            message: truncate_message(message),
        }
    }
}

fn summarize_entries(status: &mut Status) -> Summary {
    let how_many = |test: fn(&&Entry) -> bool| saturating_u32(status.resources.iter().filter(test).count());
    let summary = Summary {
        total: saturating_u32(status.resources.len()),
        ready: how_many(|entry| entry.readiness == Readiness::Ready),
        drifted: how_many(|entry| entry.differs()),
    };
    status.ready_of_total = format!("{}/{}", summary.ready, summary.total);
    status.summary = Some(summary);
    summary
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::SyncState, model::Finding, plan::fixtures::record};

    fn rolling(progress: u64, message: &str) -> Findings {
        let finding = Finding { progress, ..Finding::new(SyncState::InSync, message) };
        Findings { outcomes: vec![Outcome::new(record("a"), finding)], ..Findings::default() }
    }

    fn report(second: i64, previous: &Status) -> StatusBuilder<'_> {
        StatusBuilder {
            previous,
            generation: 1,
            deadline: Duration::from_secs(60),
            suspended: false,
            paused_until: None,
            revision: Some(2),
            rollback: None,
            now: Timestamp::from_second(second).unwrap(),
        }
    }

    fn at(second: i64, previous: &Status, findings: &Findings, progress: &mut Progress) -> Status {
        report(second, previous).status(findings, progress).0
    }

    #[test]
    fn the_same_facts_give_the_same_status_also_after_a_restart() {
        let first = at(0, &Status::default(), &rolling(1, "a"), &mut Progress::default());
        assert!(first.holds(RECONCILING) && !first.holds(READY));
        assert_eq!(at(30, &first, &rolling(1, "a"), &mut Progress::default()), first);
    }

    #[test]
    fn a_deadline_of_zero_never_passes() {
        let (findings, previous) =
            (rolling(1, "a"), &at(0, &Status::default(), &rolling(1, "a"), &mut Progress::default()));
        let report = StatusBuilder { deadline: Duration::ZERO, ..report(1 << 30, previous) };
        let (status, time_left) = report.status(&findings, &mut Progress::default());
        assert_eq!((status.holds(RECONCILING), time_left), (true, None));
    }

    #[test]
    fn only_a_state_not_seen_before_puts_the_deadline_off() {
        let (mut status, mut progress) = (Status::default(), Progress::default());
        for (second, counter, message, stalled) in
            [(0, 1, "a", false), (50, 2, "b", false), (100, 1, "c", false), (111, 2, "d", true), (120, 3, "e", false)]
        {
            status = at(second, &status, &rolling(counter, message), &mut progress);
            assert_eq!((status.holds(STALLED), status.holds(RECONCILING)), (stalled, !stalled), "at {second}");
        }
    }

    #[test]
    fn another_revision_gets_a_whole_deadline_even_in_a_state_seen_before() {
        for (stored, writes_ahead, stalled) in [
            (Some(1), false, false),
            (Some(1), true, false),
            (Some(2), false, true),
            (Some(2), true, true),
            (None, false, true),
        ] {
            let (findings, mut progress) = (rolling(1, "a"), Progress::default());
            let mut status = Status { revision: stored, ..at(0, &Status::default(), &findings, &mut progress) };
            if writes_ahead {
                status = Status { revision: Some(2), ..report(100, &status).write_ahead(Vec::new()) };
            }
            assert_eq!(at(100, &status, &findings, &mut progress).holds(STALLED), stalled, "{stored:?} {writes_ahead}");
        }
    }
}
