//! Verdicts for the Operator Lifecycle Manager's two main kinds.

use super::{status::Object, verdict::Verdict};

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
        return failed.failure("the install plan failed");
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
