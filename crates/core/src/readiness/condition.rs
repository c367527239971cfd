//! One status condition, and the verdicts that follow from it.

use serde_json::Value;

use super::{json_view::JsonView, verdict::Verdict};

#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    pub json: JsonView<'a>,
    /// Whether the condition's own `observedGeneration` is behind the object's generation.
    pub is_stale: bool,
}

impl<'a> Condition<'a> {
    pub fn type_(self) -> &'a str {
        self.json.text("/type")
    }

    pub fn reason(self) -> &'a str {
        self.json.text("/reason")
    }

    pub fn message(self) -> &'a str {
        self.json.text("/message")
    }

    /// Compares loosely, because controllers write `"True"`, `"true"` and `true` alike.
    pub fn has_status(self, status: &str) -> bool {
        match self.json.get("/status") {
            Some(Value::String(text)) => text.eq_ignore_ascii_case(status),
            Some(Value::Bool(flag)) => flag.to_string().eq_ignore_ascii_case(status),
            _ => false,
        }
    }

    pub fn is_true(self) -> bool {
        self.has_status("True")
    }

    /// This is not the opposite of [`Self::is_true`], since a status can also be `Unknown`.
    pub fn is_false(self) -> bool {
        self.has_status("False")
    }

    /// Returns whether the condition names a generation, and that is the current one.
    pub fn has_current_generation(self) -> bool {
        self.json.has("/observedGeneration") && !self.is_stale
    }

    /// Returns Failed, unless the condition is stale: the current generation may be the fix for that failure.
    pub fn failed_unless_stale(self, message: &str) -> Verdict {
        if self.is_stale { Verdict::generation_not_observed() } else { self.quote_in(Verdict::failed(message)) }
    }

    /// Appends the condition's reason and message to the verdict.
    pub fn quote_in(self, verdict: Verdict) -> Verdict {
        verdict.with_quote(self.reason()).with_quote(self.message())
    }
}

/// Returns Ready if the condition exists, is not stale and has this status. Otherwise it returns Progressing.
pub(super) fn require_status(condition: Option<Condition>, type_: &str, status: &str) -> Verdict {
    let waiting = || Verdict::progressing(format!("waiting for condition {type_}={status}"));
    match condition {
        None => waiting(),
        Some(condition) if condition.is_stale => Verdict::generation_not_observed(),
        Some(condition) if condition.has_status(status) => Verdict::ready(),
        Some(condition) => condition.quote_in(waiting()),
    }
}
