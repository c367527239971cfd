//! Reads the fields that give a state in a word, as a flag or as an error's text.

use serde_json::Value;

use super::{
    finding::Finding,
    vocabulary::{FAILED, Tone, tone},
    words::{List, Words},
};
use crate::readiness::status::Object;

const STATE: List = "phase state status health result";
/// A field with one of these in its name is a wish, or the past.
const NOT_NOW: List = "desired target expected requested next last previous prev";

/// A field that gives a state in a word.
pub(super) struct State<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub tone: Tone,
    /// Speaks of the whole object, as `phase` does and `backupStatus` does not.
    pub is_main: bool,
    /// Where its reason and message are.
    holder: Object<'a>,
}

/// Those in a status, and those one level down in a field such as `health: {status: Degraded}`.
pub(super) fn states(status: Object<'_>, runs_to_completion: bool) -> Vec<State<'_>> {
    let mut states = Vec::new();
    for (name, field) in status.fields() {
        let words = Words::of(name);
        if !(words.ends_with(STATE) || words.is("compliant sync")) || words.has(NOT_NOW) {
            continue;
        }
        let is_main = words.all().len() == 1 || words.starts_with("current overall printable cluster application app");
        let inner = field.fields().filter(|(name, _)| Words::of(name).is(STATE)).map(|(_, value)| (field, value));
        for (holder, value) in inner.chain([(status, field)]) {
            let Some(value) = value.0.as_str() else { continue };
            let said = Words::of(value);
            let tone = if runs_to_completion && said.is("running started") { Tone::Unready } else { tone(&said) };
            states.push(State { name, value, tone, is_main, holder });
        }
    }
    states
}

impl State<'_> {
    pub fn looks_well(&self) -> bool {
        self.is_main && self.tone == Tone::Good
    }

    /// `is_vouched` is whether a summary condition is true.
    pub fn finding(&self, is_vouched: bool) -> Option<Finding> {
        ((self.is_main || !is_vouched) && matches!(self.tone, Tone::Failed | Tone::Unready)).then(|| {
            let finding = Finding::new("its state", format!("{}={}", self.name, self.value));
            explained(finding, self.holder).failing(self.is_main && self.tone == Tone::Failed)
        })
    }
}

fn explained(finding: Finding, holder: Object) -> Finding {
    let texts = ["/message", "/errorMessage", "/error", "/description"].into_iter().map(|field| holder.text(field));
    finding.because(holder.text("/reason"), { texts }.find(|text| !text.is_empty()).unwrap_or_default())
}

/// Flags such as `ready: false`.
pub(super) fn flags(status: Object) -> impl Iterator<Item = Finding> {
    let is_good = |name: &str| {
        let words = Words::of(name);
        words.is("available synced valid applied reconciled deployed success pass")
            || (words.ends_with("ready healthy") && !words.has("not"))
            || name == "readyToUse"
    };
    let is_unwell = move |(name, value): &(&str, Object)| match value.0 {
        Value::Bool(true) => matches!(*name, "failed" | "error" | "degraded"),
        Value::Bool(false) => is_good(name),
        Value::String(text) => text.eq_ignore_ascii_case("false") && is_good(name),
        _ => false,
    };
    let fact = |name, value: Object| format!("{name}={}", value.0.to_string().trim_matches('"'));
    status
        .fields()
        .filter(is_unwell)
        .map(move |(name, value)| explained(Finding::new("its state", fact(name, value)), status))
}

/// A message that tells of a failure, for a status whose state is a code or a word of its own.
pub(super) fn complaint(status: Object) -> Option<Finding> {
    let name =
        ["reason", "message"].into_iter().find(|name| Words::of(status.text(&format!("/{name}"))).says(FAILED))?;
    Some(Finding::new("its message", name.to_owned()).because("", status.text(&format!("/{name}"))))
}

/// Fields that hold an error's text. Only Cluster API's `failureReason` and `failureMessage` are defined as final.
pub(super) fn errors(status: Object) -> impl Iterator<Item = Finding> {
    status.fields().filter_map(|(name, value)| {
        let words = Words::of(name);
        let is_final = matches!(name, "failureReason" | "failureMessage");
        let is_error = words.ends_with("error errors") || words.follows("error err", "message msg reason");
        let first = Object(value.0.get(0).unwrap_or(value.0));
        let text = first.0.as_str().unwrap_or_else(|| first.text("/message"));
        ((is_final || is_error) && !words.has(NOT_NOW) && !text.trim().is_empty())
            .then(|| Finding::new("the error that it reports", name.to_owned()).because("", text).failing(is_final))
    })
}
