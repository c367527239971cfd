//! Verdicts for custom resources: the kstatus conventions, and the two common APIs that follow others.

use super::{
    context::Context,
    status::{Condition, Object, require},
    verdict::Verdict,
};

pub(super) fn conventional(object: Object, context: &Context) -> Verdict {
    if let Some(stalled) = object.holds("Stalled") {
        return failure(stalled, "stalled");
    }
    if let Some(reconciling) = object.holds("Reconciling") {
        return reconciling.explain(Verdict::progressing("reconciling")).at(object.stage());
    }
    if context.expects_ready_condition || object.condition("Ready").is_some() {
        return object.require("Ready", "True");
    }
    // What runs to completion reports Succeeded in place of Ready, and there False is final.
    match object.condition("Succeeded") {
        Some(succeeded) if succeeded.is("False") => failure(succeeded, "did not succeed"),
        Some(_) => object.require("Succeeded", "True"),
        None if object.condition("Available").is_some() => object.require("Available", "True"),
        None => Verdict::ready(),
    }
}

/// A failure of an earlier generation does not condemn the fix.
fn failure(condition: Condition, what: &str) -> Verdict {
    if condition.is_stale { Verdict::unobserved() } else { condition.explain(Verdict::failed(what)) }
}

/// Its conditions are a history without type or status; the phase is what counts.
pub(super) fn cluster_service_version(version: Object) -> Verdict {
    let phase = version.text("/status/phase");
    let verdict = match phase {
        "Succeeded" => return Verdict::ready(),
        "Failed" => Verdict::failed("the installation failed"),
        _ => Verdict::progressing("waiting for phase Succeeded").quoting(phase),
    };
    verdict.quoting(version.text("/status/reason")).quoting(version.text("/status/message")).at(phase)
}

pub(super) fn subscription(subscription: Object) -> Verdict {
    if let Some(failed) = subscription.holds("InstallPlanFailed") {
        return failure(failed, "the install plan failed");
    }
    // Resolution also fails while a new catalog starts, and then recovers by itself.
    if let Some(unresolved) = subscription.holds("ResolutionFailed") {
        return unresolved.explain(Verdict::progressing("not resolved"));
    }
    let installed = !subscription.text("/status/installedCSV").is_empty();
    let manual = subscription.text("/spec/installPlanApproval") == "Manual";
    match subscription.text("/status/state") {
        "AtLatestKnown" => Verdict::ready(),
        "UpgradeFailed" => Verdict::failed("the upgrade failed"),
        "UpgradePending" | "UpgradeAvailable" if installed && manual => {
            Verdict::ready_but("an upgrade awaits approval")
        }
        "" if installed || !subscription.has_status() => Verdict::ready(),
        state => Verdict::progressing("waiting for the operator to be installed").quoting(state).at(state),
    }
}

/// Classes and gateways report for themselves; routes and policies report once for each parent.
pub(super) fn gateway_api(object: Object) -> Verdict {
    let parents = object.items("/status/parents").chain(object.items("/status/ancestors"));
    let mut verdicts = Vec::new();
    for report in object.get("/status").map(Object).into_iter().chain(parents) {
        for type_ in ["Accepted", "ResolvedRefs", "Programmed"] {
            match object.condition_among(report.items("/conditions"), type_) {
                Some(refusal) if type_ == "Accepted" && refusal.is("False") && refusal.reason() != "Pending" => {
                    verdicts.push(failure(refusal, "not accepted"));
                }
                None if type_ == "Programmed" && object.group_kind().1 == "Gateway" && object.has_status() => {
                    verdicts.push(require(None, type_, "True"));
                }
                None => {}
                condition => verdicts.push(require(condition, type_, "True")),
            }
        }
    }
    verdicts.retain(|verdict| !verdict.is_ready());
    let unmet = verdicts.len();
    let worst = verdicts.into_iter().min_by_key(|verdict| verdict.state != crate::api::Readiness::Failed);
    worst.map_or_else(Verdict::ready, |verdict| verdict.at(unmet))
}
