//! Which Events a pass gives: one for each thing that happened, and none for a state that merely lasts.

use std::collections::HashSet;

use super::entry::describe_entry;
use crate::{
    api::{Correction, DRIFTED, READY, STALLED, Status, summarize},
    model::{AppliedChange, Cause, ConfigId, Findings, Outcome, describe},
};

/// Past this, one pass's further objects are counted and not named.
const NAMED: usize = 10;

#[derive(Clone, Debug)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub note: String,
    /// Records tell of the same, and are what is logged.
    pub is_recorded: bool,
}

impl Event {
    fn normal(reason: &str, note: String) -> Self {
        Self { warning: false, reason: reason.to_owned(), note, is_recorded: false }
    }

    fn warning(reason: &str, note: String) -> Self {
        Self { warning: true, ..Self::normal(reason, note) }
    }

    fn recorded(self) -> Self {
        Self { is_recorded: true, ..self }
    }
}

/// `a, b, c and 7 more`.
fn enumerate(items: &[String]) -> String {
    let named = items.iter().take(NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    if items.len() > NAMED { format!("{named} and {} more", items.len() - NAMED) } else { named }
}

fn one_each(reason: &str, notes: Vec<String>) -> Vec<Event> {
    let more =
        notes.get(NAMED..).filter(|rest| !rest.is_empty()).map(|rest| format!("and {} more objects", rest.len()));
    notes.into_iter().take(NAMED).chain(more).map(|note| Event::warning(reason, note).recorded()).collect()
}

pub fn of_pass(findings: &Findings, corrections: &[Correction], before: &Status, after: &Status) -> Vec<Event> {
    let warnings = findings.warnings.iter().take(NAMED).map(|(reason, note)| Event::warning(reason, note.clone()));
    warnings
        .chain(of_applied_changes(&findings.applied_changes, corrections))
        .chain(of_transition(before, after))
        .collect()
}

/// For the objects that a deleted config had to give up on. What is in its namespace goes with that.
pub fn of_leftovers(config: &ConfigId, remaining: &[Outcome]) -> Option<Event> {
    let left = remaining.iter().map(|outcome| &outcome.record.key).filter(|key| key.namespace != config.namespace);
    let left: Vec<_> = left.map(ToString::to_string).collect();
    let cause = format!("the namespace of {config} is being deleted and its rights are gone");
    (!left.is_empty()).then(|| Event::warning("ObjectsLeft", format!("{cause}. Left behind: {}", enumerate(&left))))
}

pub fn of_a_second_operator() -> Event {
    let note = "another operator keeps overwriting this config's status, so this one rewrites it less often. Run only \
                one, or run all replicas with --leader-elect and the same Lease";
    Event::warning("StatusContested", note.to_owned())
}

pub fn of_applied_changes(applied_changes: &[AppliedChange], corrections: &[Correction]) -> Vec<Event> {
    let reason_of = |applied_change: &AppliedChange| match applied_change.cause {
        Cause::Edit => "Applied",
        Cause::Removal => "Pruned",
        Cause::Hook(_) => "HookStarted",
        Cause::Drift => "",
    };
    let summary = |reason| {
        let told = applied_changes
            .iter()
            .filter(|applied_change| reason_of(applied_change) == reason)
            .map(|applied_change| format!("{} {}", applied_change.key, applied_change.verb));
        Some(told.collect::<Vec<_>>())
            .filter(|told| !told.is_empty())
            .map(|told| Event::normal(reason, enumerate(&told)))
    };
    let corrected = corrections.iter().map(|correction| {
        let what = summarize(&correction.drift, correction.drift_omitted).unwrap_or(correction.message.clone());
        format!("{}: {what}", describe(&correction.kind, &correction.namespace, &correction.name))
    });
    let summaries = ["HookStarted", "Applied", "Pruned"].into_iter().filter_map(summary);
    summaries.chain(one_each("DriftCorrected", corrected.collect())).collect()
}

fn of_transition(before: &Status, after: &Status) -> Vec<Event> {
    let known: HashSet<_> = before.resources.iter().filter(|entry| entry.differs()).map(describe_entry).collect();
    let newly = after.resources.iter().filter(|entry| entry.differs() && !known.contains(&describe_entry(entry)));
    let notes = newly.map(|entry| {
        format!(
            "{}: {}",
            describe_entry(entry),
            summarize(&entry.drift, entry.drift_omitted).unwrap_or(entry.message.clone())
        )
    });
    let mut events = one_each("DriftDetected", notes.collect());
    let begins = |type_| {
        let now = after.condition(type_).filter(|condition| condition.status == "True")?;
        let as_before = |was: &crate::api::Condition| {
            (&was.status, &was.reason, was.observed_generation) == (&now.status, &now.reason, now.observed_generation)
        };
        (!before.condition(type_).is_some_and(as_before)).then_some(now)
    };
    events.extend(begins(READY).map(|ready| Event::normal(READY, ready.message.clone()).recorded()));
    let contested = begins(DRIFTED).filter(|drifted| drifted.reason == "Contested");
    events.extend(begins(STALLED).map(|it| Event::warning(&it.reason, it.message.clone()).recorded()));
    events.extend(contested.map(|it| Event::warning(&it.reason, it.message.clone())));
    events
}
