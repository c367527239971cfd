//! Decides which conditions of a status keep the object from being ready, and which of those are failures.

use super::{
    condition_meaning::{ClassifiedCondition, ConditionMeaning, type_words},
    finding::{Severity, StatusFinding},
    vocabulary::{FINISHED, FIRST_STEPS, means_in_progress},
};
use crate::readiness::condition::Condition;

/// The conditions of one status.
pub(super) struct ConditionSet<'a> {
    conditions: Vec<ClassifiedCondition<'a>>,
    runs_to_completion: bool,
}

/// What the rest of the status says. It changes how one condition is read when there is no true summary.
struct OtherSignals {
    /// Whether a field such as `phase` has a good value.
    has_good_state: bool,
    /// Whether a condition such as Available is true.
    has_good_condition: bool,
    has_work_under_way: bool,
    runs_to_completion: bool,
}

impl<'a> ConditionSet<'a> {
    pub fn new(conditions: &[Condition<'a>], runs_to_completion: bool) -> Self {
        let has_ready_condition = conditions.iter().any(|condition| type_words(*condition).is_one_of("ready"));
        let classified = conditions.iter().map(|condition| ClassifiedCondition::new(*condition, has_ready_condition));
        Self { conditions: classified.collect(), runs_to_completion }
    }

    /// Returns the condition by which the controller says that the whole object is well. It outranks the details.
    pub fn true_summary(&self) -> Option<Condition<'a>> {
        let mut summaries = self.with_meaning(ConditionMeaning::Summary).map(|summary| summary.condition);
        summaries.find(|summary| summary.is_true())
    }

    /// Returns whether any condition says more than that the controller has begun.
    pub fn states_verdict(&self) -> bool {
        self.conditions.iter().any(|ClassifiedCondition { condition, type_, meaning, .. }| match meaning {
            ConditionMeaning::Summary => true,
            // An object that runs to completion is not done merely because it is valid, or has not failed.
            _ if self.runs_to_completion => condition.is_true() && type_.ends_with_any(FINISHED),
            ConditionMeaning::Good => true,
            ConditionMeaning::Unclear if condition.is_false() => means_in_progress(type_),
            ConditionMeaning::Unclear => condition.is_true() && !type_.ends_with_any(FIRST_STEPS),
            ConditionMeaning::Failure | ConditionMeaning::Unhealthy => condition.is_false(),
            ConditionMeaning::InProgress => condition.is_true() || condition.is_false(),
            ConditionMeaning::Informational => condition.is_true(),
        })
    }

    /// Returns a finding for each condition that prevents Ready. The summary's comes first, so that it wins a tie.
    pub fn findings(&self, has_good_state: bool) -> Vec<StatusFinding> {
        let true_summary = self.true_summary();
        let signals = OtherSignals {
            has_good_state,
            has_good_condition: self.with_meaning(ConditionMeaning::Good).any(|good| good.condition.is_true()),
            has_work_under_way: self.with_meaning(ConditionMeaning::InProgress).any(ClassifiedCondition::is_under_way),
            runs_to_completion: self.runs_to_completion,
        };
        let details = self.conditions.iter().filter(|classified| classified.meaning != ConditionMeaning::Summary);
        let mut findings = Vec::new();
        for classified in self.with_meaning(ConditionMeaning::Summary).chain(details) {
            let severity = match true_summary {
                Some(summary) => severity_despite_summary(classified, summary),
                None => severity_without_summary(classified, &signals),
            };
            let Some(mut severity) = severity else { continue };
            if classified.condition.is_stale || classified.is_transient() {
                severity = Severity::Progressing;
            }
            findings.push(StatusFinding::from_condition(classified.condition).with_severity(severity));
        }
        findings
    }

    fn with_meaning(&self, meaning: ConditionMeaning) -> impl Iterator<Item = &ClassifiedCondition<'a>> {
        self.conditions.iter().filter(move |classified| classified.meaning == meaning)
    }
}

/// Reads a condition in a status that has no true summary. Returns `None` if the condition does not prevent Ready.
fn severity_without_summary(classified: &ClassifiedCondition, signals: &OtherSignals) -> Option<Severity> {
    let ClassifiedCondition { condition, type_, reason, meaning } = classified;
    let reports_failure = classified.has_failure_reason() || condition.json.text("/severity") == "Error";
    match meaning {
        ConditionMeaning::Summary => {
            // An object that runs to completion reports Succeeded in place of Ready, and there False is final.
            let is_final = type_.is_one_of("succeeded") && !means_in_progress(reason);
            Some(Severity::failed_if(condition.is_false() && (reports_failure || is_final)))
        }
        ConditionMeaning::Good => {
            if condition.is_true() || classified.is_not_applicable() {
                return None;
            }
            Some(Severity::failed_if(condition.is_false() && (reports_failure || type_.is_one_of("valid"))))
        }
        ConditionMeaning::Failure | ConditionMeaning::Unhealthy => {
            // Some controllers leave out the status, and list a condition only while it holds.
            let holds = condition.is_true() || !condition.json.has("/status");
            if !holds {
                return None;
            }
            // A failure beside a good phase may be a leftover, so it only delays Ready.
            if signals.has_good_state {
                return Some(Severity::Progressing);
            }
            let stays_degraded = type_.is_one_of("degraded") && !signals.has_work_under_way;
            Some(Severity::failed_if(*meaning == ConditionMeaning::Failure || reports_failure || stays_degraded))
        }
        ConditionMeaning::InProgress if condition.is_false() && reports_failure => Some(Severity::Failed),
        ConditionMeaning::InProgress => in_progress_severity(classified),
        ConditionMeaning::Unclear if condition.is_true() => {
            // Ansible operators keep Running true, and change its reason to Successful when they are done.
            let is_unfinished = signals.runs_to_completion || condition.message() == "Running reconciliation";
            let looks_healthy = signals.has_good_state || signals.has_good_condition;
            let is_under_way =
                (type_.is_one_of("running") && is_unfinished) || (!looks_healthy && classified.describes_work());
            if is_under_way { Some(Severity::Progressing) } else { None }
        }
        ConditionMeaning::Unclear => {
            let looks_healthy = signals.has_good_state || signals.has_good_condition;
            if classified.is_not_applicable() {
                None
            } else if condition.is_false() && reports_failure && !type_.has_any("active") {
                Some(Severity::Failed)
            } else if !looks_healthy && classified.is_pending_step() {
                Some(Severity::Progressing)
            } else {
                None
            }
        }
        ConditionMeaning::Informational => None,
    }
}

/// Reads a condition in a status whose summary is true. Returns `None` unless the condition contradicts that summary.
fn severity_despite_summary(classified: &ClassifiedCondition, summary: Condition) -> Option<Severity> {
    let ClassifiedCondition { condition, type_, meaning, .. } = classified;
    if condition.is_stale {
        return None;
    }
    // Some controllers never take a condition back, and only add the next one.
    let is_leftover = (classified.is_negative() || *meaning == ConditionMeaning::InProgress)
        && classified.changed_before(summary)
        && !type_.is_one_of("degraded progressing");
    if is_leftover {
        return None;
    }
    match meaning {
        ConditionMeaning::Summary | ConditionMeaning::Unclear => {
            // Complete can mean only that the work has ended, whether or not it went well.
            let ended_badly = condition.is_true() && type_.is_one_of(FINISHED) && classified.has_failure_reason();
            if ended_badly { Some(Severity::Failed) } else { None }
        }
        // A longer type, such as BackupFailed, is about one feature and not the whole object.
        ConditionMeaning::Failure if condition.is_true() => Some(Severity::failed_if(type_.count() == 1)),
        ConditionMeaning::Unhealthy if condition.is_true() => Some(Severity::Progressing),
        ConditionMeaning::InProgress => in_progress_severity(classified),
        ConditionMeaning::Good => {
            // Ready may describe what is running, while these types say that it is not the latest spec.
            let covers_latest_spec = type_.ends_with_any("synced reconciled healthy") || type_.is_one_of("valid");
            if covers_latest_spec && condition.is_false() && !classified.is_not_applicable() {
                Some(Severity::failed_if(classified.has_failure_reason()))
            } else {
                None
            }
        }
        _ => None,
    }
}

fn in_progress_severity(classified: &ClassifiedCondition) -> Option<Severity> {
    let has_given_up =
        classified.type_.is_one_of("progressing") && classified.condition.is_false() && classified.has_failure_reason();
    if has_given_up {
        Some(Severity::Failed)
    } else if classified.is_under_way() {
        Some(Severity::Progressing)
    } else {
        None
    }
}
