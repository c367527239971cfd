//! Which Events a pass gives: one for each thing that happened, and none for a state that merely lasts.

use std::collections::HashSet;

use super::{
    outcome::Action,
    report::{name, summarize},
};
use crate::{
    api::{DRIFTED, READY, STALLED, Status},
    manifest::key::describe,
};

/// Past this, one pass's further objects are counted and not named.
const NAMED: usize = 10;

#[derive(Clone, Debug)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

impl Event {
    pub fn normal(reason: &str, note: String) -> Self {
        Self { warning: false, reason: reason.to_owned(), note }
    }

    pub fn warning(reason: &str, note: String) -> Self {
        Self { warning: true, ..Self::normal(reason, note) }
    }
}

/// `a, b, c and 7 more`.
pub fn enumerate(items: &[String]) -> String {
    let named = items.iter().take(NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    if items.len() > NAMED { format!("{named} and {} more", items.len() - NAMED) } else { named }
}

fn one_each(reason: &str, notes: Vec<String>) -> Vec<Event> {
    let more =
        notes.get(NAMED..).filter(|rest| !rest.is_empty()).map(|rest| format!("and {} more objects", rest.len()));
    notes.into_iter().take(NAMED).chain(more).map(|note| Event::warning(reason, note)).collect()
}

pub fn of_actions(actions: &[Action]) -> Vec<Event> {
    let (mut applied, mut removed, mut corrected) = (Vec::new(), Vec::new(), Vec::new());
    for action in actions {
        match action {
            Action::Applied { verb, object } => applied.push(format!("{object} {verb}")),
            Action::Removed { verb, object } => removed.push(format!("{object} {verb}")),
            Action::Corrected(correction) => {
                let what = summarize(&correction.drift, correction.drift_omitted).unwrap_or(correction.message.clone());
                corrected
                    .push(format!("{}: {what}", describe(&correction.kind, &correction.namespace, &correction.name)));
            }
        }
    }
    let summaries = [("Applied", applied), ("Pruned", removed)].into_iter().filter(|(_, objects)| !objects.is_empty());
    let summaries = summaries.map(|(reason, objects)| Event::normal(reason, enumerate(&objects)));
    summaries.chain(one_each("DriftCorrected", corrected)).collect()
}

pub fn of_transition(before: &Status, after: &Status) -> Vec<Event> {
    let known: HashSet<_> = before.resources.iter().filter(|entry| entry.differs()).map(name).collect();
    let newly = after.resources.iter().filter(|entry| entry.differs() && !known.contains(&name(entry)));
    let notes = newly.map(|entry| {
        format!("{}: {}", name(entry), summarize(&entry.drift, entry.drift_omitted).unwrap_or(entry.message.clone()))
    });
    let mut events = one_each("DriftDetected", notes.collect());
    let begins = |type_| {
        let now = after.condition(type_).filter(|condition| condition.status == "True")?;
        let as_before = |was: &crate::api::Condition| {
            (&was.status, &was.reason, was.observed_generation) == (&now.status, &now.reason, now.observed_generation)
        };
        (!before.condition(type_).is_some_and(as_before)).then_some(now)
    };
    events.extend(begins(READY).map(|ready| Event::normal(READY, ready.message.clone())));
    let contested = begins(DRIFTED).filter(|drifted| drifted.reason == "Contested");
    events
        .extend(begins(STALLED).into_iter().chain(contested).map(|it| Event::warning(&it.reason, it.message.clone())));
    events
}
