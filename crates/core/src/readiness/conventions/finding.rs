//! One reason why a custom resource is not ready.

use serde_json::Value;

use crate::readiness::{condition::Condition, verdict::Verdict};

/// One sign in a status that the object is not ready. All its texts come from the object.
pub(in crate::readiness) struct StatusFinding {
    severity: Severity,
    source: FindingSource,
    /// The field or condition with its value, such as `phase=Pending`.
    fact: String,
    reason: String,
    message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Severity {
    Progressing,
    Failed,
}

impl Severity {
    pub fn failed_if(is_failure: bool) -> Self {
        if is_failure { Self::Failed } else { Self::Progressing }
    }
}

/// The part of the status in which a finding was made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FindingSource {
    ReadyCondition,
    OtherCondition,
    StateField,
    MessageField,
    ErrorField,
    Counters,
    /// The status of one parent, node or other part of the object.
    PartStatus,
}

impl FindingSource {
    fn description(self) -> &'static str {
        match self {
            Self::ReadyCondition | Self::OtherCondition => "its conditions",
            Self::StateField => "its state",
            Self::MessageField => "its message",
            Self::ErrorField => "the error that it reports",
            Self::Counters => "its counters",
            Self::PartStatus => "one of its reports",
        }
    }
}

impl StatusFinding {
    /// Returns a finding that is Progressing, and has no reason or message.
    pub(super) fn new(source: FindingSource, fact: String) -> Self {
        Self { severity: Severity::Progressing, source, fact, reason: String::new(), message: String::new() }
    }

    pub(super) fn from_condition(condition: Condition) -> Self {
        let type_ = condition.type_();
        let source = if type_ == "Ready" { FindingSource::ReadyCondition } else { FindingSource::OtherCondition };
        let fact = match condition.json.get("/status") {
            Some(Value::String(status)) => format!("{type_}={status}"),
            Some(status) => format!("{type_}={status}"),
            None => format!("{type_}="),
        };
        Self::new(source, fact).with_reason(condition.reason()).with_message(condition.message())
    }

    pub(super) fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(super) fn with_reason(self, reason: &str) -> Self {
        Self { reason: reason.to_owned(), ..self }
    }

    pub(super) fn with_message(self, message: &str) -> Self {
        Self { message: message.to_owned(), ..self }
    }

    /// Marks the finding as being about one part. A part that has failed does not yet make the whole object Failed.
    pub(super) fn about_part(self) -> Self {
        Self { severity: Severity::Progressing, source: FindingSource::PartStatus, ..self }
    }

    /// Picks the finding to report. Failed beats Progressing, then one with a message beats one without, and then the
    /// earliest wins.
    pub(super) fn worst(findings: Vec<Self>) -> Option<Self> {
        findings.into_iter().min_by_key(|finding| (finding.severity != Severity::Failed, finding.message.is_empty()))
    }

    pub(super) fn to_verdict(&self) -> Verdict {
        let source = self.source.description();
        match self.severity {
            Severity::Failed => self.quote_in(Verdict::failed(format!("failed, by {source}"))),
            Severity::Progressing if self.source == FindingSource::ReadyCondition => {
                self.quote_details_in(Verdict::progressing("waiting for condition Ready=True"))
            }
            Severity::Progressing => self.quote_in(Verdict::progressing(format!("not ready, by {source}"))),
        }
    }

    /// Appends the fact, the reason and the message to the verdict.
    pub fn quote_in(&self, verdict: Verdict) -> Verdict {
        self.quote_details_in(verdict.with_quote(&self.fact))
    }

    fn quote_details_in(&self, verdict: Verdict) -> Verdict {
        verdict.with_quote(&self.reason).with_quote(&self.message)
    }
}
