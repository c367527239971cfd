//! A compiled readiness rule. It comes from the user's `readiness` or `waitFor`, or from the catalogue.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

use super::{
    cel::{EvaluationError, Expression},
    inputs::VerdictInputs,
    object::LiveObject,
    verdict::{Verdict, to_single_line},
    workload::{self, MaxUnavailable},
    workload_id::WorkloadKind,
};
use crate::api::{Check, ConditionCheck, Readiness, ReadinessRule};

/// A readiness rule that has been validated, with its CEL compiled. Every part that is set must hold.
#[derive(Debug, Default)]
pub struct CompiledRule {
    skip: bool,
    ready: Option<Expression>,
    failed: Option<Expression>,
    condition: Option<RequiredCondition>,
    max_unavailable: Option<MaxUnavailable>,
}

#[derive(Debug)]
struct RequiredCondition {
    type_: String,
    status: String,
}

/// Names the field of a rule that is invalid, and says why.
#[derive(Debug, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct RuleError {
    field: &'static str,
    problem: String,
}

impl CompiledRule {
    /// Compiles an item of `spec.readiness`.
    pub fn compile(rule: &ReadinessRule) -> Result<Self, RuleError> {
        let max_unavailable = rule.max_unavailable.as_ref().map(parse_max_unavailable).transpose()?;
        Ok(Self { skip: rule.skip, max_unavailable, ..Self::compile_check(&rule.check)? })
    }

    /// Compiles `ready`, `failed` and `condition`. Returns `None` if the check sets none of them.
    pub fn from_check(check: &Check) -> Result<Option<Self>, RuleError> {
        let rule = Self::compile_check(check)?;
        let is_empty = rule.failed.is_none() && !rule.defines_ready();
        Ok(if is_empty { None } else { Some(rule) })
    }

    pub(super) fn compile_check(check: &Check) -> Result<Self, RuleError> {
        Ok(Self {
            ready: compile_expression("ready", check.ready.as_deref())?,
            failed: compile_expression("failed", check.failed.as_deref())?,
            condition: check.condition.as_ref().map(RequiredCondition::parse).transpose()?,
            ..Self::default()
        })
    }

    pub(super) fn skips(&self) -> bool {
        self.skip
    }

    fn defines_ready(&self) -> bool {
        self.ready.is_some() || self.condition.is_some()
    }

    /// Evaluates a user's rule. Returns `None` if nothing has failed and the rule does not define ready, in which case
    /// the object's kind decides.
    pub(super) fn verdict(&self, object: LiveObject, inputs: &VerdictInputs) -> Option<Verdict> {
        if self.skip {
            return Some(if object.has_stale_status() { Verdict::generation_not_observed() } else { Verdict::ready() });
        }
        if object.is_generation_unobserved() {
            return Some(Verdict::generation_not_observed());
        }
        if let Some(verdict) = self.check_failed(object).or_else(|| self.check_not_ready(object)) {
            return Some(verdict.with_progress(object.progress_markers()));
        }
        if self.max_unavailable.is_some() && WorkloadKind::from_object(object) == Some(WorkloadKind::DaemonSet) {
            return Some(workload::daemon_set_verdict(object, self.max_unavailable, inputs));
        }
        if self.defines_ready() { Some(Verdict::ready()) } else { None }
    }

    /// Evaluates a rule of the catalogue, which writes its own messages and handles errors itself. `None` means the
    /// same as in [`Self::verdict`].
    pub(super) fn readiness(&self, object: LiveObject) -> Result<Option<Readiness>, EvaluationError> {
        if let Some(failed) = &self.failed {
            match failed.evaluate(object.value) {
                Ok(true) => return Ok(Some(Readiness::Failed)),
                Ok(false) => {}
                Err(EvaluationError::MissingValue(_)) if self.defines_ready() => {}
                Err(EvaluationError::MissingValue(_)) => return Ok(Some(Readiness::Progressing)),
                Err(error) => return Err(error),
            }
        }
        if let Some(ready) = &self.ready {
            match ready.evaluate(object.value) {
                Ok(true) => {}
                Ok(false) | Err(EvaluationError::MissingValue(_)) => return Ok(Some(Readiness::Progressing)),
                Err(error) => return Err(error),
            }
        }
        if self.check_condition_unmet(object).is_some() {
            return Ok(Some(Readiness::Progressing));
        }
        Ok(if self.defines_ready() { Some(Readiness::Ready) } else { None })
    }

    /// Returns a verdict if `failed` is true or can't be evaluated.
    fn check_failed(&self, object: LiveObject) -> Option<Verdict> {
        let failed = self.failed.as_ref()?;
        match failed.evaluate(object.value) {
            Ok(true) => Some(Verdict::failed(format!("failed, since {failed}"))),
            Ok(false) => None,
            // A field that reports errors is often absent for as long as there is no error.
            Err(EvaluationError::MissingValue(_)) if self.defines_ready() => None,
            Err(error) => Some(verdict_for_error(failed, error)),
        }
    }

    /// Returns a verdict if `ready` or `condition` does not hold.
    fn check_not_ready(&self, object: LiveObject) -> Option<Verdict> {
        if let Some(ready) = &self.ready {
            match ready.evaluate(object.value) {
                Ok(true) => {}
                Ok(false) => return Some(Verdict::progressing(format!("waiting until {ready}"))),
                Err(error) => return Some(verdict_for_error(ready, error)),
            }
        }
        self.check_condition_unmet(object)
    }

    fn check_condition_unmet(&self, object: LiveObject) -> Option<Verdict> {
        let required = self.condition.as_ref()?;
        let verdict = object.require_condition(&required.type_, &required.status);
        if verdict.is_ready() { None } else { Some(verdict) }
    }
}

pub(super) fn verdict_for_error(expression: &Expression, error: EvaluationError) -> Verdict {
    match error {
        EvaluationError::MissingValue(detail) => {
            Verdict::progressing(format!("waiting for a field of {expression}")).with_quote(&detail)
        }
        EvaluationError::NoThread(detail) => {
            Verdict::progressing(format!("waiting to evaluate {expression}")).with_quote(&detail)
        }
        EvaluationError::CostLimit => Verdict::failed(format!("{expression} exceeds the cost limit on this object")),
        EvaluationError::Other(detail) => Verdict::failed(format!("cannot evaluate {expression}")).with_quote(&detail),
    }
}

fn compile_expression(field: &'static str, source: Option<&str>) -> Result<Option<Expression>, RuleError> {
    source.map(Expression::compile).transpose().map_err(|problem| RuleError { field, problem })
}

impl RequiredCondition {
    fn parse(check: &ConditionCheck) -> Result<Self, RuleError> {
        if check.type_.trim().is_empty() {
            return Err(RuleError { field: "condition.type", problem: "must not be empty".into() });
        }
        let status = match &check.status {
            None | Some(Value::Null | Value::Bool(true)) => "True".into(),
            Some(Value::Bool(false)) => "False".into(),
            Some(Value::String(status)) => to_single_line(status),
            Some(_) => {
                return Err(RuleError { field: "condition.status", problem: "must be a string or a boolean".into() });
            }
        };
        Ok(Self { type_: to_single_line(&check.type_), status })
    }
}

fn parse_max_unavailable(value: &IntOrString) -> Result<MaxUnavailable, RuleError> {
    let parsed = match value {
        IntOrString::Int(count) => u64::try_from(*count).ok().map(MaxUnavailable::Nodes),
        IntOrString::String(text) => match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(MaxUnavailable::Percent),
            None => text.parse().ok().map(MaxUnavailable::Nodes),
        },
    };
    let problem = "must be a count of nodes, such as 2, or a percentage up to 100%, such as 10%";
    parsed.ok_or_else(|| RuleError { field: "maxUnavailable", problem: problem.into() })
}
