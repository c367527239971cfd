//! Combines the findings in a whole status, and in the statuses of its parts.

use std::hash::Hash;

use super::{
    conditions::ConditionSet,
    counters,
    fields::{self, StateField},
    finding::StatusFinding,
    vocabulary::runs_to_completion,
    words::{WordList, Words},
};
use crate::readiness::{condition::Condition, json_view::JsonView, object::LiveObject};

/// A field whose name ends in one of these words holds a status for each parent, node or other part. Other lists are
/// not read, because they are just as often a history or an inventory.
const PART_LISTS: WordList = "parents ancestors ingress listeners nodes members clusters instances shards components \
    statuses status";
/// A field with one of these words in its name is never read as the status of a part.
const NOT_PARTS: WordList = "last previous prev history histories events log logs records attempts runs revisions \
    desired spec config conditions";
const MAX_PARTS: usize = 1000;

/// Some controllers report the observed generation under one of these names.
const OTHER_GENERATION_FIELDS: [&str; 3] =
    ["/lastObservedGeneration", "/lastEvaluatedGeneration", "/reconciledGeneration"];
/// A Go struct that is embedded with a name puts the conditions one level down.
const CONDITION_LOCATIONS: [&str; 3] = ["/conditions", "/conditionedStatus/conditions", "/conditionStatus/conditions"];

/// What a status describes.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    WholeObject,
    Part,
}

struct ScopeFindings {
    findings: Vec<StatusFinding>,
    /// Whether a summary condition, such as Ready, is true.
    has_true_summary: bool,
}

/// Returns whether anything other than `status.observedGeneration` shows that the status is of an earlier generation.
pub(in crate::readiness) fn describes_earlier_generation(object: LiveObject) -> bool {
    let Some(status) = object.child("/status") else { return false };
    let conditions = read_conditions(object, status);
    let summary = conditions
        .iter()
        .find(|condition| condition.type_() == "Ready")
        .or_else(|| conditions.iter().find(|condition| matches!(condition.type_(), "Succeeded" | "Available")));
    if summary.is_some_and(|summary| summary.is_stale) {
        return true;
    }
    if status.has("/observedGeneration") {
        return false;
    }
    let all_conditions_are_stale = !conditions.is_empty() && conditions.iter().all(|condition| condition.is_stale);
    all_conditions_are_stale
        || OTHER_GENERATION_FIELDS.iter().any(|field| object.is_earlier_generation(status.get(field)))
}

/// Returns whether the status, or one of its conditions, says that it was written for the current generation.
pub(in crate::readiness) fn names_current_generation(object: LiveObject) -> bool {
    let Some(status) = object.child("/status") else { return false };
    let is_current = |json: JsonView, field: &str| object.is_current_generation(json.get(field));
    is_current(status, "/observedGeneration")
        || OTHER_GENERATION_FIELDS.iter().any(|field| is_current(status, field))
        || read_conditions(object, status).iter().any(|condition| is_current(condition.json, "/observedGeneration"))
}

/// Returns whether a condition, a state, a flag or a counter in the status says how the object is.
pub(super) fn states_verdict(object: LiveObject, status: JsonView) -> bool {
    let runs_to_completion = runs_to_completion(object.kind());
    ConditionSet::new(&read_conditions(object, status), runs_to_completion).states_verdict()
        || fields::state_fields(status).iter().any(|state| state.is_verdict(runs_to_completion))
        || fields::has_true_flag(status)
        || counters::states_verdict(status, object.child("/spec"))
}

/// Returns the strongest sign that the object is not ready.
pub(in crate::readiness) fn worst_finding(object: LiveObject) -> Option<StatusFinding> {
    let status = object.child("/status")?;
    let ScopeFindings { mut findings, has_true_summary } = read_scope(object, status, Scope::WholeObject);
    // A true summary condition outranks errors, counters and parts.
    if !has_true_summary {
        findings.extend(fields::error_findings(status));
        findings.extend(counters::findings(status, object.child("/spec")));
        findings.extend(counters::empty_fraction_finding(status, object.child("/spec")));
        // Where the status has no verdict of its own, any of its parts may hold one.
        let reads_any_part = !states_verdict(object, status);
        for part in part_statuses(status, reads_any_part) {
            let mut part_findings = read_scope(object, part, Scope::Part).findings;
            part_findings.extend(counters::findings(part, None));
            findings.extend(part_findings.into_iter().map(StatusFinding::about_part));
        }
        for (_, nested) in status.fields() {
            findings.extend(counters::findings(nested, None));
            findings.extend(counters::empty_fraction_finding(nested, object.child("/spec")));
        }
    }
    StatusFinding::worst(findings)
}

/// Reads the conditions, state fields, flags and message in the status of the object or of one part.
fn read_scope(object: LiveObject, status: JsonView, scope: Scope) -> ScopeFindings {
    let runs_to_completion = scope == Scope::WholeObject && runs_to_completion(object.kind());
    let conditions = ConditionSet::new(&read_conditions(object, status), runs_to_completion);
    let has_true_summary = conditions.true_summary().is_some();
    let mut states = fields::state_fields(status);
    if runs_to_completion && !has_true_summary {
        for state in &mut states {
            state.treat_running_as_not_ready();
        }
    }
    let has_good_state = states.iter().any(StateField::is_main_and_good);

    let mut findings = conditions.findings(has_good_state);
    for state in &states {
        // A part that is not in use, or that its controller cannot assess, often reads Unknown.
        let is_about_part = scope == Scope::Part || !state.is_main;
        let is_unknown_part = is_about_part && state.value.eq_ignore_ascii_case("unknown");
        let is_outranked = has_true_summary && !state.is_main;
        if !is_unknown_part
            && !is_outranked
            && let Some(finding) = state.finding()
        {
            findings.push(finding);
        }
    }
    if !has_true_summary {
        findings.extend(fields::flag_findings(status));
        if findings.is_empty()
            && !has_good_state
            && let Some(finding) = fields::message_finding(status)
        {
            findings.push(finding);
        }
    }
    ScopeFindings { findings, has_true_summary }
}

/// Returns the conditions in a status, whether they are a list or a map.
pub(super) fn read_conditions<'a>(object: LiveObject<'a>, status: JsonView<'a>) -> Vec<Condition<'a>> {
    match CONDITION_LOCATIONS.iter().find_map(|location| status.child(location)) {
        Some(conditions) => object.latest_conditions(conditions.elements()),
        None => Vec::new(),
    }
}

fn part_statuses(status: JsonView<'_>, reads_any_part: bool) -> Vec<JsonView<'_>> {
    let mut parts = Vec::new();
    for (name, field) in status.fields() {
        let name = Words::split(name);
        let is_part_list = name.ends_with_any(PART_LISTS) && !name.has_any("last previous");
        let may_be_part = reads_any_part && !name.has_any(NOT_PARTS);
        if may_be_part && field.value.is_object() {
            parts.push(field);
        }
        if is_part_list || may_be_part {
            parts.extend(field.elements().take(MAX_PARTS.saturating_sub(parts.len())));
        }
    }
    parts
}

/// Returns the values whose change counts as progress in a custom resource.
///
/// A state that is a sentence is left out, because it may include the cause of a delay.
pub(in crate::readiness) fn progress_markers(object: LiveObject<'_>) -> impl Hash {
    let states_and_counters = object.child("/status").map(|status| {
        let states = fields::state_fields(status).into_iter().map(|state| state.value);
        let one_word_states: Vec<_> = states.filter(|value| !value.contains(' ')).collect();
        (one_word_states, counters::progress_markers(status))
    });
    (object.progress_markers(), states_and_counters)
}
