//! Reads the status fields that give a state as a word, as a flag or as the text of an error.

use serde_json::Value;

use super::{
    finding::{FindingSource, Severity, StatusFinding},
    vocabulary::{FAILED, FIRST_STEPS, StateMeaning, classify_state, names_work},
    words::{WordList, Words},
};
use crate::readiness::json_view::JsonView;

const STATE_NAMES: WordList = "phase state status health result stage progress";
/// A field with one of these words in its name describes what is wanted, or the past.
const NOT_CURRENT: WordList = "desired target expected requested next last previous prev";

/// A field that gives a state in words, such as `phase: Pending`.
pub(super) struct StateField<'a> {
    name: &'a str,
    pub value: &'a str,
    meaning: StateMeaning,
    /// Whether the field describes the whole object, as `phase` does and `backupStatus` does not.
    pub is_main: bool,
    /// The map that holds the value, and with it any reason and message.
    parent: JsonView<'a>,
}

/// Returns the state fields of a status, including those one level down, as in `health: {status: Degraded}`.
pub(super) fn state_fields(status: JsonView<'_>) -> Vec<StateField<'_>> {
    let mut states = Vec::new();
    for (name, field) in status.fields() {
        let words = Words::split(name);
        let names_state = words.ends_with_any(STATE_NAMES) || words.is_one_of("compliant sync");
        if !names_state || words.has_any(NOT_CURRENT) {
            continue;
        }
        let is_main = is_about_whole_object(&words);
        let mut add_state = |value, parent| {
            states.push(StateField { name, value, meaning: classify_state(&Words::split(value)), is_main, parent });
        };
        if let Some(value) = field.value.as_str() {
            add_state(value, status);
        }
        for (nested_name, nested) in field.fields() {
            if let Some(value) = nested.value.as_str()
                && Words::split(nested_name).is_one_of(STATE_NAMES)
            {
                add_state(value, field);
            }
        }
    }
    states
}

fn is_about_whole_object(name: &Words) -> bool {
    name.count() == 1 || name.starts_with_any("current overall printable cluster application app")
}

/// Returns whether a field of this name gives the state of the whole object, as `phase` does.
pub(super) fn is_main_state_name(name: &str) -> bool {
    let words = Words::split(name);
    words.ends_with_any(STATE_NAMES) && is_about_whole_object(&words)
}

/// Returns whether a field of this name only records that the controller has seen the object.
pub(super) fn is_bookkeeping(name: &str) -> bool {
    Words::split(name).ends_with_any("generation selector")
}

impl StateField<'_> {
    /// Adjusts the meaning for an object that runs to completion, which is not done while it runs.
    pub fn treat_running_as_not_ready(&mut self) {
        let value = Words::split(self.value);
        // A backup or a snapshot that is `Created` is done.
        if value.is_one_of("running accepted") || (value.is_one_of(FIRST_STEPS) && !value.is_one_of("created")) {
            self.meaning = StateMeaning::NotReady;
        }
    }

    /// Returns whether the value is of the whole object, and is more than a first step or a remark.
    pub fn is_verdict(&self, runs_to_completion: bool) -> bool {
        if self.meaning != StateMeaning::Unrecognized {
            return self.is_main;
        }
        let value = Words::split(self.value);
        // For many kinds there is nothing more to do once they are created or registered.
        let is_first_step = value.ends_with_any(FIRST_STEPS) && !value.is_one_of("created registered");
        let is_name = (1..=3).contains(&value.count());
        self.is_main && is_name && !is_first_step && !runs_to_completion
    }

    pub fn is_main_and_good(&self) -> bool {
        self.is_main && self.meaning == StateMeaning::Good
    }

    pub fn finding(&self) -> Option<StatusFinding> {
        let severity = match self.meaning {
            StateMeaning::Failed => Severity::failed_if(self.is_main),
            StateMeaning::NotReady => Severity::Progressing,
            StateMeaning::Good | StateMeaning::Unrecognized => return None,
        };
        Some(state_finding(self.name, self.value, self.parent).with_severity(severity))
    }
}

/// Returns a finding about a field, with the reason and the message that stand beside it in `parent`.
fn state_finding(name: &str, value: &str, parent: JsonView) -> StatusFinding {
    let message_fields = ["/message", "/errorMessage", "/error", "/description"];
    let message = message_fields.into_iter().map(|field| parent.text(field)).find(|text| !text.is_empty());
    StatusFinding::new(FindingSource::StateField, format!("{name}={value}"))
        .with_reason(parent.text("/reason"))
        .with_message(message.unwrap_or_default())
}

/// Returns a finding for each flag such as `ready: false` or `failed: true`.
pub(super) fn flag_findings(status: JsonView) -> impl Iterator<Item = StatusFinding> {
    status.fields().filter_map(move |(name, field)| {
        let bad_value = match field.value {
            Value::Bool(true) if matches!(name, "failed" | "error" | "degraded") => "true",
            Value::Bool(false) if must_be_true(name) => "false",
            Value::String(text) if text.eq_ignore_ascii_case("false") && must_be_true(name) => text,
            _ => return None,
        };
        Some(state_finding(name, bad_value, status))
    })
}

/// Returns whether the status has a flag such as `ready: true`.
pub(super) fn has_true_flag(status: JsonView) -> bool {
    let is_true =
        |value: &Value| *value == true || value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"));
    status.fields().any(|(name, field)| is_true(field.value) && must_be_true(name))
}

pub(super) fn must_be_true(flag_name: &str) -> bool {
    let words = Words::split(flag_name);
    words.is_one_of("available synced valid applied reconciled deployed success pass")
        || words.is_one_of("created initialized provisioned installed registered succeeded accepted")
        || (words.ends_with_any("ready healthy") && !words.has_any("not"))
        || flag_name == "readyToUse"
}

/// Returns a finding if the reason or the message mentions a failure or work under way. This covers a status whose
/// state is a code, or a word that only its own controller uses.
pub(super) fn message_finding(status: JsonView) -> Option<StatusFinding> {
    for name in ["reason", "message"] {
        let text = status.text(&format!("/{name}"));
        let words = Words::split(text);
        let names_obstacle = words.affirms_any("unable cannot warning") || words.has_pair("not", "found exist");
        if words.affirms_any(FAILED) || names_obstacle || names_work(&words) {
            return Some(StatusFinding::new(FindingSource::MessageField, name.to_owned()).with_message(text));
        }
    }
    None
}

/// Returns a finding for each field that holds the text of an error.
pub(super) fn error_findings(status: JsonView) -> impl Iterator<Item = StatusFinding> {
    status.fields().filter_map(|(name, field)| error_finding(name, field))
}

fn error_finding(name: &str, field: JsonView) -> Option<StatusFinding> {
    let words = Words::split(name);
    // Only these two fields, which are Cluster API's, are defined as final.
    let is_final = matches!(name, "failureReason" | "failureMessage");
    let names_error =
        is_final || words.ends_with_any("error errors problems") || words.has_pair("error err", "message msg reason");
    if !names_error || words.has_any(NOT_CURRENT) {
        return None;
    }
    // The field is a text, a map with a message, or a list of either.
    let first_error = field.value.get(0).map_or(field, JsonView::new);
    let text = first_error.value.as_str().unwrap_or_else(|| first_error.text("/message"));
    if text.trim().is_empty() {
        return None;
    }
    let finding = StatusFinding::new(FindingSource::ErrorField, name.to_owned());
    Some(finding.with_message(text).with_severity(Severity::failed_if(is_final)))
}
