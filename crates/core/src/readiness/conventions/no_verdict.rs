//! Judges a status that shows nothing wrong. That may be because it shows nothing yet.
//!
//! Where it is certain that a verdict is missing, the object waits for it. Where that is only likely, the object waits
//! while it is new, since some controllers never give one.

use serde_json::Value;

use super::{
    fields,
    status::{read_conditions, states_verdict},
    vocabulary::runs_to_completion,
    words::Words,
};
use crate::readiness::{
    expected_status::{ExpectedStatus, PrintedVerdict, StatusSchema},
    inputs::VerdictInputs,
    json_view::JsonView,
    object::LiveObject,
    timing::{ANSWER_TIMEOUT, VERDICT_TIMEOUT},
    verdict::Verdict,
};

const NO_STATUS: &str = "waiting for its controller to write a status";
const NO_VERDICT: &str = "its status does not say yet that it is ready";
/// Crossplane's managed and composite resources, which may be of any group, have one of these and a Ready condition.
const CROSSPLANE_FIELDS: [&str; 3] = ["/spec/forProvider", "/spec/compositionRef", "/spec/crossplane/compositionRef"];

pub(super) fn verdict(object: LiveObject, inputs: &VerdictInputs) -> Verdict {
    let unknown = ExpectedStatus::default();
    let expected = inputs.expected_status.unwrap_or(&unknown);
    let has_crossplane_spec = CROSSPLANE_FIELDS.iter().any(|field| object.has(field));
    if expected.prints_ready_condition || (has_crossplane_spec && object.condition("Synced").is_some()) {
        return object.require_condition("Ready", "True");
    }
    let prints_verdict = !expected.printed.is_empty();
    let declares_verdict = matches!(expected.schema, StatusSchema::WithVerdict { .. });
    let may_hold_anything = expected.schema == StatusSchema::Unknown;
    let runs_to_completion = runs_to_completion(object.kind());
    let Some(status) = object.child("/status").filter(|status| status.value.is_object()) else {
        return if prints_verdict || has_crossplane_spec {
            inputs.timing.wait_while_new(VERDICT_TIMEOUT, NO_STATUS)
        } else if declares_verdict || (may_hold_anything && runs_to_completion) {
            inputs.timing.wait_while_new(ANSWER_TIMEOUT, NO_STATUS)
        } else {
            Verdict::ready()
        };
    };

    let is_printed = |printed: &PrintedVerdict| is_present(object, printed);
    if states_verdict(object, status) {
        let is_complete = object.true_condition("Ready").is_some() || expected.printed.iter().all(is_printed);
        return if is_complete { Verdict::ready() } else { inputs.timing.wait_while_new(VERDICT_TIMEOUT, NO_VERDICT) };
    }
    let has_printed = expected.printed.iter().any(is_printed);
    let has_early_state = fields::state_fields(status).iter().any(|state| state.is_main);
    if has_printed && !has_early_state && !runs_to_completion {
        return Verdict::ready();
    }
    let lacks_printed = prints_verdict && !has_printed && object.has_status();
    if lacks_printed || lacks_ready_replicas(object, expected) || (runs_to_completion && is_running(status)) {
        return Verdict::progressing(NO_VERDICT);
    }
    if prints_verdict
        || declares_verdict
        || (may_hold_anything && (has_early_state || looks_unfinished(object, status)))
    {
        return inputs.timing.wait_while_new(VERDICT_TIMEOUT, NO_VERDICT);
    }
    Verdict::ready()
}

fn is_present(object: LiveObject, printed: &PrintedVerdict) -> bool {
    match printed {
        PrintedVerdict::Condition(type_) => object.condition(type_).is_some(),
        PrintedVerdict::Field(pointer) => object.get(pointer).is_some_and(|value| !is_blank(value)),
    }
}

/// Go leaves out a zero, so a counter that the schema has and the status lacks is zero.
fn lacks_ready_replicas(object: LiveObject, expected: &ExpectedStatus) -> bool {
    expected.schema == StatusSchema::WithVerdict { has_ready_replicas: true }
        && object.count("/status/replicas") > 0
        && !object.has("/status/readyReplicas")
}

/// Returns whether the status has a time for the start, and none for the end.
fn is_running(status: JsonView) -> bool {
    let has_field =
        |list| status.fields().any(|(name, field)| Words::split(name).has_any(list) && !is_blank(field.value));
    has_field("start started")
        && !has_field("completion completed finish finished end ended stop stopped succeeded last")
}

/// Recognizes, with no schema, a status that has a place for a verdict or has nothing else to say.
fn looks_unfinished(object: LiveObject, status: JsonView) -> bool {
    !read_conditions(object, status).is_empty()
        || status.get("/conditions").is_some_and(is_blank)
        || status.fields().all(|(name, field)| fields::is_bookkeeping(name) || is_blank(field.value))
}

/// Returns whether the value is what a controller writes for a field that it has not filled in.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty() || text == "0/0",
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
    }
}
