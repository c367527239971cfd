//! The few conditions that kstatus and Knative define. Of a built-in kind with no verdict of its own,
//! nothing else is read.

use super::{context::Context, status::Object, verdict::Verdict};

pub(super) fn kstatus(object: Object, context: &Context) -> Verdict {
    if let Some(verdict) = abnormal(object) {
        return verdict;
    }
    if context.expects_ready_condition || object.condition("Ready").is_some() {
        return object.require("Ready", "True");
    }
    // What runs to completion reports Succeeded in place of Ready, and there False is final.
    match object.condition("Succeeded") {
        Some(succeeded) if succeeded.is("False") => succeeded.failure("did not succeed"),
        Some(_) => object.require("Succeeded", "True"),
        None if object.condition("Available").is_some() => object.require("Available", "True"),
        None => Verdict::ready(),
    }
}

/// The two conditions that are absent or false when all is well.
pub(super) fn abnormal(object: Object) -> Option<Verdict> {
    if let Some(stalled) = object.holds("Stalled") {
        return Some(stalled.failure("stalled"));
    }
    Some(object.holds("Reconciling")?.explain(Verdict::progressing("reconciling")).at(object.stage()))
}
