//! A stream of JSON values, parsed within a budget.

use std::{
    cell::{Cell, RefCell},
    fmt,
};

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};

use super::{
    budget::{Limit, MAPPING_COST, MAX_DEPTH, ParseBudget, VALUE_COST},
    error::{Cause, LineError, count_line_breaks},
    parsed_document::ParsedDocument,
    scalar,
};
use crate::api::Json;

/// Parses each value of the stream, and passes it to `convert` at once.
pub(super) fn parse<T>(
    text: &str,
    budget: &mut ParseBudget,
    convert: impl Fn(ParsedDocument) -> T,
) -> Result<Vec<T>, LineError> {
    let mut documents = Vec::new();
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut line = 1;
    let mut previous_start = 0;
    while let Some(raw) = stream.next() {
        let raw = raw.map_err(|error| LineError { line: error.line(), cause: syntax_cause(&error) })?.get();
        let start = stream.byte_offset().saturating_sub(raw.len());
        line += count_line_breaks(text.as_bytes().get(previous_start..start).unwrap_or_default());
        previous_start = start;

        let exceeded_limit = Cell::new(None);
        let items = RefCell::default();
        let seed =
            ValueSeed { budget, depth: 0, exceeded_limit: &exceeded_limit, items: &items, is_top_level_items: false };
        let value = seed.deserialize(&mut serde_json::Deserializer::from_str(raw)).map_err(|error| {
            let cause = match exceeded_limit.get() {
                Some(limit) => Cause::Limit(limit),
                None => syntax_cause(&error),
            };
            LineError { line: line + error.line().saturating_sub(1), cause }
        })?;
        if !value.is_null() {
            budget.count_document().map_err(|limit| LineError { line, cause: limit.into() })?;
            documents.push(convert(ParsedDocument::new(line, value, items.take())));
        }
    }
    Ok(documents)
}

/// serde_json's syntax errors are fixed phrases. Only its type errors quote the input, and `ValueSeed` takes any type.
fn syntax_cause(error: &serde_json::Error) -> Cause {
    let message = error.to_string();
    Cause::Json(message.split(" at line ").next().unwrap_or_default().to_owned())
}

/// Deserializes one value, and charges the budget for it.
struct ValueSeed<'a> {
    budget: &'a mut ParseBudget,
    depth: usize,
    /// The limit that ended the parse, which serde's error type cannot carry.
    exceeded_limit: &'a Cell<Option<Limit>>,
    /// See [`ParsedDocument::items`].
    items: &'a RefCell<Vec<Json>>,
    is_top_level_items: bool,
}

impl ValueSeed<'_> {
    fn child(&mut self) -> ValueSeed<'_> {
        ValueSeed {
            budget: self.budget,
            depth: self.depth + 1,
            exceeded_limit: self.exceeded_limit,
            items: self.items,
            is_top_level_items: false,
        }
    }

    fn spend<E: Error>(&mut self, cost: usize) -> Result<(), E> {
        self.budget.spend(cost).map_err(|limit| self.refuse(limit))
    }

    fn begin_collection<E: Error>(&mut self, cost: usize) -> Result<(), E> {
        if self.depth < MAX_DEPTH { self.spend(cost) } else { Err(self.refuse(Limit::Depth)) }
    }

    fn refuse<E: Error>(&self, limit: Limit) -> E {
        self.exceeded_limit.set(Some(limit));
        E::custom(limit)
    }
}

impl<'de> DeserializeSeed<'de> for ValueSeed<'_> {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(mut self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_COST)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueSeed<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::from_float(value))
    }

    fn visit_str<E: Error>(mut self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.begin_collection(0)?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.child())? {
            if self.is_top_level_items { self.items.borrow_mut().push(Json::from(&item)) } else { items.push(item) }
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.begin_collection(MAPPING_COST - VALUE_COST)?;
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(VALUE_COST + key.len())?;
            let is_top_level_items = self.depth == 0 && key == "items";
            if is_top_level_items {
                // Of two entries with one key, the last counts.
                self.items.borrow_mut().clear();
            }
            map.insert(key, access.next_value_seed(ValueSeed { is_top_level_items, ..self.child() })?);
        }
        Ok(Value::Object(map))
    }
}
