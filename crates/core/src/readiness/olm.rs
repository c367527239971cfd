//! Verdicts for the Operator Lifecycle Manager's two main kinds.

use super::{object::LiveObject, verdict::Verdict};

/// Only the phase counts, because this kind's conditions are a history with no type or status.
pub(super) fn cluster_service_version_verdict(version: LiveObject) -> Verdict {
    let phase = version.text("/status/phase");
    let verdict = match phase {
        "Succeeded" => return Verdict::ready(),
        "Failed" => Verdict::failed("the installation failed"),
        _ => Verdict::progressing("waiting for phase Succeeded").with_quote(phase),
    };
    verdict.with_quote(version.text("/status/reason")).with_quote(version.text("/status/message")).with_progress(phase)
}

pub(super) fn subscription_verdict(subscription: LiveObject) -> Verdict {
    if let Some(failed) = subscription.true_condition("InstallPlanFailed") {
        return failed.failed_unless_stale("the install plan failed");
    }
    // Resolution also fails while a new catalog starts, and then recovers by itself.
    if let Some(unresolved) = subscription.true_condition("ResolutionFailed") {
        return unresolved.quote_in(Verdict::progressing("not resolved"));
    }
    let is_installed = !subscription.text("/status/installedCSV").is_empty();
    let needs_approval = subscription.text("/spec/installPlanApproval") == "Manual";
    match subscription.text("/status/state") {
        "AtLatestKnown" => Verdict::ready(),
        "UpgradeFailed" => Verdict::failed("the upgrade failed"),
        "UpgradePending" | "UpgradeAvailable" if is_installed && needs_approval => {
            Verdict::ready_with_note("an upgrade awaits approval")
        }
        "" if is_installed || !subscription.has_status() => Verdict::ready(),
        state => {
            Verdict::progressing("waiting for the operator to be installed").with_quote(state).with_progress(state)
        }
    }
}
