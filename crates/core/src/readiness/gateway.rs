//! Verdicts for the Gateway API.
//!
//! A GatewayClass or Gateway has conditions of its own. A route has a set of conditions for each parent, and a policy
//! has one for each ancestor.

use super::{condition::require_status, json_view::JsonView, object::LiveObject, verdict::Verdict};
use crate::api::Readiness;

pub(super) const GROUP: &str = "gateway.networking.k8s.io";

pub(super) fn verdict(object: LiveObject) -> Verdict {
    let mut verdicts = Vec::new();
    if object.has_status()
        && let Some(status) = object.child("/status")
    {
        let required_type = if object.kind() == "Gateway" { Some("Programmed") } else { None };
        verdicts.extend(condition_verdicts(object, status, required_type));
    }
    verdicts.extend(object.items("/status/listeners").filter_map(|listener| check_listener(object, listener)));
    for ancestor_status in object.items("/status/ancestors") {
        verdicts.extend(condition_verdicts(object, ancestor_status, Some("Accepted")));
    }
    if object.has("/status/parents") {
        for parent_ref in object.items("/spec/parentRefs") {
            verdicts.extend(parent_verdicts(object, parent_ref));
        }
    }

    verdicts.retain(|verdict| !verdict.is_ready());
    let unmet_count = verdicts.len();
    let first_failure = verdicts.iter().position(|verdict| verdict.readiness == Readiness::Failed);
    match verdicts.into_iter().nth(first_failure.unwrap_or(0)) {
        Some(worst) => worst.with_progress(unmet_count),
        None => Verdict::ready(),
    }
}

/// Returns a verdict for each standard condition in `status`. Only a condition of `required_type` must be present.
fn condition_verdicts(object: LiveObject, status: JsonView, required_type: Option<&str>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for type_ in ["Accepted", "ResolvedRefs", "Programmed"] {
        match object.find_condition(status.items("/conditions"), type_) {
            Some(condition) if type_ == "Accepted" && condition.is_false() && condition.reason() != "Pending" => {
                verdicts.push(condition.failed_unless_stale("not accepted"));
            }
            None if required_type != Some(type_) => {}
            condition => verdicts.push(require_status(condition, type_, "True")),
        }
    }
    verdicts
}

/// Returns Progressing if the listener is in the spec and reports that it is not programmed.
///
/// That is never a failure. The other listeners keep working, and often this one only waits for its Secret.
fn check_listener(gateway: LiveObject, listener_status: JsonView) -> Option<Verdict> {
    let name = listener_status.text("/name");
    let is_in_spec = gateway.items("/spec/listeners").any(|listener| listener.text("/name") == name);
    let programmed = gateway.find_condition(listener_status.items("/conditions"), "Programmed")?;
    if !is_in_spec || programmed.is_true() {
        return None;
    }
    Some(programmed.quote_in(Verdict::progressing("waiting for a listener").with_quote(name)))
}

/// Returns the verdicts for one parent in a route's spec.
///
/// The lookup starts from the spec, because a controller may leave its status behind when the route drops it as a
/// parent.
fn parent_verdicts(route: LiveObject, parent_ref: JsonView) -> Vec<Verdict> {
    let mut statuses = parent_statuses(route, parent_ref, Matching::Exact);
    if statuses.is_empty() {
        statuses = parent_statuses(route, parent_ref, Matching::AllowOmitted);
    }
    if statuses.is_empty() {
        return vec![Verdict::progressing("waiting for a parent to report").with_quote(parent_ref.text("/name"))];
    }
    statuses.into_iter().flat_map(|status| condition_verdicts(route, status, Some("Accepted"))).collect()
}

/// How a `parentRef` in the status is compared with one in the spec.
#[derive(Clone, Copy, PartialEq)]
enum Matching {
    Exact,
    /// Either side may omit the namespace, section or port, since not every controller echoes them as given.
    AllowOmitted,
}

fn parent_statuses<'a>(route: LiveObject<'a>, parent_ref: JsonView, matching: Matching) -> Vec<JsonView<'a>> {
    let is_for_parent = |status: &JsonView| {
        status.child("/parentRef").is_some_and(|reported| is_same_parent(route, parent_ref, reported, matching))
    };
    route.items("/status/parents").filter(is_for_parent).collect()
}

fn is_same_parent(route: LiveObject, declared: JsonView, reported: JsonView, matching: Matching) -> bool {
    let is_equal = |field: &str, default: &str| {
        let value_in = |parent_ref: JsonView| parent_ref.get(field).cloned().unwrap_or_else(|| default.into());
        value_in(declared) == value_in(reported)
    };
    let is_equal_or_omitted = |field: &str, default: &str| {
        let is_omitted = !declared.has(field) || !reported.has(field);
        is_equal(field, default) || (matching == Matching::AllowOmitted && is_omitted)
    };
    is_equal("/group", GROUP)
        && is_equal("/kind", "Gateway")
        && is_equal("/name", "")
        && is_equal_or_omitted("/namespace", route.text("/metadata/namespace"))
        && is_equal_or_omitted("/sectionName", "")
        && is_equal_or_omitted("/port", "")
}
