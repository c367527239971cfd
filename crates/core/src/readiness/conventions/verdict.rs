//! The verdict of the general reading.

use super::{
    no_verdict,
    status::{describes_earlier_generation, progress_markers, worst_finding},
};
use crate::readiness::{inputs::VerdictInputs, kstatus, object::LiveObject, verdict::Verdict};

pub(in crate::readiness) fn verdict(object: LiveObject, inputs: &VerdictInputs) -> Verdict {
    if describes_earlier_generation(object) {
        return Verdict::generation_not_observed();
    }
    let verdict = if let Some(verdict) = kstatus::stalled_or_reconciling(object) {
        verdict
    } else if let Some(finding) = worst_finding(object) {
        finding.to_verdict()
    } else {
        no_verdict::verdict(object, inputs)
    };
    if verdict.is_ready() { verdict } else { verdict.with_progress(progress_markers(object)) }
}
