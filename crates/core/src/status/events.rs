//! The Events of a pass. There is one for each thing that happened, and none for a state that merely continues.

use std::collections::HashSet;

use super::{entry::describe_entry, pending};
use crate::{
    api::{CLUSTER_UNREACHABLE, Condition, Correction, DRIFTED, READY, RECONCILING, STALLED, Status, summarize},
    model::{AppliedChange, Cause, ConfigId, Findings, Outcome, describe},
};

/// One pass names at most this many objects for each reason, and only counts the rest.
const MAX_NAMED_OBJECTS: usize = 10;

/// A Kubernetes Event about a config.
#[derive(Clone, Debug)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub note: String,
    /// Whether a notification reports the same thing. The notification is then logged, and the Event is not.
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

/// Joins the texts, as in `a, b, c and 7 more`.
fn join_limited(texts: &[String]) -> String {
    let named = texts.iter().take(MAX_NAMED_OBJECTS).map(String::as_str).collect::<Vec<_>>().join(", ");
    if texts.len() > MAX_NAMED_OBJECTS {
        format!("{named} and {} more", texts.len() - MAX_NAMED_OBJECTS)
    } else {
        named
    }
}

/// Returns a warning for each of the first notes, and one more that counts the rest.
fn warning_per_object(reason: &str, mut notes: Vec<String>) -> Vec<Event> {
    if notes.len() > MAX_NAMED_OBJECTS {
        let omitted = notes.len() - MAX_NAMED_OBJECTS;
        notes.truncate(MAX_NAMED_OBJECTS);
        notes.push(format!("and {omitted} more objects"));
    }
    notes.into_iter().map(|note| Event::warning(reason, note).recorded()).collect()
}

/// Returns all Events of a pass that changed the status from `before` to `after`.
pub fn of_pass(findings: &Findings, corrections: &[Correction], before: &Status, after: &Status) -> Vec<Event> {
    let warnings =
        findings.warnings.iter().take(MAX_NAMED_OBJECTS).map(|(reason, note)| Event::warning(reason, note.clone()));
    warnings
        .chain(of_applied_changes(&findings.applied_changes, corrections))
        .chain(of_transition(before, after))
        .collect()
}

/// Returns the warning about the objects that a deleted config could not remove. It leaves out those in the config's own
/// namespace, which are deleted with that namespace.
pub fn of_leftovers(config: &ConfigId, remaining: &[Outcome]) -> Option<Event> {
    let keys = remaining.iter().map(|outcome| &outcome.record.key);
    let left: Vec<_> = keys.filter(|key| key.namespace != config.namespace).map(ToString::to_string).collect();
    if left.is_empty() {
        return None;
    }
    let cause = format!("the namespace of {config} is being deleted and its rights are gone");
    Some(Event::warning("ObjectsLeft", format!("{cause}. Left behind: {}", join_limited(&left))))
}

/// Returns the warning for a status that another operator keeps overwriting.
pub fn of_a_second_operator() -> Event {
    let note = "another operator keeps overwriting this config's status, so this one rewrites it less often. Run only \
                one, or run all replicas with --leader-elect and the same Lease";
    Event::warning("StatusContested", note.to_owned())
}

/// Returns one Event each for the hooks, the edits and the removals, and then one for each correction.
pub fn of_applied_changes(applied_changes: &[AppliedChange], corrections: &[Correction]) -> Vec<Event> {
    let (mut hooks, mut edits, mut removals) = (Vec::new(), Vec::new(), Vec::new());
    for change in applied_changes {
        let group = match change.cause {
            Cause::Hook(_) => &mut hooks,
            Cause::Edit => &mut edits,
            Cause::Removal => &mut removals,
            Cause::Drift => continue,
        };
        group.push(format!("{} {}", change.key, change.verb));
    }
    let mut events = Vec::new();
    for (reason, changes) in [("HookStarted", hooks), ("Applied", edits), ("Pruned", removals)] {
        if !changes.is_empty() {
            events.push(Event::normal(reason, join_limited(&changes)));
        }
    }
    let corrected = corrections.iter().map(|correction| {
        let what = summarize(&correction.drift, correction.drift_omitted).unwrap_or(correction.message.clone());
        format!("{}: {what}", describe(&correction.kind, &correction.namespace, &correction.name))
    });
    events.extend(warning_per_object("DriftCorrected", corrected.collect()));
    events
}

/// Returns the Events for new drift, and for each condition that has become true.
fn of_transition(before: &Status, after: &Status) -> Vec<Event> {
    let known: HashSet<_> = before.resources.iter().filter(|entry| entry.differs()).map(describe_entry).collect();
    let newly_drifted =
        after.resources.iter().filter(|entry| entry.differs() && !known.contains(&describe_entry(entry)));
    let notes = newly_drifted.map(|entry| {
        let what = summarize(&entry.drift, entry.drift_omitted).unwrap_or(entry.message.clone());
        format!("{}: {what}", describe_entry(entry))
    });
    let mut events = warning_per_object("DriftDetected", notes.collect());
    if let Some(ready) = newly_true(READY, before, after) {
        events.push(Event::normal(READY, ready.message.clone()).recorded());
    }
    let wait_in = |status: &Status| status.pending.as_ref().map(|pending| (pending.id.clone(), pending.reason));
    if let Some((pending, ready)) = after.pending.as_ref().zip(after.condition(READY))
        && ready.reason == pending.reason.name()
        && (wait_in(before) != wait_in(after) || pending::reason_of(before).is_none())
    {
        events.push(Event::normal(&ready.reason, ready.message.clone()).recorded());
    }
    if let Some(outage) = newly_true(RECONCILING, before, after).filter(|it| it.reason == CLUSTER_UNREACHABLE) {
        events.push(Event::warning(CLUSTER_UNREACHABLE, outage.message.clone()));
    }
    if let Some(stalled) = newly_true(STALLED, before, after) {
        events.push(Event::warning(&stalled.reason, stalled.message.clone()).recorded());
    }
    if let Some(drifted) = newly_true(DRIFTED, before, after)
        && drifted.reason == "Contested"
    {
        events.push(Event::warning(&drifted.reason, drifted.message.clone()));
    }
    events
}

/// Returns the condition if it is true, unless it was already true for the same reason and generation.
fn newly_true<'a>(type_: &str, before: &Status, after: &'a Status) -> Option<&'a Condition> {
    let now = after.condition(type_)?;
    let is_unchanged = before.condition(type_).is_some_and(|was| {
        was.status == now.status && was.reason == now.reason && was.observed_generation == now.observed_generation
    });
    if now.status == "True" && !is_unchanged { Some(now) } else { None }
}
