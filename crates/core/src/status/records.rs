//! Decides which notifications a pass gives: one for each drift that is found or corrected, one for each stall, one
//! for each change that waits, and one when a new revision or a stalled config becomes Ready.

mod factory;
mod stall;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, mem};

use jiff::{SignedDuration, Timestamp};

use self::factory::{Detail, DriftEvent, NotificationFactory};
use super::{
    culprit::Culprit,
    entry::correction_from_change,
    pending,
    record::{DriftedObject, Notification, NotificationKind, code_span},
};
use crate::{
    api::{Condition, ObservedSource, PendingReason, READY, ROLLED_BACK, RevisionOutcome, STALLED, Status, SyncState},
    model::{ConfigId, Findings, Hold, ObjectKey, Outcome},
};

/// A config that only its children have stalled reports that once its own work has been unfinished for this long. The
/// alert for a stall waits as long.
const OWN_WORK_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

/// What a pass found, and the status that it built from that.
#[derive(Clone, Copy)]
pub struct PassResult<'a> {
    pub findings: &'a Findings,
    pub status: &'a Status,
    pub culprit: Culprit,
    pub now: Timestamp,
}

/// What one pass has to report that was not reported before.
#[derive(Default)]
pub struct NewNotifications {
    /// The notifications, in the order in which they are to be sent.
    pub notifications: Vec<Notification>,
    /// How many objects were newly found to have drifted, whether or not they were corrected.
    pub newly_drifted_objects: usize,
}

/// Remembers what has been reported about one config, so that nothing is reported twice.
///
/// The status is not enough for that. It looks the same at the end of a rollout as when a restarted pod is back.
pub struct NotifiedState {
    generation: i64,
    revision: Option<u32>,
    /// These objects were reported as drifted, and have not been seen in sync since.
    drifted_objects: HashSet<ObjectKey>,
    /// The reasons of the stalls that were reported since this version of the config was last Ready.
    stall_reasons: Vec<String>,
    /// Whether to report it when the config is next Ready.
    notify_when_ready: bool,
    /// Since when the culprit has been [`Culprit::ChildrenSoFar`].
    own_work_since: Option<Timestamp>,
    /// The id of the change that was reported as waiting, and what it waited for.
    pending: Option<(String, PendingReason)>,
}

impl NotifiedState {
    /// Assumes that everything in a stored status has been reported, so that a restart repeats nothing.
    pub fn from_status(status: &Status) -> Self {
        let last_transition = |type_| status.condition(type_).map(|condition| &condition.last_transition_time);
        // Either a stall has ended since the config was last Ready, or it has never been Ready.
        let has_not_recovered = !status.holds(READY) && last_transition(STALLED) >= last_transition(READY);
        let newest_revision = status.history.first();
        let is_rolling_out = newest_revision.is_some_and(|revision| revision.outcome == RevisionOutcome::Progressing);
        Self {
            generation: status.observed_generation,
            revision: status.revision,
            drifted_objects: status.resources.iter().filter(|entry| entry.differs()).map(ObjectKey::of_entry).collect(),
            stall_reasons: match true_condition(status, STALLED) {
                Some(stalled) => vec![stalled.reason.clone()],
                None => Vec::new(),
            },
            notify_when_ready: status.holds(STALLED) || has_not_recovered || is_rolling_out,
            own_work_since: None,
            pending: status.pending.as_ref().map(|pending| (pending.id.clone(), pending.reason)),
        }
    }

    /// Returns the notifications for a pass, and remembers them as reported.
    pub fn notifications_for(&mut self, config: &ConfigId, pass: PassResult) -> NewNotifications {
        let sources = enforced_sources(pass.status);
        let factory = NotificationFactory { config, revision: pass.status.revision, sources, now: pass.now };
        let mut new = NewNotifications::default();
        let corrected = self.add_corrections(pass.findings, &factory, &mut new);
        if !pass.findings.unchecked {
            self.add_detected_drift(pass.findings, &corrected, &factory, &mut new);
        }
        self.track_version(pass.status);
        new.notifications.extend(self.pending_notification(pass.status, &factory));
        if let Some(notification) = self.stall_or_ready_notification(pass, &factory) {
            new.notifications.push(notification);
        }
        new
    }

    /// Adds a notification for each correction. Returns the objects that were corrected.
    fn add_corrections<'a>(
        &mut self,
        findings: &'a Findings,
        factory: &NotificationFactory,
        new: &mut NewNotifications,
    ) -> HashSet<&'a ObjectKey> {
        let mut corrected = HashSet::new();
        for change in &findings.applied_changes {
            let Some(correction) = correction_from_change(change, factory.now) else { continue };
            let was_reported = self.drifted_objects.remove(&change.key);
            let is_first_in_pass = corrected.insert(&change.key);
            if is_first_in_pass && !was_reported {
                new.newly_drifted_objects += 1;
            }
            let object = DriftedObject::new(&change.api_version, &change.key);
            new.notifications.push(factory.about_drift(
                DriftEvent::Corrected,
                object,
                &change.drift,
                Detail::public(&correction.message),
            ));
        }
        corrected
    }

    /// Adds a notification for each object that has newly drifted and was not corrected.
    fn add_detected_drift(
        &mut self,
        findings: &Findings,
        corrected: &HashSet<&ObjectKey>,
        factory: &NotificationFactory,
        new: &mut NewNotifications,
    ) {
        let reported = mem::take(&mut self.drifted_objects);
        for Outcome { record, finding, .. } in &findings.outcomes {
            let key = &record.key;
            let was_reported = reported.contains(key);
            // An object that this pass did not compare is assumed to be as drifted as it was.
            let was_not_compared = finding.sync == SyncState::Pending || finding.severity.is_some();
            let is_drifted = finding.differs() || (was_not_compared && was_reported);
            if !is_drifted {
                continue;
            }
            let is_first_in_pass = self.drifted_objects.insert(key.clone());
            if !is_first_in_pass || was_reported || corrected.contains(key) {
                continue;
            }
            let event =
                if finding.hold == Some(Hold::Contested) { DriftEvent::Contested } else { DriftEvent::Detected };
            let object = DriftedObject::new(&record.api_version, key);
            new.newly_drifted_objects += 1;
            let without_values = if finding.sync == SyncState::Missing { "it does not exist" } else { "" };
            let message = Detail { full: &finding.message, without_values };
            new.notifications.push(factory.about_drift(event, object, &finding.drift, message));
        }
    }

    /// Starts afresh if the generation or the revision has changed, so that the new version's outcome is reported.
    fn track_version(&mut self, status: &Status) {
        let is_new_revision = match (self.revision, status.revision) {
            (Some(before), Some(after)) => before != after,
            // After an upgrade of the operator, what already runs gets its first number. That is no new revision.
            _ => false,
        };
        if is_new_revision {
            self.notify_when_ready = true;
            self.stall_reasons.clear();
        } else if self.generation != status.observed_generation {
            self.notify_when_ready = true;
            // A rollback outlasts an edit that leaves the content alone, and is not reported again.
            self.stall_reasons.retain(|reason| reason == ROLLED_BACK);
        }
        self.generation = status.observed_generation;
        self.revision = status.revision.or(self.revision);
    }

    fn pending_notification(&mut self, status: &Status, factory: &NotificationFactory) -> Option<Notification> {
        let waiting = status.pending.as_ref().filter(|_| pending::reason_of(status).is_some())?;
        let wait = Some((waiting.id.clone(), waiting.reason));
        if mem::replace(&mut self.pending, wait.clone()) == wait {
            return None;
        }
        let message = pending::describe(factory.config, waiting);
        // This one is about the commits that wait.
        let factory = NotificationFactory { sources: &status.observed_sources, ..*factory };
        let notification = factory.about_config(NotificationKind::Pending, "is pending", Detail::public(&message));
        Some(Notification { reason: waiting.reason.name().to_owned(), ..notification })
    }

    /// Returns whether a stall in this pass would only repeat what a child config reports.
    fn leaves_stall_to_children(&mut self, pass: PassResult) -> bool {
        if pass.culprit != Culprit::ChildrenSoFar {
            self.own_work_since = None;
            return pass.culprit == Culprit::Children;
        }
        pass.now.duration_since(*self.own_work_since.get_or_insert(pass.now)) < OWN_WORK_TIMEOUT
    }

    fn stall_or_ready_notification(&mut self, pass: PassResult, factory: &NotificationFactory) -> Option<Notification> {
        let status = pass.status;
        let is_left_to_children = self.leaves_stall_to_children(pass);
        let at_revision = match (status.revision, ObservedSource::short_revisions(factory.sources)) {
            (Some(number), Some(commits)) => format!(" at revision {number} from {}", code_span(&commits)),
            (Some(number), None) => format!(" at revision {number}"),
            (None, _) => String::new(),
        };
        if let Some(Condition { reason, message, .. }) = true_condition(status, STALLED) {
            if is_left_to_children && reason != ROLLED_BACK {
                if pass.culprit == Culprit::Children {
                    // Any stall of its own is over, so the next is news, even with the reason that the status has now.
                    self.stall_reasons.clear();
                }
                return None;
            }
            self.notify_when_ready = true;
            if self.stall_reasons.contains(reason) {
                return None;
            }
            self.stall_reasons.push(reason.clone());
            let without_values = &stall::describe_without_values(factory.config, pass);
            let message = Detail { full: message, without_values };
            let notification = if reason == ROLLED_BACK {
                factory.about_config(NotificationKind::RolledBack, "is rolled back", message)
            } else {
                factory.about_config(NotificationKind::Stalled, &format!("is stalled{at_revision} ({reason})"), message)
            };
            return Some(Notification { reason: reason.clone(), ..notification });
        }
        let ready = true_condition(status, READY)?;
        self.stall_reasons.clear();
        if !self.notify_when_ready {
            return None;
        }
        self.notify_when_ready = false;
        Some(factory.about_config(
            NotificationKind::Ready,
            &format!("is Ready{at_revision}"),
            Detail::public(&ready.message),
        ))
    }
}

/// During a rollback or a wait, `observedSources` describes the content that is held back.
fn enforced_sources(status: &Status) -> &[ObservedSource] {
    let enforced = match (&status.rollback, &status.pending) {
        (Some(rollback), _) => Some(rollback.to),
        (None, Some(_)) => status.revision,
        (None, None) => return &status.observed_sources,
    };
    status.history.iter().find(|revision| Some(revision.revision) == enforced).map_or(&[], |revision| &revision.sources)
}

fn true_condition<'a>(status: &'a Status, type_: &str) -> Option<&'a Condition> {
    if status.holds(type_) { status.condition(type_) } else { None }
}
