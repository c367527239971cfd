//! One reason why an object is not ready.

use crate::readiness::{status::Condition, verdict::Verdict};

const CONDITIONS: &str = "its conditions";

pub(in crate::readiness) struct Finding {
    pub(super) is_failure: bool,
    /// The convention that it was read by, in our words.
    pub(super) source: &'static str,
    /// From the object, such as `phase=Pending`.
    pub(super) fact: String,
    /// From the object: its reason and message.
    pub(super) details: [String; 2],
}

impl Finding {
    pub(super) fn new(source: &'static str, fact: String) -> Self {
        Self { is_failure: false, source, fact, details: Default::default() }
    }

    pub(super) fn of(condition: Condition) -> Self {
        let status = condition.entry.get("/status");
        let status = status.map(|status| status.as_str().map_or_else(|| status.to_string(), str::to_owned));
        Self::new(CONDITIONS, format!("{}={}", condition.type_(), status.unwrap_or_default()))
            .because(condition.reason(), condition.message())
    }

    pub(super) fn failing(self, is_failure: bool) -> Self {
        Self { is_failure, ..self }
    }

    pub(super) fn because(self, reason: &str, message: &str) -> Self {
        Self { details: [reason.to_owned(), message.to_owned()], ..self }
    }

    /// The first failure, or else the first that has a message, or else the first.
    pub(super) fn worst(findings: Vec<Self>) -> Option<Self> {
        findings.into_iter().min_by_key(|finding| (!finding.is_failure, finding.details[1].is_empty()))
    }

    pub(super) fn verdict(&self) -> Verdict {
        match self.is_failure {
            true => self.explain(Verdict::failed(format!("failed, by {}", self.source))),
            false if self.source == CONDITIONS && self.fact.starts_with("Ready=") => {
                self.detail(Verdict::progressing("waiting for condition Ready=True"))
            }
            false => self.explain(Verdict::progressing(format!("not ready, by {}", self.source))),
        }
    }

    pub fn explain(&self, verdict: Verdict) -> Verdict {
        self.detail(verdict.quoting(&self.fact))
    }

    fn detail(&self, verdict: Verdict) -> Verdict {
        self.details.iter().fold(verdict, |verdict, detail| verdict.quoting(detail))
    }
}
