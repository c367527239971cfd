//! Judges a status that shows nothing wrong. That may be because it shows nothing yet.
//!
//! Where it is certain that a verdict is missing, the object waits for it. Where that is only likely, the object waits
//! while it is new, since some controllers never give one.

use serde_json::Value;

use super::{
    expected::{ExpectedStatus, PrintedVerdict, StatusSchema},
    fields::{self, is_main_state_name},
    status::{read_conditions, states_verdict},
    vocabulary::runs_to_completion,
    words::Words,
};
use crate::readiness::{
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
    let is_crossplane = object.condition("Synced").is_some() && CROSSPLANE_FIELDS.iter().any(|field| object.has(field));
    if expected.prints_ready_condition || is_crossplane {
        return object.require_condition("Ready", "True");
    }
    let prints_verdict = !expected.printed.is_empty();
    let declares_verdict = matches!(expected.schema, StatusSchema::WithVerdict { .. });
    let Some(status) = object.child("/status").filter(|status| status.value.is_object()) else {
        return if prints_verdict {
            inputs.timing.wait_while_new(VERDICT_TIMEOUT, NO_STATUS)
        } else if declares_verdict {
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
    if expected.printed.iter().any(is_printed) {
        return Verdict::ready();
    }
    if (prints_verdict && object.has_status()) || lacks_ready_replicas(object, expected) || is_running(object, status) {
        return Verdict::progressing(NO_VERDICT);
    }
    let may_get_verdict = expected.schema == StatusSchema::Unknown && looks_unfinished(object, status);
    if prints_verdict || declares_verdict || may_get_verdict {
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

/// Returns whether an object that runs to completion has a time for its start, and none for its end.
fn is_running(object: LiveObject, status: JsonView) -> bool {
    let has_field =
        |list| status.fields().any(|(name, field)| Words::split(name).has_any(list) && !is_blank(field.value));
    runs_to_completion(object.kind())
        && has_field("start started")
        && !has_field("completion completed finish finished end ended stop stopped succeeded last")
}

/// Recognizes, with no schema, a status that has a place for a verdict or has nothing else to say.
fn looks_unfinished(object: LiveObject, status: JsonView) -> bool {
    let has_empty_state = status.fields().any(|(name, field)| is_main_state_name(name) && is_blank(field.value));
    has_empty_state
        || !read_conditions(object, status).is_empty()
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
