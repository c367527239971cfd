//! Puts the readers together.

use std::hash::Hash;

use super::{
    conditions::Conditions,
    counters,
    fields::{self, State},
    finding::Finding,
    vocabulary::runs_to_completion,
    words::{List, Words},
};
use crate::readiness::{
    context::Context,
    kstatus,
    status::{Condition, Object},
    verdict::Verdict,
};

/// Fields that hold one report for each parent, node or part. Other lists are as often a history or an inventory.
const REPORTS: List = "parents ancestors ingress listeners nodes members clusters instances shards components \
    statuses status";
const MAX_REPORTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Whole,
    Part,
}

pub(in crate::readiness) fn judge(object: Object, context: &Context) -> Verdict {
    if is_behind(object) {
        return Verdict::unobserved();
    }
    let verdict = match (kstatus::abnormal(object), evidence(object)) {
        (Some(verdict), _) => verdict,
        (None, Some(finding)) => finding.verdict(),
        (None, None) if context.expects_ready_condition => object.require("Ready", "True"),
        (None, None) => Verdict::ready(),
    };
    if verdict.is_ready() { verdict } else { verdict.at(stage(object)) }
}

/// Whether the status speaks of an earlier generation, by other means than `status.observedGeneration`.
pub(in crate::readiness) fn is_behind(object: Object) -> bool {
    let Some(status) = object.get("/status").map(Object) else { return false };
    let conditions = conditions(object, status);
    let is_summary = |one: &&Condition| matches!(one.type_(), "Ready" | "Succeeded" | "Available");
    let summary = conditions.iter().find(|one| one.type_() == "Ready").or_else(|| conditions.iter().find(is_summary));
    if summary.is_some_and(|summary| summary.is_stale) {
        return true;
    }
    let names = ["/lastObservedGeneration", "/lastEvaluatedGeneration", "/reconciledGeneration"];
    status.get("/observedGeneration").is_none()
        && (names.iter().any(|name| object.is_ahead_of(status.get(name)))
            || (!conditions.is_empty() && conditions.iter().all(|condition| condition.is_stale)))
}

/// The strongest sign that the object is not ready.
pub(in crate::readiness) fn evidence(object: Object) -> Option<Finding> {
    let status = Object(object.get("/status")?);
    let (mut findings, is_vouched) = read(object, status, Scope::Whole);
    if !is_vouched {
        findings.extend(fields::errors(status));
        findings.extend(counters::findings(status, object.get("/spec").map(Object)));
        // One part that has failed is not yet the failure of the whole.
        let of_parts = reports(status)
            .flat_map(|report| read(object, report, Scope::Part).0.into_iter().chain(counters::findings(report, None)));
        findings.extend(of_parts.map(|finding| Finding { is_failure: false, source: "one of its reports", ..finding }));
        findings.extend(status.fields().flat_map(|(_, part)| counters::findings(part, None)));
    }
    Finding::worst(findings)
}

/// The findings in a status or a report, and whether its summary condition is true.
fn read(object: Object, status: Object, scope: Scope) -> (Vec<Finding>, bool) {
    let runs_to_completion = scope == Scope::Whole && runs_to_completion(object.group_kind().1);
    let conditions = Conditions::new(&conditions(object, status), runs_to_completion);
    let is_vouched = conditions.summary().is_some();
    let states = fields::states(status, runs_to_completion && !is_vouched);
    let looks_well = states.iter().any(State::looks_well);
    let mut findings = conditions.findings(looks_well);
    // A part that is not in use, or that its controller cannot judge, often reads Unknown.
    let is_telling =
        |state: &&State| (scope == Scope::Whole && state.is_main) || !state.value.eq_ignore_ascii_case("unknown");
    findings.extend(states.iter().filter(is_telling).filter_map(|state| state.finding(is_vouched)));
    if !is_vouched {
        findings.extend(fields::flags(status));
        findings.extend(fields::complaint(status).filter(|_| !looks_well && findings.is_empty()));
    }
    (findings, is_vouched)
}

/// They may be a list or a map, and Go structs that were embedded with a name put them one level down.
fn conditions<'a>(object: Object<'a>, status: Object<'a>) -> Vec<Condition<'a>> {
    let places = ["/conditions", "/conditionedStatus/conditions", "/conditionStatus/conditions"];
    let all = places.iter().find_map(|place| status.get(place));
    object.latest_conditions(all.map(Object).into_iter().flat_map(members))
}

fn reports(status: Object<'_>) -> impl Iterator<Item = Object<'_>> {
    let is_reports = |name: &str| Words::of(name).ends_with(REPORTS) && !Words::of(name).has("last previous");
    status.fields().filter(move |(name, _)| is_reports(name)).flat_map(|(_, all)| members(all)).take(MAX_REPORTS)
}

fn members(list_or_map: Object<'_>) -> impl Iterator<Item = Object<'_>> {
    list_or_map.items("").chain(list_or_map.fields().map(|(_, value)| value))
}

/// All that marks an advance in a custom resource. A state that is a sentence is left out: it may hold a cause.
pub(in crate::readiness) fn stage(object: Object<'_>) -> impl Hash {
    let parts = object.get("/status").map(Object).map(|status| {
        let states = fields::states(status, false).into_iter().map(|state| state.value);
        (states.filter(|value| !value.contains(' ')).collect::<Vec<_>>(), counters::stage(status))
    });
    (object.stage(), parts)
}
