//! A test of readiness: a user's own, from `readiness` or `waitFor`, or one from the catalogue.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

use super::{
    cel::{Expression, Unanswered},
    context::Context,
    status::Object,
    verdict::{Verdict, one_line},
    workload::{self, Tolerance},
};
use crate::api::{Check, ConditionCheck, Readiness, ReadinessRule};

#[derive(Debug, Default)]
pub struct Rule {
    skip: bool,
    ready: Option<Expression>,
    failed: Option<Expression>,
    /// Type and status.
    condition: Option<(String, String)>,
    tolerance: Option<Tolerance>,
}

#[derive(Debug, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct RuleError {
    field: &'static str,
    problem: String,
}

impl Rule {
    pub fn compile(rule: &ReadinessRule) -> Result<Self, RuleError> {
        let tolerance = rule.max_unavailable.as_ref().map(tolerance).transpose()?;
        Ok(Self { skip: rule.skip, tolerance, ..Self::from_check(&rule.check)?.unwrap_or_default() })
    }

    /// `None` for a check that asks for nothing.
    pub fn from_check(check: &Check) -> Result<Option<Self>, RuleError> {
        let compile = |field, source: &Option<String>| {
            source.as_deref().map(Expression::compile).transpose().map_err(|problem| RuleError { field, problem })
        };
        let rule = Self {
            ready: compile("ready", &check.ready)?,
            failed: compile("failed", &check.failed)?,
            condition: check.condition.as_ref().map(condition).transpose()?,
            ..Self::default()
        };
        Ok((rule.failed.is_some() || rule.defines_ready()).then_some(rule))
    }

    fn defines_ready(&self) -> bool {
        self.ready.is_some() || self.condition.is_some()
    }

    /// Every part that is given must hold. `None` if none says what ready means, which leaves it to the kind.
    pub(super) fn judge(&self, object: Object, context: &Context) -> Option<Verdict> {
        if self.skip {
            return Some(if object.is_stale() { Verdict::unobserved() } else { Verdict::ready() });
        }
        if object.is_unobserved() {
            return Some(Verdict::unobserved());
        }
        if let Some(verdict) = self.failure(object).or_else(|| self.shortfall(object)) {
            return Some(verdict.at(object.stage()));
        }
        match self.tolerance {
            Some(tolerance) if object.group_kind() == ("apps", "DaemonSet") => {
                Some(workload::daemon_set(object, Some(tolerance), context))
            }
            _ => self.defines_ready().then(Verdict::ready),
        }
    }

    /// The same answer for the catalogue, which words its own messages.
    pub(super) fn state(&self, object: Object) -> Result<Option<Readiness>, Unanswered> {
        let holds = |expression: &Expression| match expression.evaluate(object.0) {
            Err(Unanswered::Missing(_)) => Ok(None),
            other => other.map(Some),
        };
        match self.failed.as_ref().map(holds).transpose()? {
            Some(Some(true)) => return Ok(Some(Readiness::Failed)),
            Some(None) if !self.defines_ready() => return Ok(Some(Readiness::Progressing)),
            _ => {}
        }
        let is_ready = self.ready.as_ref().map(holds).transpose()?.is_none_or(|answer| answer == Some(true))
            && self.condition.as_ref().is_none_or(|(type_, status)| object.require(type_, status).is_ready());
        Ok(self.defines_ready().then_some(if is_ready { Readiness::Ready } else { Readiness::Progressing }))
    }

    fn failure(&self, object: Object) -> Option<Verdict> {
        let failed = self.failed.as_ref()?;
        match failed.evaluate(object.0) {
            Ok(true) => Some(Verdict::failed(format!("failed, since {failed}"))),
            Ok(false) => None,
            // A field that reports errors is often absent for as long as there is none.
            Err(Unanswered::Missing(_)) if self.defines_ready() => None,
            Err(why) => Some(unanswered(failed, why)),
        }
    }

    fn shortfall(&self, object: Object) -> Option<Verdict> {
        let by_expression = self.ready.as_ref().and_then(|ready| match ready.evaluate(object.0) {
            Ok(true) => None,
            Ok(false) => Some(Verdict::progressing(format!("waiting until {ready}"))),
            Err(why) => Some(unanswered(ready, why)),
        });
        let by_condition = || self.condition.as_ref().map(|(type_, status)| object.require(type_, status));
        by_expression.or_else(by_condition).filter(|verdict| !verdict.is_ready())
    }
}

fn unanswered(expression: &Expression, why: Unanswered) -> Verdict {
    match why {
        Unanswered::Missing(what) => {
            Verdict::progressing(format!("waiting for a field of {expression}")).quoting(&what)
        }
        Unanswered::TooCostly => Verdict::failed(format!("{expression} exceeds the cost limit on this object")),
        Unanswered::Broken(error) => Verdict::failed(format!("cannot evaluate {expression}")).quoting(&error),
    }
}

fn condition(check: &ConditionCheck) -> Result<(String, String), RuleError> {
    if check.type_.trim().is_empty() {
        return Err(RuleError { field: "condition.type", problem: "must not be empty".into() });
    }
    let status = match &check.status {
        None | Some(Value::Null | Value::Bool(true)) => "True".into(),
        Some(Value::Bool(false)) => "False".into(),
        Some(Value::String(status)) => one_line(status),
        Some(_) => {
            return Err(RuleError { field: "condition.status", problem: "must be a string or a boolean".into() });
        }
    };
    Ok((one_line(&check.type_), status))
}

fn tolerance(value: &IntOrString) -> Result<Tolerance, RuleError> {
    let parsed = match value {
        IntOrString::Int(count) => u64::try_from(*count).ok().map(Tolerance::Nodes),
        IntOrString::String(text) => match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Tolerance::Percent),
            None => text.parse().ok().map(Tolerance::Nodes),
        },
    };
    let problem = "must be a count of nodes, such as 2, or a percentage up to 100%, such as 10%";
    parsed.ok_or_else(|| RuleError { field: "maxUnavailable", problem: problem.into() })
}
