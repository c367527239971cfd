//! The findings of a pass that gives no orders: a preview, or a config that acts as a ServiceAccount.

use super::{
    assess::Assessment,
    input::{RolloutInput, inventory_entries, orphans_changes},
};
use crate::{
    api::{Readiness, StaticPod, SyncState},
    model::{AppliedChange, Cause, Error, Finding, Findings, Outcome, Record, Stall, Verb},
};

/// Returns the error for a config that would write static pods as a ServiceAccount.
pub fn service_account_error() -> Error {
    let message = "staticPods: writing them is root on their nodes, so the config must act as the operator itself: in \
                   a trusted namespace, with no serviceAccountName. Or set mode: Observe";
    Error::new(Stall::Forbidden, message)
}

/// Returns the findings as they would be if every wanted change succeeded.
pub(super) fn preview_findings(assessments: Vec<Assessment>) -> Findings {
    let mut findings = Findings::default();
    for Assessment { record, mut finding, wanted_change, target, .. } in assessments {
        let is_missing = target.is_listed() && target.mirror.is_none();
        if let Some(cause) = wanted_change
            && finding.severity.is_none()
            && !is_missing
        {
            findings.applied_changes.push(AppliedChange {
                api_version: "v1".into(),
                key: record.key.clone(),
                verb: if cause == Cause::Removal { Verb::Unpatched } else { Verb::Patched },
                cause,
                drift: finding.drift,
            });
            finding = Finding::done("");
        }
        findings.outcomes.push(Outcome::new(record, finding));
    }
    findings
}

/// Returns the findings of a config that acts as a ServiceAccount. It cannot read the board, so only the inventory
/// shows what it changed while it acted as the operator.
pub(super) fn service_account_findings(
    input: &RolloutInput,
    entries: &[StaticPod],
    assessments: Vec<Assessment>,
) -> Findings {
    let mut findings = Findings::default();
    if input.options.claims() && !entries.is_empty() {
        findings.problems.push(service_account_error());
    }
    if input.options.claims() && !orphans_changes(input.options, input.config) {
        for entry in inventory_entries(input.previous) {
            let is_assessed = assessments.iter().any(|assessment| assessment.record.key.is_of(entry));
            let needs_undo = entry.applied.is_some() && !is_assessed;
            if needs_undo {
                findings
                    .outcomes
                    .push(Outcome::new(Record::from(entry), Finding::default().failed(service_account_error())));
            }
        }
    }
    for Assessment { record, mut finding, wanted_change, .. } in assessments {
        if wanted_change.is_some() {
            finding.sync = SyncState::Drifted;
            finding.readiness = Readiness::Progressing;
        }
        findings.outcomes.push(Outcome::new(record, finding));
    }
    findings
}
