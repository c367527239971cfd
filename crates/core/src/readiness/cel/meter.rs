//! The run-time half of the cost limit: functions that charge for the values that an expression handles.
//!
//! Every operation left to an expression is linear in its operands, which are paid for before it runs. So the
//! budget bounds both time and memory.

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

// No expression can spell these names.
/// Charges for the whole value.
pub(super) const CHARGE: &str = "@charge";
/// For a value that is only looked into: a list or a map that is not copied costs one step.
pub(super) const PEEK: &str = "@peek";
/// For a string that may become one value for each of its bytes.
pub(super) const SHRED: &str = "@shred";
/// Takes a string and the index of a [`Pattern`].
pub(super) const MATCH: &str = "@match";

const BUDGET: usize = 200_000;
/// One step of the interpreter takes about as long as copying this many values.
const STEP: usize = 4;
const BYTES_PER_UNIT: usize = 16;
/// Deeper than any object that the JSON parser admits. Copying and dropping a value recurse.
const MAX_VALUE_DEPTH: usize = 160;

type Outcome<'c, 'v> = Result<CowVal<'c, 'v>, ExecutionError>;
type Function = Box<dyn for<'c, 'v> Fn(&mut FunctionContext<'c, 'v>) -> Outcome<'c, 'v> + Send + Sync>;

#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    cost_per_byte: usize,
}

impl Pattern {
    /// Matching takes the text's length times the compiled size, which shows only in the limit that it fits.
    pub fn compile(source: &str) -> Result<Self, String> {
        let within = |limit: usize| {
            let regex = RegexBuilder::new(source).size_limit(limit).nest_limit(16).build();
            regex.map(|regex| Self { regex, cost_per_byte: limit / 512 })
        };
        let pattern = within(1 << 10).or_else(|_| within(1 << 12)).or_else(|_| within(1 << 15));
        pattern.map_err(|error| format!("invalid pattern: {error}"))
    }
}

/// What is left of one evaluation's budget.
#[derive(Clone)]
pub(super) struct Meter(Arc<AtomicUsize>);

impl Meter {
    pub fn new() -> Self {
        Self(Arc::new(AtomicUsize::new(BUDGET)))
    }

    pub fn is_spent(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    pub fn install(&self, context: &mut Context, patterns: &Arc<[Pattern]>) -> Result<(), DeclarationError> {
        context.add_function(CHARGE, self.passing(|meter, value| meter.weigh(value.as_ref(), 0)))?;
        context.add_function(SHRED, self.passing(|meter, value| meter.spend(text_of(value.as_ref()).len())))?;
        context.add_function(
            PEEK,
            self.passing(|meter, value| {
                let is_container =
                    value.downcast_ref::<CelMap>().is_some() || value.downcast_ref::<CelList>().is_some();
                if is_container && value.is_borrowed() { Ok(()) } else { meter.weigh(value.as_ref(), 0) }
            }),
        )?;
        context.add_function(MATCH, self.matching(patterns.clone()))
    }

    /// A function that returns its argument, once that is paid for.
    fn passing(&self, pay: fn(&Self, &CowVal) -> Result<(), ExecutionError>) -> Function {
        let meter = self.clone();
        Box::new(move |call| {
            let value = call.args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
            meter.spend(STEP)?;
            pay(&meter, &value)?;
            Ok(value)
        })
    }

    fn matching(&self, patterns: Arc<[Pattern]>) -> Function {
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

    fn spend(&self, units: usize) -> Result<(), ExecutionError> {
        let left = self.0.load(Relaxed).saturating_sub(units);
        self.0.store(left, Relaxed);
        if left == 0 { Err(ExecutionError::function_error(CHARGE, "cost limit exceeded")) } else { Ok(()) }
    }

    fn weigh(&self, value: &dyn Val, depth: usize) -> Result<(), ExecutionError> {
        let bytes = value.downcast_ref::<CelBytes>().map_or_else(|| text_of(value).len(), |bytes| bytes.inner().len());
        self.spend(if depth > MAX_VALUE_DEPTH { BUDGET } else { 1 + bytes / BYTES_PER_UNIT })?;
        if let Some(list) = value.downcast_ref::<CelList>() {
            list.inner().iter().try_for_each(|item| self.weigh(item.as_ref(), depth + 1))
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            map.inner().iter().try_for_each(|(key, item)| {
                self.weigh(key.inner(), depth + 1)?;
                self.weigh(item.as_ref(), depth + 1)
            })
        } else {
            let inner = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner);
            inner.map_or(Ok(()), |inner| self.weigh(inner, depth + 1))
        }
    }
}

fn text_of(value: &dyn Val) -> &str {
    value.downcast_ref::<CelString>().map_or("", |text| text.inner())
}
