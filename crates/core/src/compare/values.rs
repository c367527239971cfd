//! Compares two values in full, whoever owns them.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Number, Value};

use super::{
    path::{Path, Segment},
    quantity::Quantity,
    quirks,
    schema::{Container, KindSchema, Scalar, Schema},
};

/// How many live items of an unordered list are tried in search of one that is only spelled differently. A miss costs a
/// dry run, whose reply has the server's spelling.
const MAX_RESPELLING_CANDIDATES: usize = 32;

/// One difference between two values. `None` stands for a value that is absent.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub path: Path,
    pub desired: Option<Value>,
    pub live: Option<Value>,
    /// Whether the server may have made this difference, by dropping an empty value or by filling in a default.
    pub maybe_default: bool,
    /// Whether the declared value is a zero that the server is known to store, so that the difference is not its work.
    pub is_stored_zero: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ValueComparer<'a> {
    pub kind: &'a str,
    /// See [`KindSchema::is_custom`].
    pub is_custom: bool,
}

/// Whether the value is empty as Go sees it, or is an object of nothing but such values.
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

impl<'a> ValueComparer<'a> {
    pub fn new(live: &'a Value, kind: &KindSchema) -> Self {
        Self { kind: live["kind"].as_str().unwrap_or_default(), is_custom: kind.is_custom }
    }

    /// Returns the differences between the values at `path`, which is the same again on return.
    pub fn changes(
        self,
        desired: Option<&Value>,
        live: Option<&Value>,
        schema: &Schema,
        path: &mut Path,
        container: Container,
    ) -> Vec<Change> {
        // The server drops and adds fields of a Go struct, but never an entry of a map or an item of a list.
        let is_go_field = !self.is_custom && container == Container::Struct;
        let maybe_default = match (desired, live) {
            (None, None) => return Vec::new(),
            (Some(desired), Some(live)) if desired == live || is_same_scalar(desired, live, schema) => {
                return Vec::new();
            }
            (Some(Value::Object(desired)), Some(Value::Object(live))) => {
                return self.field_changes(desired, live, schema, path);
            }
            (Some(Value::Array(desired)), Some(Value::Array(live))) if desired.len() == live.len() => {
                let changes = self.item_changes(desired, live, schema, path);
                if changes.is_empty() || desired.iter().all(Value::is_object) {
                    return changes;
                }
                // A list of plain values is best shown whole.
                false
            }
            (Some(desired), Some(live)) => !self.is_custom && is_empty(desired) && is_empty(live),
            (Some(desired), None) => desired.is_null() || (is_go_field && is_empty(desired)),
            (None, Some(live)) => {
                // A CRD's schema lists every default, so the live value can be compared with it.
                if self.is_custom
                    && let Some(default) = schema.default.as_deref()
                    && may_come_from_default(live, default)
                {
                    return self.changes(Some(default), Some(live), schema, path, container);
                }
                is_go_field
            }
        };
        let is_stored_zero = desired.is_some_and(|desired| self.is_stored_zero(path, desired));
        vec![Change {
            path: path.clone(),
            desired: desired.cloned(),
            live: live.cloned(),
            maybe_default,
            is_stored_zero,
        }]
    }

    fn field_changes(
        self,
        desired: &Map<String, Value>,
        live: &Map<String, Value>,
        schema: &Schema,
        path: &mut Path,
    ) -> Vec<Change> {
        let container = if schema.is_map() { Container::Map } else { Container::Struct };
        let has_account_alias = !self.is_custom && quirks::has_account_alias(schema);
        let undeclared_names = live.keys().filter(|name| !desired.contains_key(*name));
        let mut changes = Vec::new();
        for name in desired.keys().chain(undeclared_names) {
            if has_account_alias && name == quirks::SERVICE_ACCOUNT_ALIAS {
                continue;
            }
            path.0.push(Segment::field(name));
            changes.extend(self.changes(desired.get(name), live.get(name), schema.field(name), path, container));
            path.0.pop();
        }
        changes
    }

    /// Compares two lists of the same length, item by item.
    fn item_changes(self, desired: &[Value], live: &[Value], schema: &Schema, path: &mut Path) -> Vec<Change> {
        let field_name = path.0.last().and_then(Segment::field_name);
        let is_unordered = schema.is_set() || field_name.is_some_and(|name| quirks::is_unordered(self.kind, name));
        let mut unpaired = UnpairedItems { desired: desired.iter().enumerate().collect(), live: live.iter().collect() };
        if is_unordered {
            unpaired.remove_identical_pairs();
            unpaired.remove_respelled_pairs(|desired, live| {
                self.changes(Some(desired), Some(live), schema.item(), path, Container::List).is_empty()
            });
        }
        let mut changes = Vec::new();
        for ((index, desired), live) in unpaired.desired.into_iter().zip(unpaired.live) {
            path.0.push(Segment::Index(index));
            changes.extend(self.changes(Some(desired), Some(live), schema.item(), path, Container::List));
            path.0.pop();
        }
        changes
    }
}

/// The items of two lists that have no known equal in the other list.
struct UnpairedItems<'a> {
    /// Each comes with its index in the whole list.
    desired: Vec<(usize, &'a Value)>,
    live: VecDeque<&'a Value>,
}

impl UnpairedItems<'_> {
    fn remove_identical_pairs(&mut self) {
        let mut live_counts: HashMap<&Value, usize> = HashMap::new();
        for item in &self.live {
            *live_counts.entry(item).or_default() += 1;
        }
        let mut take_one = |item: &Value| match live_counts.get_mut(item) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        };
        // Each desired item takes its equal out of the counts. What is left in them are the unpaired live items.
        self.desired.retain(|(_, item)| !take_one(item));
        self.live.retain(|item| take_one(item));
    }

    fn remove_respelled_pairs(&mut self, mut is_equal: impl FnMut(&Value, &Value) -> bool) {
        self.desired.retain(|(_, desired)| {
            let mut candidates = self.live.iter().take(MAX_RESPELLING_CANDIDATES);
            let Some(position) = candidates.position(|live| is_equal(desired, live)) else { return true };
            self.live.remove(position);
            false
        });
    }
}

/// Whether `live` can be `default`, perhaps with further defaults filled into it.
fn may_come_from_default(live: &Value, default: &Value) -> bool {
    live == default || (live.is_object() && default.is_object())
}

fn is_same_scalar(desired: &Value, live: &Value, schema: &Schema) -> bool {
    match (schema.scalar(), desired, live) {
        (Some(Scalar::Quantity), ..) => {
            Quantity::from_value(desired).is_some_and(|amount| Quantity::from_value(live) == Some(amount))
        }
        (Some(Scalar::Bytes), ..) => is_empty(desired) && is_empty(live),
        (_, Value::Number(desired), Value::Number(live)) => {
            as_integer(desired).is_some_and(|integer| as_integer(live) == Some(integer))
        }
        _ => false,
    }
}

/// Returns the number as an integer, if it is one, because the server turns `1.0` into `1`.
fn as_integer(number: &Number) -> Option<i128> {
    if let Some(integer) = number.as_i128() {
        return Some(integer);
    }
    let float = number.as_f64()?;
    if float.fract() == 0.0 && float.abs() < 1e38 { Some(float as i128) } else { None }
}
