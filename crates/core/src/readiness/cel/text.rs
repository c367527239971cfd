//! The further functions of a [`Formula`](super::Formula). One whose result can outgrow its operands charges for that
//! result before it builds it.

use cel::{
    Context, DeclarationError, ExecutionError,
    common::{
        types::{CelInt, CelList, CelMap},
        value::{CowVal, Val},
    },
};
use serde_json::Value;

use super::{
    meter::{BYTES_PER_COST_UNIT, CelFunction, CostMeter},
    value::{text, to_cel_value},
};
use crate::manifest::read::{self, ParseBudget};

pub(super) const FUNCTIONS: [&str; 7] =
    ["replace", "join", "trimPrefix", "trimSuffix", "truncate", "normalize", "fromYaml"];
/// Gives a map's keys in order, and any other value as it is. The order of a hash table would make the same template give
/// other manifests each time.
pub(super) const IN_ORDER: &str = "@inOrder";
const MAX_NAME_CHARS: usize = 253;

enum Argument<'a> {
    Text(&'a str),
    Count(usize),
    Texts(Vec<&'a str>),
    Other,
}

pub(super) fn metered_name(function: &str) -> String {
    format!("@{function}")
}

pub(super) fn add_functions(context: &mut Context, meter: &CostMeter) -> Result<(), DeclarationError> {
    for name in FUNCTIONS {
        let meter = meter.clone();
        let function: CelFunction = Box::new(move |call| {
            let arguments: Vec<_> = call.args.iter().map(|argument| Argument::of(argument.as_ref())).collect();
            Ok(CowVal::Owned(to_cel_value(&evaluate(name, &arguments, &meter)?)))
        });
        context.add_function(&metered_name(name), function)?;
    }
    let in_order: CelFunction = Box::new(|call| {
        let value = call.args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
        let Some(map) = value.downcast_ref::<CelMap>() else { return Ok(value) };
        let keys: Option<Vec<_>> = map.inner().keys().map(|key| text(key.inner())).collect();
        let mut keys = keys.ok_or_else(|| ExecutionError::function_error("map", "its keys must be strings"))?;
        keys.sort_unstable();
        Ok(CowVal::Owned(to_cel_value(&Value::from(keys))))
    });
    context.add_function(IN_ORDER, in_order)
}

impl<'a> Argument<'a> {
    fn of(value: &'a (dyn Val + '_)) -> Self {
        if let Some(text) = text(value) {
            Self::Text(text)
        } else if let Some(number) = value.downcast_ref::<CelInt>() {
            usize::try_from(*number.inner()).map_or(Self::Other, Self::Count)
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            list.inner().iter().map(|item| text(item.as_ref())).collect::<Option<_>>().map_or(Self::Other, Self::Texts)
        } else {
            Self::Other
        }
    }
}

fn evaluate(function: &str, arguments: &[Argument], meter: &CostMeter) -> Result<Value, ExecutionError> {
    use Argument::{Count, Text, Texts};
    let charge_repeated =
        |text: &str, times: usize| meter.spend(text.len().saturating_mul(times) / BYTES_PER_COST_UNIT);
    Ok(match (function, arguments) {
        ("replace", [Text(text), Text(old), Text(new)]) => {
            charge_repeated(new, text.matches(old).count())?;
            text.replace(old, new).into()
        }
        ("join", [Texts(items)]) => items.concat().into(),
        ("join", [Texts(items), Text(separator)]) => {
            charge_repeated(separator, items.len())?;
            items.join(separator).into()
        }
        ("trimPrefix", [Text(text), Text(prefix)]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimSuffix", [Text(text), Text(suffix)]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("truncate", [Text(text), Count(length)]) => text.chars().take(*length).collect::<String>().into(),
        ("normalize", [Text(text)]) => {
            let allowed =
                |it: char| if it.is_ascii_alphanumeric() || it == '.' { it.to_ascii_lowercase() } else { '-' };
            text.chars().take(MAX_NAME_CHARS).map(allowed).collect::<String>().trim_matches(['-', '.']).into()
        }
        ("fromYaml", [Text(text)]) => {
            meter.spend(text.len())?;
            let values = read::values(text.as_bytes(), "the text", &mut ParseBudget::default());
            let mut values = values.map_err(|error| ExecutionError::function_error(function, error))?;
            if values.len() > 1 {
                return Err(ExecutionError::function_error(function, "the text has more than one document"));
            }
            values.pop().unwrap_or_default()
        }
        _ => return Err(ExecutionError::function_error(function, "it does not take these arguments")),
    })
}
