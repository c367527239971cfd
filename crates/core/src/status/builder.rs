//! Builds a status from findings. The same facts give the same status, so nothing is written while nothing changes.

use std::{collections::HashSet, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::{
    budget::{saturating_u32, truncate_message},
    entry::{correction_from_change, entry_from_outcome, format_timestamp},
    state::{ConfigState, DriftState},
};
use crate::{
    api::{
        CLUSTER_UNREACHABLE, Condition, DRIFTED, Entry, READY, RECONCILING, Readiness, Rollback, SOURCE_READY, STALLED,
        Status, Summary,
    },
    model::{Findings, ObjectKey, Outcome, Stall, hash::hash},
};

const CORRECTIONS_KEPT: usize = 10;
const WAITS_KEPT: usize = 10;

/// The states that a config has passed through since it was last Ready. Only a new one is progress, so that a pod
/// which keeps crashing does not put the deadline off for ever.
#[derive(Default)]
pub struct Progress {
    seen_states: Option<HashSet<u64>>,
    /// The last pass only waited for other configs. That has no time limit, so whatever follows gets a whole deadline.
    was_waiting_for_others: bool,
}

/// Everything other than the findings that a status depends on.
pub struct StatusBuilder<'a> {
    pub previous: &'a Status,
    pub generation: i64,
    /// The progress deadline. Zero means that there is none.
    pub deadline: Duration,
    pub suspended: bool,
    /// The end of the pause, if one is in effect.
    pub paused_until: Option<&'a str>,
    /// The revision that is enforced.
    pub revision: Option<u32>,
    /// This is set while an earlier revision is enforced.
    pub rollback: Option<&'a Rollback>,
    pub now: Timestamp,
}

impl Progress {
    /// Records the present state, and returns whether it is a new one. Returns `None` if no earlier state is known, as
    /// after a restart.
    fn record(&mut self, findings: &Findings) -> Option<bool> {
        let objects = findings.outcomes.iter().map(|Outcome { record, finding, .. }| {
            hash((&record.key, finding.sync, finding.readiness, finding.progress))
        });
        let waits = findings.waiting.iter().map(|waiting| waiting.progress).chain([findings.waiting.len() as u64]);
        let count_before = self.seen_states.as_ref().map(HashSet::len);
        let seen_states = self.seen_states.get_or_insert_default();
        seen_states.extend(objects.chain(waits));
        let is_waiting = findings.only_waits_for_other_configs();
        let has_wait_ended = std::mem::replace(&mut self.was_waiting_for_others, is_waiting) && !is_waiting;
        Some(seen_states.len() > count_before? || has_wait_ended)
    }
}

impl StatusBuilder<'_> {
    /// Returns the status, and the time that is left until the progress deadline if that is running.
    pub fn status(&self, findings: &Findings, progress: &mut Progress) -> (Status, Option<Duration>) {
        let mut status = self.without_conditions(findings);
        let summary = summarize_entries(&mut status);
        let mut state = if self.suspended {
            ConfigState::Idle { reason: "Suspended", message: "spec.suspend is set".to_owned() }
        } else {
            ConfigState::from_findings(findings)
        };

        let mut time_left = None;
        if let ConfigState::Reconciling { message, .. } = &state {
            let last_progress = self.last_progress(&status, findings, progress);
            status.last_progress_time = Some(format!("{last_progress:.3}"));
            if !self.deadline.is_zero() {
                let elapsed = self.now.duration_since(last_progress).max(SignedDuration::ZERO).unsigned_abs();
                time_left = self.deadline.checked_sub(elapsed);
                if time_left.is_none() {
                    let message = format!("no progress for {}: {message}", kube_core::Duration::from(self.deadline));
                    state = ConfigState::Stalled { reason: Stall::ProgressDeadlineExceeded, message };
                }
            }
        } else {
            *progress = Progress::default();
        }

        if let Some(rollback) = self.rollback
            && !self.suspended
        {
            state = state.rolled_back(rollback);
        }
        status.conditions = self.conditions(state, summary, findings);
        (status, time_left)
    }

    fn without_conditions(&self, findings: &Findings) -> Status {
        let fetched = match &findings.remote {
            Some(remote) => remote.fetched.clone(),
            None if findings.unchecked => self.previous.fetched.clone(),
            None => None,
        };
        let newest_changes_first = findings.applied_changes.iter().rev();
        let new_corrections = newest_changes_first.filter_map(|change| correction_from_change(change, self.now));
        let corrections = new_corrections.chain(self.previous.corrections.iter().cloned());
        // A pass that loads nothing, as while the config is suspended, keeps the last good content and what it was made from.
        let keeps_last_good = findings.remote.is_none() && fetched.is_some();
        let observed_sources = if keeps_last_good { &self.previous.observed_sources } else { &findings.sources };
        Status {
            observed_generation: self.generation,
            resources: findings.outcomes.iter().map(entry_from_outcome).collect(),
            waiting_for: describe_waits(findings),
            corrections: corrections.take(CORRECTIONS_KEPT).collect(),
            observed_sources: observed_sources.clone(),
            fetched,
            last_handled_reconcile_at: self.previous.last_handled_reconcile_at.clone(),
            cluster: self.previous.cluster.clone(),
            cluster_server: self.previous.cluster_server.clone(),
            home_cluster: self.previous.home_cluster.clone(),
            ..Status::default()
        }
    }

    fn conditions(&self, state: ConfigState, summary: Summary, findings: &Findings) -> Vec<Condition> {
        let is_unreachable = matches!(state, ConfigState::Unreachable { .. });
        let (true_condition, reason, mut message) = match state {
            ConfigState::Unreachable { message } => (Some(RECONCILING), CLUSTER_UNREACHABLE.to_owned(), message),
            ConfigState::Ready => {
                (Some(READY), "Ready".to_owned(), format!("{} of {} objects are ready", summary.ready, summary.total))
            }
            ConfigState::Reconciling { reason, message } => (Some(RECONCILING), reason.to_owned(), message),
            ConfigState::Idle { reason, message } => (None, reason.to_owned(), message),
            ConfigState::Stalled { reason, message } => (Some(STALLED), reason.reason(), message),
        };
        if let Some(until) = self.paused_until {
            message = format!("paused until {until}; {message}");
        }
        let mut conditions = Vec::new();
        for type_ in [READY, RECONCILING, STALLED] {
            let is_true = true_condition == Some(type_);
            // Ready always has the message, since `kubectl get` prints it.
            let message = if is_true || type_ == READY { message.as_str() } else { "" };
            let otherwise = if is_unreachable && type_ == READY { "Unknown" } else { "False" };
            conditions.push(self.condition(type_, if is_true { "True" } else { otherwise }, &reason, message));
        }
        let drift = DriftState::from_findings(findings);
        conditions.push(self.condition(DRIFTED, drift.status, drift.reason, &drift.message));
        if let Some(remote) = &findings.remote {
            conditions.push(self.condition(SOURCE_READY, remote.status, &remote.reason, &remote.message));
        }
        conditions
    }

    /// Returns the status to store before any object is written. It is the previous one with the new entries, and is no
    /// longer Ready.
    pub fn write_ahead(&self, added: Vec<Entry>) -> Status {
        let mut status = self.previous.clone();
        if self.changes_revision() {
            status.last_progress_time = None;
        }
        let added_keys: HashSet<_> = added.iter().map(ObjectKey::of_entry).collect();
        status.resources.retain(|entry| !added_keys.contains(&ObjectKey::of_entry(entry)));
        status.resources.extend(added);
        summarize_entries(&mut status);
        status.conditions.retain(|condition| [DRIFTED, SOURCE_READY].contains(&condition.type_.as_str()));
        let applying = [
            self.condition(READY, "False", "Applying", "applying the manifests"),
            self.condition(RECONCILING, "True", "Applying", "applying the manifests"),
            self.condition(STALLED, "False", "Applying", ""),
        ];
        status.conditions.splice(..0, applying);
        status
    }

    /// Returns whether another revision is enforced than before. A rollback and its end change neither the spec nor the
    /// sources, yet each gets a whole deadline.
    fn changes_revision(&self) -> bool {
        self.previous.revision.zip(self.revision).is_some_and(|(before, now)| before != now)
    }

    /// Returns the time from which the progress deadline counts.
    fn last_progress(&self, status: &Status, findings: &Findings, progress: &mut Progress) -> Timestamp {
        let previous = self.previous;
        let is_same_rollout = previous.last_progress_time.is_some()
            && !self.changes_revision()
            && previous.is_up_to_date_with(self.generation, &status.observed_sources, status.fetched.as_deref());
        if !is_same_rollout {
            *progress = Progress::default();
        }
        let has_advanced = progress.record(findings).unwrap_or_else(|| {
            // Without any state in memory, the stored entries are all that there is to compare with.
            let state = |entry: &Entry| (entry.sync, entry.readiness, entry.message.clone());
            !is_same_rollout || !previous.resources.iter().map(state).eq(status.resources.iter().map(state))
        });
        if has_advanced {
            return self.now;
        }
        // A stored time that does not parse starts the deadline again, and is then replaced.
        previous.last_progress_time.as_deref().and_then(|time| time.parse().ok()).unwrap_or(self.now)
    }

    fn condition(&self, type_: &str, status: &str, reason: &str, message: &str) -> Condition {
        let unchanged = self.previous.condition(type_).filter(|before| before.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or_else(|| format_timestamp(self.now), |before| before.last_transition_time.clone()),
            reason: reason.to_owned(),
            message: truncate_message(message),
        }
    }
}

fn describe_waits(findings: &Findings) -> Vec<String> {
    let shown = findings.waiting.iter().take(WAITS_KEPT);
    let mut lines: Vec<_> = shown.map(|waiting| truncate_message(&waiting.error.message)).collect();
    if findings.waiting.len() > WAITS_KEPT {
        lines.push(format!("(and {} more)", findings.waiting.len() - WAITS_KEPT));
    }
    lines
}

/// Counts the entries, stores the counts in the status, and returns them.
fn summarize_entries(status: &mut Status) -> Summary {
    let count = |test: fn(&&Entry) -> bool| saturating_u32(status.resources.iter().filter(test).count());
    let summary = Summary {
        updated: None,
        total: saturating_u32(status.resources.len()),
        ready: count(|entry| entry.readiness == Readiness::Ready),
        drifted: count(|entry| entry.differs()),
    };
    status.ready_of_total = format!("{}/{}", summary.ready, summary.total);
    status.summary = Some(summary);
    summary
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::SyncState,
        model::{Finding, Hold},
        plan::fixtures::record,
    };

    fn rolling_findings(progress: u64, message: &str) -> Findings {
        let finding = Finding { progress, ..Finding::new(SyncState::InSync, message) };
        Findings { outcomes: vec![Outcome::new(record("a"), finding)], ..Findings::default() }
    }

    fn builder(second: i64, previous: &Status) -> StatusBuilder<'_> {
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

    fn status_at(second: i64, previous: &Status, findings: &Findings, progress: &mut Progress) -> Status {
        builder(second, previous).status(findings, progress).0
    }

    #[test]
    fn the_same_facts_give_the_same_status_also_after_a_restart() {
        let first = status_at(0, &Status::default(), &rolling_findings(1, "a"), &mut Progress::default());
        assert!(first.holds(RECONCILING) && !first.holds(READY));
        assert_eq!(status_at(30, &first, &rolling_findings(1, "a"), &mut Progress::default()), first);
    }

    #[test]
    fn a_pass_that_loads_nothing_keeps_the_sources_only_beside_the_last_good_content() {
        let observed_sources = vec![crate::api::ObservedSource::stored("Git", "a", "")];
        for (fetched, expected) in [(Some(Box::default()), 1), (None, 0)] {
            let previous = Status { fetched, observed_sources: observed_sources.clone(), ..Status::default() };
            let findings = Findings { unchecked: true, ..Findings::default() };
            assert_eq!(status_at(0, &previous, &findings, &mut Progress::default()).observed_sources.len(), expected);
        }
    }

    #[test]
    fn an_outage_makes_readiness_unknown_and_does_not_count_towards_the_deadline() {
        let (rolling, mut progress) = (rolling_findings(1, "a"), Progress::default());
        let status = status_at(0, &Status::default(), &rolling, &mut progress);
        let outage = Findings { outage: Some("no answer".to_owned()), ..rolling_findings(1, "a") };
        let status = status_at(100, &status, &outage, &mut progress);
        let ready = status.condition(READY).unwrap();
        assert_eq!((&*ready.status, &*ready.reason, status.holds(STALLED)), ("Unknown", CLUSTER_UNREACHABLE, false));
        assert!(!status_at(200, &status, &rolling, &mut progress).holds(STALLED));
    }

    #[test]
    fn a_deadline_of_zero_never_passes() {
        let (findings, previous) = (
            rolling_findings(1, "a"),
            &status_at(0, &Status::default(), &rolling_findings(1, "a"), &mut Progress::default()),
        );
        let builder = StatusBuilder { deadline: Duration::ZERO, ..builder(1 << 30, previous) };
        let (status, time_left) = builder.status(&findings, &mut Progress::default());
        assert_eq!((status.holds(RECONCILING), time_left), (true, None));
    }

    #[test]
    fn only_a_state_not_seen_before_puts_the_deadline_off() {
        let (mut status, mut progress) = (Status::default(), Progress::default());
        for (second, counter, message, stalled) in
            [(0, 1, "a", false), (50, 2, "b", false), (100, 1, "c", false), (111, 2, "d", true), (120, 3, "e", false)]
        {
            status = status_at(second, &status, &rolling_findings(counter, message), &mut progress);
            assert_eq!((status.holds(STALLED), status.holds(RECONCILING)), (stalled, !stalled), "at {second}");
        }
    }

    #[test]
    fn what_follows_a_wait_for_another_config_gets_a_whole_deadline() {
        let (mut status, mut progress) = (Status::default(), Progress::default());
        for (second, hold, stalled) in [
            (0, None, false),
            (1, Some(Hold::Move), false),
            (100, Some(Hold::Move), true),
            (101, None, false),
            (162, None, true),
        ] {
            let outcome = Outcome::new(record("a"), Finding { hold, ..Finding::pending("") });
            status =
                status_at(second, &status, &Findings { outcomes: vec![outcome], ..Findings::default() }, &mut progress);
            assert_eq!(status.holds(STALLED), stalled, "at {second}");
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
            let (findings, mut progress) = (rolling_findings(1, "a"), Progress::default());
            let mut status = Status { revision: stored, ..status_at(0, &Status::default(), &findings, &mut progress) };
            if writes_ahead {
                status = Status { revision: Some(2), ..builder(100, &status).write_ahead(Vec::new()) };
            }
            assert_eq!(
                status_at(100, &status, &findings, &mut progress).holds(STALLED),
                stalled,
                "{stored:?} {writes_ahead}"
            );
        }
    }
}
