//! Compiles an expression, evaluates it, and says why it gave no answer.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, LazyLock},
};

use cel::{
    Env, ExecutionError, IdedExpr,
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt},
        value::Val,
    },
};
use serde_json::Value;

use super::{
    meter::{Meter, Pattern},
    rewrite::{self, MAX_DEPTH},
    worker::isolated,
};
use crate::readiness::verdict::one_line;

const MAX_BYTES: usize = 2048;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // Fails only on a name that is declared twice, and then a call reports the function as missing.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

#[derive(Debug)]
pub(in crate::readiness) struct Expression {
    shown: String,
    metered: Arc<IdedExpr>,
    patterns: Arc<[Pattern]>,
}

/// Why an expression is neither true nor false. The texts may quote the object.
pub(in crate::readiness) enum Unanswered {
    Missing(String),
    TooCostly,
    Broken(String),
}

impl Expression {
    /// An error starts with `line:column`, where there is one.
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("the expression is longer than {MAX_BYTES} bytes"));
        }
        let text = source.to_owned();
        let parse =
            move || ENV.parser().max_recursion_depth(MAX_DEPTH).error_recovery_limit(1).parse_with_source_info(&text);
        let (mut metered, positions) = isolated(parse)?.map_err(|errors| {
            let first = errors.errors.first();
            let ((line, column), problem) = first.map_or(((1, 1), "not valid CEL"), |e| (e.pos, e.msg.as_str()));
            format!("{}:{}: {}", line.max(1), column.max(1), one_line(problem))
        })?;
        let patterns = rewrite::check_and_meter(&mut metered).map_err(|refusal| {
            let offset = positions.offset_for(refusal.node).map_or(0, |(start, _)| start as usize);
            let before = source.get(..offset).unwrap_or_default();
            let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
            format!("{}:{column}: {}", before.matches('\n').count() + 1, one_line(&refusal.problem))
        })?;
        Ok(Self { shown: one_line(source), metered: metered.into(), patterns: patterns.into() })
    }

    pub fn evaluate(&self, object: &Value) -> Result<bool, Unanswered> {
        let meter = Meter::new();
        let (charged, metered, patterns) = (meter.clone(), self.metered.clone(), self.patterns.clone());
        let object = convert(object);
        let run = move || {
            let mut context = cel::Context::with_env(ENV.clone());
            charged.install(&mut context, &patterns).map_err(|error| Unanswered::Broken(error.to_string()))?;
            context.add_variable_as_val("self", object);
            let result = cel::Value::resolve_val(&metered, &context).map_err(classify)?;
            match result.downcast_ref::<CelBool>() {
                Some(answer) => Ok(*answer.inner()),
                None if result.downcast_ref::<CelNull>().is_some() => Err(Unanswered::Missing("it is null".into())),
                None => {
                    Err(Unanswered::Broken(format!("the result is of type {}, not bool", result.get_type().name())))
                }
            }
        };
        let outcome = isolated(run);
        // `||`, `&&` and the macros absorb errors, the meter's included.
        if meter.is_spent() {
            return Err(Unanswered::TooCostly);
        }
        outcome.map_err(Unanswered::Broken)?
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.shown)
    }
}

fn classify(error: ExecutionError) -> Unanswered {
    match error {
        ExecutionError::NoSuchKey(key) => Unanswered::Missing(format!("{key} is not there yet")),
        ExecutionError::IndexOutOfBounds(_) => Unanswered::Missing("a list is too short".into()),
        // Go controllers write null for a list or a struct that they have not filled.
        ExecutionError::NoSuchOverload(call) if call.argument_types().iter().any(|type_| type_ == "null_type") => {
            Unanswered::Missing("it is null".into())
        }
        ExecutionError::UnexpectedType { got, .. } if got == "null_type" => Unanswered::Missing("it is null".into()),
        // These two print their operands whole, and in Rust's notation.
        ExecutionError::UnsupportedBinaryOperator(_, left, right)
        | ExecutionError::ValuesNotComparable(left, right) => match (&left, &right) {
            (cel::Value::Null, _) | (_, cel::Value::Null) => Unanswered::Missing("it is null".into()),
            _ => Unanswered::Broken(format!("no such operation on {} and {}", left.type_of(), right.type_of())),
        },
        error => Unanswered::Broken(error.to_string()),
    }
}

/// The crate's own bridge makes positive integers `uint`, so that `self.spec.replicas - 1` would be an error.
fn convert(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (None, Some(uint)) => Box::new(CelUInt::from(uint)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (CelMapKey::String(key.clone().into()), convert(value)));
            Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
        }
    }
}
