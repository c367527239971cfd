//! Classifies one condition by the words of its type and its reason.

use super::{
    vocabulary::{FAILED, FINISHED, GOOD, IN_PROGRESS, UNHEALTHY, means_failure, means_transient, names_work},
    words::{WordList, Words},
};
use crate::readiness::condition::Condition;

/// A type with one of these words describes a choice, an option or the past, and not health.
const INFORMATIONAL: WordList = "paused suspended stopped hibernated disabled managed deprecated warning warnings \
    fallback upgradeable deletion last";

/// What it means when a condition is true.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ConditionMeaning {
    /// The controller says that the whole object is well, as with `Ready`.
    Summary,
    /// One aspect is well, as with `Synced`.
    Good,
    /// It may be good, as `Advertised` is, or mere information, as `Drifted` is.
    Unclear,
    /// Something has failed, as with `ReconcileError`.
    Failure,
    /// Something is wrong that may pass, as with `NotReady`.
    Unhealthy,
    /// Work is under way, as with `Upgrading`.
    InProgress,
    /// It says nothing about health, as with `Paused`.
    Informational,
}

/// Splits a condition's type into words. A type may start with its project's domain, as a label does.
pub(super) fn type_words(condition: Condition) -> Words {
    let type_ = condition.type_();
    Words::split(type_.rsplit_once('/').map_or(type_, |(_domain, name)| name))
}

fn classify_type(type_: &Words, has_ready_condition: bool) -> ConditionMeaning {
    if type_.is_one_of("ready") || (!has_ready_condition && type_.is_one_of(FINISHED)) {
        ConditionMeaning::Summary
    } else if type_.has_any(INFORMATIONAL) || type_.has_pair("upgrade update updates", "available") {
        ConditionMeaning::Informational
    } else if type_.negates_any(GOOD) {
        ConditionMeaning::Unhealthy
    } else if type_.ends_with_any(GOOD)
        || type_.negates_any(FAILED)
        || type_.has_pair("reconcile reconciliation", FINISHED)
    {
        ConditionMeaning::Good
    } else if type_.ends_with_any(FINISHED) {
        ConditionMeaning::Unclear
    } else if type_.affirms_any(FAILED) {
        ConditionMeaning::Failure
    } else if type_.affirms_any(UNHEALTHY) {
        ConditionMeaning::Unhealthy
    } else if type_.ends_with_any(IN_PROGRESS)
        || type_.has_pair("rolling scaling", "update upgrade restart out up down")
    {
        ConditionMeaning::InProgress
    } else {
        ConditionMeaning::Unclear
    }
}

pub(super) struct ClassifiedCondition<'a> {
    pub condition: Condition<'a>,
    pub type_: Words,
    pub reason: Words,
    pub meaning: ConditionMeaning,
}

impl<'a> ClassifiedCondition<'a> {
    /// A type such as `Succeeded` is the summary only in a status that has no Ready condition.
    pub fn new(condition: Condition<'a>, has_ready_condition: bool) -> Self {
        let type_ = type_words(condition);
        let meaning = classify_type(&type_, has_ready_condition);
        Self { condition, type_, reason: Words::split(condition.reason()), meaning }
    }

    /// Returns whether the type names something bad.
    pub fn is_negative(&self) -> bool {
        matches!(self.meaning, ConditionMeaning::Failure | ConditionMeaning::Unhealthy)
    }

    pub fn has_failure_reason(&self) -> bool {
        means_failure(&self.reason)
    }

    /// Returns whether the reason or the message says that the controller waits or will retry.
    pub fn is_transient(&self) -> bool {
        means_transient(&self.reason) || means_transient(&Words::split(self.condition.message()))
    }

    /// Returns whether the condition is true, and its reason does not say that the work has ended.
    ///
    /// Many a Progressing condition stays true afterwards, as a Deployment's does with `NewReplicaSetAvailable`.
    pub fn is_under_way(&self) -> bool {
        let reports_success = self.reason.affirms_any(GOOD) || self.reason.affirms_any(FINISHED);
        let has_ended = reports_success && !self.reason.has_any(IN_PROGRESS);
        self.condition.is_true() && !has_ended
    }

    /// Returns whether the reason or the message begins with work under way, as in `Creating the volume`.
    pub fn describes_work(&self) -> bool {
        names_work(&self.reason) || names_work(&Words::split(self.condition.message()))
    }

    /// Returns whether the reason says that the feature is turned off or not needed.
    pub fn is_not_applicable(&self) -> bool {
        self.reason.has_any("disabled skipped unmanaged")
            || self.reason.negates_any("required needed enabled applicable requested")
    }

    /// Returns whether the type names a step to be reached, and the reason says why it has not been.
    pub fn is_pending_step(&self) -> bool {
        let is_outcome = |word: &String| word.ends_with("ed") || word.ends_with("able") || word == "running";
        let names_step = self.type_.ends_with_any(FINISHED) || self.type_.as_slice().last().is_some_and(is_outcome);
        let names_obstacle =
            self.reason.count() > 0 && !self.reason.starts_with_any("no not") && !self.reason.affirms_any(GOOD);
        names_step && names_obstacle
    }

    /// Returns false unless both conditions have a valid `lastTransitionTime`.
    pub fn changed_before(&self, other: Condition) -> bool {
        let changed_at = |condition: Condition| condition.json.text("/lastTransitionTime").parse::<jiff::Timestamp>();
        match (changed_at(self.condition), changed_at(other)) {
            (Ok(own_time), Ok(other_time)) => own_time < other_time,
            _ => false,
        }
    }
}
