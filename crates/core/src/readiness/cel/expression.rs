//! Compiles and evaluates a CEL expression, and classifies the errors of an evaluation.

use std::{
    fmt,
    sync::{Arc, LazyLock, OnceLock},
};

use cel::{
    Env, ExecutionError, IdedExpr, ParseErrors,
    common::{
        types::{CelBool, CelNull},
        value::Val,
    },
};
use serde_json::Value;

use super::{
    meter::{CostMeter, Pattern},
    rewrite::{self, MAX_DEPTH, Scope},
    value::to_cel_value,
    worker::{WORKERS, WorkerError, WorkerPool},
};
use crate::readiness::verdict::to_single_line;

pub(super) const MAX_SOURCE_BYTES: usize = 2048;

pub(super) static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // This fails only if a name is declared twice. A call of that function then reports it as missing.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

/// A compiled expression. It displays as its source, on one line and in backticks.
#[derive(Debug)]
pub(in crate::readiness) struct Expression {
    source: String,
    /// This is empty only if no thread could be started to compile the source. The first evaluation then does that.
    program: OnceLock<Program>,
}

#[derive(Debug)]
pub(super) struct Program {
    pub metered_tree: Arc<IdedExpr>,
    pub patterns: Arc<[Pattern]>,
    /// The variables of a formula that it reads.
    pub reads: Vec<String>,
}

/// Why an expression is neither true nor false. The texts may quote the object.
#[derive(Debug)]
pub(in crate::readiness) enum EvaluationError {
    /// A field or a list item is absent or null. The controller may still write it.
    MissingValue(String),
    CostLimit,
    /// No thread could be started for the evaluation. This says nothing about the object.
    NoThread(String),
    Other(String),
}

impl EvaluationError {
    fn null_value() -> Self {
        Self::MissingValue("it is null".into())
    }
}

impl From<WorkerError> for EvaluationError {
    fn from(error: WorkerError) -> Self {
        match error {
            WorkerError::NoThread(_) => Self::NoThread(error.to_string()),
            WorkerError::LibraryFailed => Self::Other(error.to_string()),
        }
    }
}

pub(super) enum CompileError {
    Invalid(String),
    Worker(WorkerError),
}

impl Program {
    pub fn compile(workers: &WorkerPool, source: &str, scope: Scope) -> Result<Self, CompileError> {
        let owned_source = source.to_owned();
        let parse = move || {
            ENV.parser().max_recursion_depth(MAX_DEPTH).error_recovery_limit(1).parse_with_source_info(&owned_source)
        };
        let parsed = workers.run(parse).map_err(CompileError::Worker)?;
        let (mut tree, positions) = parsed.map_err(|errors| CompileError::Invalid(describe_syntax_error(&errors)))?;
        let (patterns, reads) = rewrite::validate_and_meter(&mut tree, scope).map_err(|error| {
            let offset = positions.offset_for(error.node_id).map_or(0, |(start, _end)| start as usize);
            CompileError::Invalid(format!("{}: {}", line_and_column(source, offset), to_single_line(&error.problem)))
        })?;
        Ok(Self { metered_tree: tree.into(), patterns: patterns.into(), reads })
    }
}

impl Expression {
    /// An error starts with `line:column` if it is about one place in the source.
    pub fn compile(source: &str) -> Result<Self, String> {
        Self::compile_on(&WORKERS, source)
    }

    /// Evaluates the expression with `object` as `self`.
    pub fn evaluate(&self, object: &Value) -> Result<bool, EvaluationError> {
        self.evaluate_on(&WORKERS, object)
    }

    fn compile_on(workers: &WorkerPool, source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("the expression is longer than {MAX_SOURCE_BYTES} bytes"));
        }
        let program = match Program::compile(workers, source, Scope::Object) {
            Ok(program) => OnceLock::from(program),
            // Callers keep the result, so an error here would outlast the shortage of threads.
            Err(CompileError::Worker(WorkerError::NoThread(_))) => OnceLock::new(),
            Err(CompileError::Worker(error)) => return Err(error.to_string()),
            Err(CompileError::Invalid(problem)) => return Err(problem),
        };
        Ok(Self { source: source.to_owned(), program })
    }

    fn program(&self, workers: &WorkerPool) -> Result<&Program, EvaluationError> {
        if let Some(program) = self.program.get() {
            return Ok(program);
        }
        match Program::compile(workers, &self.source, Scope::Object) {
            Ok(program) => Ok(self.program.get_or_init(|| program)),
            Err(CompileError::Worker(error)) => Err(error.into()),
            Err(CompileError::Invalid(problem)) => Err(EvaluationError::Other(problem)),
        }
    }

    fn evaluate_on(&self, workers: &WorkerPool, object: &Value) -> Result<bool, EvaluationError> {
        let program = self.program(workers)?;
        let meter = CostMeter::new();
        let outcome = workers.run({
            let meter = meter.clone();
            let tree = program.metered_tree.clone();
            let patterns = program.patterns.clone();
            let object = to_cel_value(object);
            move || interpret(&tree, &patterns, &meter, object)
        });
        // The meter is asked directly, because `||`, `&&` and the macros absorb errors, including the meter's.
        if meter.is_exhausted() {
            return Err(EvaluationError::CostLimit);
        }
        outcome?
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", to_single_line(&self.source))
    }
}

fn describe_syntax_error(errors: &ParseErrors) -> String {
    let Some(first) = errors.errors.first() else { return "1:1: not valid CEL".to_owned() };
    let (line, column) = first.pos;
    format!("{}:{}: {}", line.max(1), column.max(1), to_single_line(&first.msg))
}

/// Formats a byte offset as `line:column`, both counted from 1.
fn line_and_column(source: &str, offset: usize) -> String {
    let before = source.get(..offset).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
    format!("{line}:{column}")
}

fn interpret(
    tree: &IdedExpr,
    patterns: &Arc<[Pattern]>,
    meter: &CostMeter,
    object: Box<dyn Val>,
) -> Result<bool, EvaluationError> {
    let mut context = cel::Context::with_env(ENV.clone());
    meter.add_functions(&mut context, patterns).map_err(|error| EvaluationError::Other(error.to_string()))?;
    context.add_variable_as_val("self", object);
    let result = cel::Value::resolve_val(tree, &context).map_err(classify_error)?;
    if let Some(answer) = result.downcast_ref::<CelBool>() {
        Ok(*answer.inner())
    } else if result.downcast_ref::<CelNull>().is_some() {
        Err(EvaluationError::null_value())
    } else {
        Err(EvaluationError::Other(format!("the result is of type {}, not bool", result.get_type().name())))
    }
}

fn classify_error(error: ExecutionError) -> EvaluationError {
    match error {
        ExecutionError::NoSuchKey(key) => EvaluationError::MissingValue(format!("{key} is not there yet")),
        ExecutionError::IndexOutOfBounds(_) => EvaluationError::MissingValue("a list is too short".into()),
        // Go controllers write null for a list or a struct that they have not filled.
        ExecutionError::NoSuchOverload(call) if call.argument_types().iter().any(|type_| type_ == "null_type") => {
            EvaluationError::null_value()
        }
        ExecutionError::UnexpectedType { got, .. } if got == "null_type" => EvaluationError::null_value(),
        // These two errors get our own message, because theirs prints the whole operands in Rust's notation.
        ExecutionError::UnsupportedBinaryOperator(_, left, right)
        | ExecutionError::ValuesNotComparable(left, right) => match (&left, &right) {
            (cel::Value::Null, _) | (_, cel::Value::Null) => EvaluationError::null_value(),
            _ => EvaluationError::Other(format!("no such operation on {} and {}", left.type_of(), right.type_of())),
        },
        error => EvaluationError::Other(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::Readiness, readiness::rule::verdict_for_error};

    #[test]
    fn a_shortage_of_threads_fails_neither_the_rule_nor_the_object() {
        // No system can map a stack of this size.
        let no_threads = WorkerPool::with_stack(usize::MAX / 4);
        let object = json!({"ready": true});
        for workers in [&no_threads, &WORKERS] {
            let expression = Expression::compile_on(workers, "self.ready").unwrap();
            let error = expression.evaluate_on(&no_threads, &object).unwrap_err();
            assert!(matches!(error, EvaluationError::NoThread(_)), "{error:?}");
            assert_eq!(verdict_for_error(&expression, error).readiness, Readiness::Progressing);
            assert!(expression.evaluate(&object).unwrap());
        }
        let invalid = Expression::compile_on(&no_threads, "self.").unwrap();
        assert!(matches!(invalid.evaluate(&object), Err(EvaluationError::Other(_))));
    }
}
