//! Verdicts for the Gateway API. Classes and gateways report for themselves; routes and policies once for each parent.

use super::{
    status::{Object, require},
    verdict::Verdict,
};
use crate::api::Readiness;

const GROUP: &str = "gateway.networking.k8s.io";

pub(super) fn gateway_api(object: Object) -> Verdict {
    let mut verdicts = Vec::new();
    if let Some(status) = object.get("/status").filter(|_| object.has_status()) {
        let needed = (object.group_kind().1 == "Gateway").then_some("Programmed");
        verdicts.extend(report(object, Object(status), needed));
    }
    // A listener that is refused leaves the others at work, and is often refused for a Secret that is on its way.
    for listener in object.items("/status/listeners") {
        let is_declared =
            object.items("/spec/listeners").any(|declared| declared.text("/name") == listener.text("/name"));
        let is_programmed = object.condition_among(listener.items("/conditions"), "Programmed").filter(|_| is_declared);
        if let Some(condition) = is_programmed.filter(|condition| !condition.is("True")) {
            verdicts.push(
                condition.explain(Verdict::progressing("waiting for a listener").quoting(listener.text("/name"))),
            );
        }
    }
    for ancestor in object.items("/status/ancestors") {
        verdicts.extend(report(object, ancestor, Some("Accepted")));
    }
    if object.get("/status/parents").is_some() {
        verdicts.extend(object.items("/spec/parentRefs").flat_map(|parent| by_parent(object, parent)));
    }
    verdicts.retain(|verdict| !verdict.is_ready());
    let unmet = verdicts.len();
    let worst = verdicts.into_iter().min_by_key(|verdict| verdict.state != Readiness::Failed);
    worst.map_or_else(Verdict::ready, |verdict| verdict.at(unmet))
}

/// `needed` is a condition that must be there. The others count only where they are.
fn report(object: Object, report: Object, needed: Option<&str>) -> Vec<Verdict> {
    let judge = |type_| match object.condition_among(report.items("/conditions"), type_) {
        Some(refusal) if type_ == "Accepted" && refusal.is("False") && refusal.reason() != "Pending" => {
            Some(refusal.failure("not accepted"))
        }
        None if needed != Some(type_) => None,
        condition => Some(require(condition, type_, "True")),
    };
    ["Accepted", "ResolvedRefs", "Programmed"].into_iter().filter_map(judge).collect()
}

/// A controller may leave its report behind when the route drops it as a parent, so reports are looked up by the spec.
fn by_parent(route: Object, parent: Object) -> Vec<Verdict> {
    let reports = |exactly: bool| -> Vec<_> {
        let is_about = |report: &Object| {
            report.get("/parentRef").is_some_and(|named| is_same_parent(route, parent, Object(named), exactly))
        };
        route.items("/status/parents").filter(is_about).collect()
    };
    match [true, false].into_iter().map(reports).find(|reports| !reports.is_empty()) {
        Some(reports) => reports.into_iter().flat_map(|one| report(route, one, Some("Accepted"))).collect(),
        None => vec![Verdict::progressing("waiting for a parent to report").quoting(parent.text("/name"))],
    }
}

/// Unless `exactly`, one side may leave out the namespace, section or port: not every controller echoes them as given.
fn is_same_parent(route: Object, declared: Object, reported: Object, exactly: bool) -> bool {
    let same = |field, default: &str| {
        let value = |parent: Object| parent.get(field).cloned().unwrap_or_else(|| default.into());
        value(declared) == value(reported)
    };
    let left_out = |field| !exactly && (declared.get(field).is_none() || reported.get(field).is_none());
    let identity = [("/group", GROUP), ("/kind", "Gateway"), ("/name", "")];
    let place = [("/namespace", route.text("/metadata/namespace")), ("/sectionName", ""), ("/port", "")];
    identity.into_iter().all(|(field, default)| same(field, default))
        && place.into_iter().all(|(field, default)| same(field, default) || left_out(field))
}
