//! The run-time half of the cost limit: functions that charge for the values that an expression handles.
//!
//! Every operation that an expression may use is linear in its operands, and these are charged for before it runs.
//! So the cost limit bounds both time and memory.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use cel::{
    Context, DeclarationError, ExecutionError, FunctionContext,
    common::{
        types::{CelBool, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};
use regex_lite::{Regex, RegexBuilder};

// The rewritten expression calls these functions. Their names start with `@`, so that a user can't write them.
/// Charges for the whole value.
pub(super) const CHARGE_VALUE: &str = "@charge";
/// Charges for a value that is only looked into. A list or a map that is not copied costs one step.
pub(super) const CHARGE_LOOKUP: &str = "@peek";
/// Charges for a string that may be split into one value for each of its bytes.
pub(super) const CHARGE_PER_BYTE: &str = "@shred";
/// Replaces `matches`. It takes a string and the index of a [`Pattern`].
pub(super) const METERED_MATCH: &str = "@match";

/// The cost that one evaluation may reach. Copying one small value costs one unit.
const COST_LIMIT: usize = 200_000;
/// One step of the interpreter takes about as long as copying this many values.
const STEP_COST: usize = 4;
pub(super) const BYTES_PER_COST_UNIT: usize = 16;
/// This is deeper than any object that the JSON parser admits. The limit is needed because copying and dropping a
/// value recurse.
const MAX_VALUE_DEPTH: usize = 160;

type CallResult<'c, 'v> = Result<CowVal<'c, 'v>, ExecutionError>;
pub(super) type CelFunction = Box<dyn for<'c, 'v> Fn(&mut FunctionContext<'c, 'v>) -> CallResult<'c, 'v> + Send + Sync>;

/// A regular expression that was compiled together with the CEL expression.
#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    cost_per_byte: usize,
}

impl Pattern {
    /// The time of a match is the text's length times the compiled size of the pattern. The library does not reveal
    /// that size, so it is estimated by the smallest size limit under which the pattern compiles.
    pub fn compile(source: &str) -> Result<Self, String> {
        let compile_within = |size_limit: usize| {
            let regex = RegexBuilder::new(source).size_limit(size_limit).nest_limit(16).build();
            regex.map(|regex| Self { regex, cost_per_byte: size_limit / 512 })
        };
        compile_within(1 << 10)
            .or_else(|_| compile_within(1 << 12))
            .or_else(|_| compile_within(1 << 15))
            .map_err(|error| format!("invalid pattern: {error}"))
    }
}

/// Counts down the cost that one evaluation has left. Its clones share the count.
#[derive(Clone)]
pub(super) struct CostMeter {
    remaining: Arc<AtomicUsize>,
}

impl CostMeter {
    pub fn new() -> Self {
        Self { remaining: Arc::new(AtomicUsize::new(COST_LIMIT)) }
    }

    pub fn is_exhausted(&self) -> bool {
        self.remaining.load(Relaxed) == 0
    }

    pub fn spent(&self) -> usize {
        COST_LIMIT - self.remaining.load(Relaxed)
    }

    /// Defines the functions that a rewritten expression calls, so that they charge this meter.
    pub fn add_functions(&self, context: &mut Context, patterns: &Arc<[Pattern]>) -> Result<(), DeclarationError> {
        context.add_function(CHARGE_VALUE, self.identity_function(Self::charge_value))?;
        context.add_function(CHARGE_PER_BYTE, self.identity_function(Self::charge_per_byte))?;
        context.add_function(CHARGE_LOOKUP, self.identity_function(Self::charge_lookup))?;
        context.add_function(METERED_MATCH, self.match_function(patterns.clone()))
    }

    /// Builds a CEL function that charges for its argument and then returns it.
    fn identity_function(&self, charge: fn(&Self, &CowVal) -> Result<(), ExecutionError>) -> CelFunction {
        let meter = self.clone();
        Box::new(move |call| {
            let value = call.args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
            meter.spend(STEP_COST)?;
            charge(&meter, &value)?;
            Ok(value)
        })
    }

    fn match_function(&self, patterns: Arc<[Pattern]>) -> CelFunction {
        let meter = self.clone();
        Box::new(move |call| {
            let [subject, index] = call.args.as_slice() else { return Err(ExecutionError::MissingArgumentOrTarget) };
            let index = index.downcast_ref::<CelInt>().and_then(|index| usize::try_from(*index.inner()).ok());
            let pattern = index.and_then(|index| patterns.get(index)).ok_or(ExecutionError::MissingArgumentOrTarget)?;
            let Some(text) = subject.downcast_ref::<CelString>() else {
                return Err(ExecutionError::no_such_overload("matches", vec![subject.get_type().name().to_owned()]));
            };
            meter.spend((text.inner().len() + 1).saturating_mul(pattern.cost_per_byte))?;
            Ok(CowVal::owned(CelBool::from(pattern.regex.is_match(text.inner()))))
        })
    }

    fn charge_value(&self, value: &CowVal) -> Result<(), ExecutionError> {
        self.charge_recursively(value.as_ref(), 0)
    }

    fn charge_per_byte(&self, value: &CowVal) -> Result<(), ExecutionError> {
        self.spend(string_bytes(value.as_ref()))
    }

    fn charge_lookup(&self, value: &CowVal) -> Result<(), ExecutionError> {
        let is_container = value.downcast_ref::<CelMap>().is_some() || value.downcast_ref::<CelList>().is_some();
        if is_container && value.is_borrowed() { Ok(()) } else { self.charge_value(value) }
    }

    fn charge_recursively(&self, value: &dyn Val, depth: usize) -> Result<(), ExecutionError> {
        if depth > MAX_VALUE_DEPTH {
            return self.spend(COST_LIMIT);
        }
        let bytes = match value.downcast_ref::<CelBytes>() {
            Some(bytes) => bytes.inner().len(),
            None => string_bytes(value),
        };
        self.spend(1 + bytes / BYTES_PER_COST_UNIT)?;
        if let Some(list) = value.downcast_ref::<CelList>() {
            for item in list.inner().iter() {
                self.charge_recursively(item.as_ref(), depth + 1)?;
            }
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            for (key, item) in map.inner().iter() {
                self.charge_recursively(key.inner(), depth + 1)?;
                self.charge_recursively(item.as_ref(), depth + 1)?;
            }
        } else if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner) {
            self.charge_recursively(inner, depth + 1)?;
        }
        Ok(())
    }

    pub fn spend(&self, cost: usize) -> Result<(), ExecutionError> {
        let remaining = self.remaining.load(Relaxed).saturating_sub(cost);
        self.remaining.store(remaining, Relaxed);
        if remaining == 0 {
            return Err(ExecutionError::function_error(CHARGE_VALUE, "cost limit exceeded"));
        }
        Ok(())
    }
}

/// Returns 0 for a value that is not a string.
fn string_bytes(value: &dyn Val) -> usize {
    value.downcast_ref::<CelString>().map_or(0, |text| text.inner().len())
}
