//! Which records a pass gives: one for each drift found or corrected, each outcome of a revision and each stall.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{
    budget::cut_drift,
    entry::{correction, seconds},
    record::{NotificationKind, Object, Record, quoted},
};
use crate::{
    api::{Condition, Drift, READY, ROLLED_BACK, RevisionOutcome, STALLED, Status, SyncState, summarize},
    model::{ConfigId, Findings, Hold, ObjectKey, Outcome},
};

/// What a pass found, and the status that it made of that.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub findings: &'a Findings,
    pub status: &'a Status,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct Recorded {
    pub records: Vec<Record>,
    /// How many objects were newly found drifted, whether or not they were put back.
    pub detected: usize,
}

/// What has been told of one config. A status alone can't tell the end of a rollout from a pod that is back.
pub struct NotifiedState {
    generation: i64,
    revision: Option<u32>,
    /// Told as drifted, and not seen in sync since.
    drifted: HashSet<ObjectKey>,
    /// The reasons of the stalls since this version of the config was last Ready.
    stalls: Vec<String>,
    owes_ready: bool,
}

impl NotifiedState {
    /// Takes all that a stored status shows as told, so that a restart repeats nothing.
    pub fn of(status: &Status) -> Self {
        let since = |type_| status.condition(type_).map(|condition| &condition.last_transition_time);
        // Stalled has changed since Ready did, or neither has since the first status.
        let has_not_recovered = !status.holds(READY) && since(STALLED) >= since(READY);
        let is_rolling_out = status.history.first().is_some_and(|it| it.outcome == RevisionOutcome::Progressing);
        Self {
            generation: status.observed_generation,
            revision: status.revision,
            drifted: status.resources.iter().filter(|entry| entry.differs()).map(ObjectKey::of_entry).collect(),
            stalls: stall(status).map(|stall| stall.reason.clone()).into_iter().collect(),
            owes_ready: status.holds(STALLED) || has_not_recovered || is_rolling_out,
        }
    }

    pub fn record(&mut self, config: &ConfigId, change: Change) -> Recorded {
        let writer = Writer { config, change };
        let mut recorded = self.of_drift(&writer);
        recorded.records.extend(self.of_outcome(&writer));
        recorded
    }

    fn of_drift(&mut self, writer: &Writer) -> Recorded {
        let Change { findings, now, .. } = writer.change;
        let (mut recorded, mut corrected) = (Recorded::default(), HashSet::new());
        for (applied_change, made) in findings
            .applied_changes
            .iter()
            .filter_map(|applied_change| Some((applied_change, correction(applied_change, now)?)))
        {
            let is_known = self.drifted.remove(&applied_change.key) | !corrected.insert(&applied_change.key);
            recorded.detected += usize::from(!is_known);
            let object = Object::new(&applied_change.api_version, &applied_change.key);
            let told = (NotificationKind::DriftCorrected, "corrected drift in");
            recorded.records.push(writer.about(told, object, &applied_change.drift, &made.message));
        }
        if findings.unchecked {
            return recorded;
        }
        let known = std::mem::take(&mut self.drifted);
        for Outcome { record, finding, .. } in &findings.outcomes {
            let key = &record.key;
            let was_not_compared = finding.sync == SyncState::Pending || finding.severity.is_some();
            let is_drifted = finding.differs() || (was_not_compared && known.contains(key));
            if is_drifted && self.drifted.insert(key.clone()) && !known.contains(key) && !corrected.contains(key) {
                recorded.detected += 1;
                let verb =
                    if finding.hold == Some(Hold::Contested) { "found contested drift in" } else { "found drift in" };
                let object = Object::new(&record.api_version, key);
                let told = (NotificationKind::DriftDetected, verb);
                recorded.records.push(writer.about(told, object, &finding.drift, &finding.message));
            }
        }
        recorded
    }

    fn of_outcome(&mut self, writer: &Writer) -> Option<Record> {
        let after = writer.change.status;
        // The first number that an upgrade gives to what runs already is no new revision.
        let is_new_revision = self.revision.zip(after.revision).is_some_and(|(before, after)| before != after);
        if is_new_revision || self.generation != after.observed_generation {
            self.owes_ready = true;
            // A rollback outlasts an edit that leaves the content alone.
            self.stalls.retain(|reason| reason == ROLLED_BACK && !is_new_revision);
        }
        (self.generation, self.revision) = (after.observed_generation, after.revision.or(self.revision));
        let revision = after.revision.map(|number| format!(" at revision {number}")).unwrap_or_default();
        if let Some(Condition { reason, message, .. }) = stall(after) {
            self.owes_ready = true;
            if self.stalls.contains(reason) {
                return None;
            }
            self.stalls.push(reason.clone());
            let (event, state) = match reason.as_str() {
                ROLLED_BACK => (NotificationKind::RolledBack, "is rolled back".to_owned()),
                _ => (NotificationKind::Stalled, format!("is stalled{revision} ({reason})")),
            };
            return Some(Record { reason: reason.clone(), ..writer.write(event, &state, message) });
        }
        let ready = after.condition(READY).filter(|_| after.holds(READY))?;
        self.stalls.clear();
        std::mem::take(&mut self.owes_ready)
            .then(|| writer.write(NotificationKind::Ready, &format!("is Ready{revision}"), &ready.message))
    }
}

fn stall(status: &Status) -> Option<&Condition> {
    status.condition(STALLED).filter(|_| status.holds(STALLED))
}

struct Writer<'a> {
    config: &'a ConfigId,
    change: Change<'a>,
}

impl Writer<'_> {
    fn write(&self, event: NotificationKind, what: &str, detail: &str) -> Record {
        let detail = if detail.is_empty() { String::new() } else { format!(": {}", quoted(detail)) };
        Record {
            time: seconds(self.change.now),
            event,
            namespace: self.config.namespace.clone(),
            name: self.config.name.clone(),
            text: format!("{} {what}{detail}", quoted(&self.config.to_string())),
            reason: format!("{event:?}"),
            revision: self.change.status.revision,
            object: None,
            drift: Vec::new(),
            drift_omitted: None,
            count: None,
        }
    }

    /// `message` says what happened where no field does.
    fn about(&self, (event, verb): (NotificationKind, &str), object: Object, drift: &[Drift], message: &str) -> Record {
        let (drift, omitted) = cut_drift(drift);
        let detail = summarize(&drift, omitted).unwrap_or_else(|| message.to_owned());
        let record = self.write(event, &format!("{verb} {}", quoted(&object.describe())), &detail);
        Record { object: Some(object), drift, drift_omitted: Some(omitted).filter(|omitted| *omitted > 0), ..record }
    }
}

#[cfg(test)]
mod tests;
