//! Compares two values in full, whoever owns them.

use std::collections::{HashMap, VecDeque};

use serde_json::{Number, Value};

use super::{
    path::{Path, Segment},
    quantity::Quantity,
    quirks,
    schema::{Layout, Scalar, Schema},
};

/// How many items of a list without an order are tried for one that only is spelled differently. A miss costs a dry run,
/// whose reply has the server's spelling.
const RESPELLINGS_TRIED: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Change {
    pub path: Path,
    pub desired: Option<Value>,
    pub live: Option<Value>,
    /// The server may have made this difference by dropping an empty value or by filling in a default.
    pub maybe_default: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Comparer<'a> {
    pub kind: &'a str,
    pub verbatim: bool,
}

/// Empty, or made of nothing but empty values.
pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
    }
}

impl Comparer<'_> {
    /// `in_map` says that the value is an entry of a map, which the server neither drops nor adds.
    pub fn changes(
        self,
        desired: Option<&Value>,
        live: Option<&Value>,
        schema: &Schema,
        path: &mut Path,
        in_map: bool,
    ) -> Vec<Change> {
        let maybe_default = match (desired, live) {
            (None, None) => return Vec::new(),
            (Some(desired), Some(live)) if desired == live || same_scalar(desired, live, schema) => return Vec::new(),
            (Some(desired @ Value::Object(_)), Some(live @ Value::Object(_))) => {
                return self.fields(desired, live, schema, path);
            }
            (Some(Value::Array(desired)), Some(Value::Array(live))) if desired.len() == live.len() => {
                match self.items(desired, live, schema, path) {
                    Some(changes) => return changes,
                    None => false,
                }
            }
            (None, Some(live)) if self.verbatim && schema.default.as_deref().is_some_and(|d| covers(live, d)) => {
                let default = schema.default.as_deref();
                return self.changes(default, Some(live), schema, path, in_map);
            }
            (None, Some(_)) => !self.verbatim && !in_map,
            (Some(desired), None) => desired.is_null() || (!self.verbatim && !in_map && is_empty(desired)),
            (Some(desired), Some(live)) => !self.verbatim && is_empty(desired) && is_empty(live),
        };
        vec![Change { path: path.clone(), desired: desired.cloned(), live: live.cloned(), maybe_default }]
    }

    fn fields(self, desired: &Value, live: &Value, schema: &Schema, path: &mut Path) -> Vec<Change> {
        let in_map = Schema { atomic: false, ..schema.clone() }.layout(desired) == Layout::Map;
        let names = |value: &'_ Value| value.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect();
        let (mut all, of_live): (Vec<String>, Vec<String>) = (names(desired), names(live));
        all.extend(of_live.into_iter().filter(|name| desired.get(name).is_none()));
        if !self.verbatim && quirks::has_account_alias(schema) {
            all.retain(|name| name != quirks::ACCOUNT_ALIAS);
        }
        let mut changes = Vec::new();
        for name in all {
            let (desired, live, schema) = (desired.get(&name), live.get(&name), schema.field(&name));
            path.0.push(Segment::Field(name));
            changes.extend(self.changes(desired, live, schema, path, in_map));
            path.0.pop();
        }
        changes
    }

    /// `None` when the lists differ and are best shown whole.
    fn items(self, desired: &[Value], live: &[Value], schema: &Schema, path: &mut Path) -> Option<Vec<Change>> {
        let unordered = schema.is_set()
            || matches!(path.0.last(), Some(Segment::Field(name)) if quirks::is_unordered(self.kind, name));
        let mut pending: Vec<_> = desired.iter().enumerate().collect();
        let mut unmatched: VecDeque<_> = live.iter().collect();
        if unordered {
            drop_equal_pairs(&mut pending, &mut unmatched);
            pending.retain(|(_, item)| {
                let equal =
                    |other: &&Value| self.changes(Some(item), Some(other), schema.item(), path, false).is_empty();
                unmatched.iter().take(RESPELLINGS_TRIED).position(equal).and_then(|at| unmatched.remove(at)).is_none()
            });
        }
        let mut changes = Vec::new();
        for ((index, item), other) in pending.into_iter().zip(unmatched) {
            path.0.push(Segment::Index(index));
            changes.extend(self.changes(Some(item), Some(other), schema.item(), path, false));
            path.0.pop();
        }
        (changes.is_empty() || desired.iter().all(Value::is_object)).then_some(changes)
    }
}

fn drop_equal_pairs<'a>(desired: &mut Vec<(usize, &'a Value)>, live: &mut VecDeque<&'a Value>) {
    let mut unpaired: HashMap<&Value, usize> = HashMap::new();
    live.iter().for_each(|item| *unpaired.entry(item).or_default() += 1);
    let mut take = |item: &Value| unpaired.get_mut(item).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    desired.retain(|(_, item)| !take(item));
    live.retain(|item| take(item));
}

/// Whether `live` can be `default`, with further defaults filled into it.
fn covers(live: &Value, default: &Value) -> bool {
    live == default || (live.is_object() && default.is_object())
}

fn same_scalar(desired: &Value, live: &Value, schema: &Schema) -> bool {
    match (schema.scalar(), desired, live) {
        (Some(Scalar::Quantity), ..) => Quantity::of(desired).is_some_and(|amount| Quantity::of(live) == Some(amount)),
        (Some(Scalar::Bytes), ..) => is_empty(desired) && is_empty(live),
        (_, Value::Number(desired), Value::Number(live)) => whole(desired).is_some_and(|n| whole(live) == Some(n)),
        _ => false,
    }
}

/// The number as an integer, if it is one: the server turns `1.0` into `1`.
fn whole(number: &Number) -> Option<i128> {
    number.as_i128().or_else(|| number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 1e38).map(|n| n as i128))
}
