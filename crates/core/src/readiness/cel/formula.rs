//! An expression over named variables that gives any JSON value, as in a set's template.

use std::{fmt, sync::Arc};

use cel::ExecutionError;
use serde_json::Value;

use super::{
    expression::{CompileError, ENV, MAX_SOURCE_BYTES, Program},
    meter::{BYTES_PER_COST_UNIT, CostMeter},
    rewrite::Scope,
    text,
    value::{to_cel_value, to_json},
    worker::{WORKERS, WorkerError},
};
use crate::{
    model::{Error, Severity, Stall},
    readiness::verdict::to_single_line,
};

/// What it costs to hand an evaluation to a worker and to set it up, in the meter's units.
const EVALUATION_COST: usize = 200;

/// It displays as its source, on one line and in backticks.
pub struct Formula {
    source: String,
    program: Program,
}

#[derive(Clone)]
pub struct Variable {
    name: Arc<str>,
    value: Arc<Value>,
    /// Each evaluation that reads the variable copies it.
    cost: usize,
}

/// The cost that many evaluations may reach together. Each also has the limit of a single one.
pub struct Budget {
    remaining: usize,
}

impl Variable {
    pub fn new(name: &str, value: Value) -> Self {
        Self { name: name.into(), cost: copying_cost(&value), value: value.into() }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }
}

fn copying_cost(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_COST_UNIT,
        Value::Array(items) => items.iter().map(copying_cost).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| 1 + key.len() / BYTES_PER_COST_UNIT + copying_cost(value)).sum()
        }
        _ => 0,
    }
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { remaining: limit }
    }

    fn spend(&mut self, cost: usize) -> Result<(), Error> {
        let exceeded = || invalid("all expressions together pass the limit on their cost; split the set");
        self.remaining = self.remaining.checked_sub(cost).ok_or_else(exceeded)?;
        Ok(())
    }
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::new(Stall::InvalidSpec, problem)
}

fn worker_error(error: WorkerError) -> Error {
    match error {
        WorkerError::NoThread(_) => Error::new(Severity::Transient, error.to_string()),
        WorkerError::LibraryFailed => invalid(error.to_string()),
    }
}

impl Formula {
    pub fn compile(source: &str, names: &[String]) -> Result<Self, Error> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(invalid(format!("the expression is longer than {MAX_SOURCE_BYTES} bytes")));
        }
        match Program::compile(&WORKERS, source, Scope::Variables(names)) {
            Ok(program) => Ok(Self { source: source.to_owned(), program }),
            Err(CompileError::Invalid(problem)) => Err(invalid(format!("`{}`: {problem}", to_single_line(source)))),
            Err(CompileError::Worker(error)) => Err(worker_error(error)),
        }
    }

    /// An optional with no value gives null.
    pub fn evaluate(&self, variables: &[&Variable], budget: &mut Budget) -> Result<Value, Error> {
        let is_read = |variable: &&&Variable| self.program.reads.iter().any(|name| **name == *variable.name);
        let variables: Vec<Variable> = variables.iter().filter(is_read).map(|variable| (*variable).clone()).collect();
        budget.spend(EVALUATION_COST + variables.iter().map(|variable| variable.cost).sum::<usize>())?;
        let meter = CostMeter::new();
        let outcome = WORKERS.run({
            let (meter, tree, patterns) =
                (meter.clone(), self.program.metered_tree.clone(), self.program.patterns.clone());
            move || {
                let mut context = cel::Context::with_env(ENV.clone());
                let added = meter.add_functions(&mut context, &patterns).and(text::add_functions(&mut context, &meter));
                added.map_err(|error| error.to_string())?;
                for Variable { name, value, .. } in &variables {
                    context.add_variable_as_val(&**name, to_cel_value(value));
                }
                let result = cel::Value::resolve_val(&tree, &context).map_err(describe)?;
                to_json(result.as_ref())
            }
        });
        if meter.is_exhausted() {
            return Err(invalid("it passes the limit on the cost of one expression").context(self));
        }
        budget.spend(meter.spent())?;
        outcome.map_err(worker_error)?.map_err(|problem| invalid(to_single_line(&problem)).context(self))
    }

    pub fn holds(&self, variables: &[&Variable], budget: &mut Budget) -> Result<bool, Error> {
        self.evaluate(variables, budget)?.as_bool().ok_or_else(|| invalid("it must be true or false").context(self))
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", to_single_line(&self.source))
    }
}

fn describe(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("there is no key {key}; `.?key.orValue(…)` gives a default"),
        // The library would print the whole operands.
        ExecutionError::UnsupportedBinaryOperator(_, left, right)
        | ExecutionError::ValuesNotComparable(left, right) => {
            format!("no such operation on {} and {}", left.type_of(), right.type_of())
        }
        error => error.to_string(),
    }
}
