//! Reads the few conditions that kstatus and Knative define.
//!
//! For a built-in kind that has no code of its own here, these conditions are all that is read.

use super::{inputs::VerdictInputs, object::LiveObject, verdict::Verdict};

pub(super) fn verdict(object: LiveObject, inputs: &VerdictInputs) -> Verdict {
    if let Some(verdict) = stalled_or_reconciling(object) {
        return verdict;
    }
    let expects_ready = inputs.expected_status.is_some_and(|expected| expected.prints_ready_condition);
    if expects_ready || object.condition("Ready").is_some() {
        return object.require_condition("Ready", "True");
    }
    // An object that runs to completion reports Succeeded in place of Ready, and there False is final.
    if let Some(succeeded) = object.condition("Succeeded") {
        if succeeded.is_false() {
            return succeeded.failed_unless_stale("did not succeed");
        }
        return object.require_condition("Succeeded", "True");
    }
    if object.condition("Available").is_some() {
        return object.require_condition("Available", "True");
    }
    Verdict::ready()
}

/// Returns a verdict if Stalled or Reconciling is true. Both are absent or false when all is well.
pub(super) fn stalled_or_reconciling(object: LiveObject) -> Option<Verdict> {
    if let Some(stalled) = object.true_condition("Stalled") {
        return Some(stalled.failed_unless_stale("stalled"));
    }
    let reconciling = object.true_condition("Reconciling")?;
    Some(reconciling.quote_in(Verdict::progressing("reconciling")).with_progress(object.progress_markers()))
}
