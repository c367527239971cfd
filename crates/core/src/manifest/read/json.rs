//! A stream of JSON values, parsed within a budget.

use std::{
    cell::{Cell, RefCell},
    fmt,
};

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};

use super::{
    budget::{Budget, Limit, MAPPING_COST, MAX_DEPTH, VALUE_COST},
    fault::{Cause, Fault, line_breaks},
    parsed::Parsed,
    scalar,
};
use crate::api::Json;

pub(super) fn parse<T>(text: &str, budget: &mut Budget, keep: impl Fn(Parsed) -> T) -> Result<Vec<T>, Fault> {
    let mut documents = Vec::new();
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut line, mut counted) = (1, 0);
    while let Some(raw) = stream.next() {
        let raw = raw.map_err(|error| (error.line(), syntax(&error)))?.get();
        let start = stream.byte_offset().saturating_sub(raw.len());
        line += line_breaks(text.as_bytes().get(counted..start).unwrap_or_default());
        counted = start;

        let (passed, items) = (Cell::new(None), RefCell::default());
        let value = Node { budget, depth: 0, passed: &passed, items: &items, is_items: false }
            .deserialize(&mut serde_json::Deserializer::from_str(raw))
            .map_err(|error| {
                (line + error.line().saturating_sub(1), passed.get().map_or_else(|| syntax(&error), Cause::Limit))
            })?;
        if !value.is_null() {
            budget.count_document().map_err(|limit| (line, limit.into()))?;
            documents.push(keep(Parsed::new(line, value, items.take())));
        }
    }
    Ok(documents)
}

/// serde_json's syntax errors are fixed phrases. Only its type errors quote the input, and `Node` takes any type.
fn syntax(error: &serde_json::Error) -> Cause {
    let message = error.to_string();
    Cause::Json(message.split(" at line ").next().unwrap_or_default().to_owned())
}

struct Node<'a> {
    budget: &'a mut Budget,
    depth: usize,
    /// The limit that ended the parse, which serde's error type cannot carry.
    passed: &'a Cell<Option<Limit>>,
    /// See [`Parsed::items`].
    items: &'a RefCell<Vec<Json>>,
    is_items: bool,
}

impl Node<'_> {
    fn child(&mut self) -> Node<'_> {
        Node { budget: self.budget, depth: self.depth + 1, passed: self.passed, items: self.items, is_items: false }
    }

    fn spend<E: Error>(&mut self, cost: usize) -> Result<(), E> {
        self.budget.spend(cost).map_err(|limit| self.refuse(limit))
    }

    fn open<E: Error>(&mut self, cost: usize) -> Result<(), E> {
        if self.depth < MAX_DEPTH { self.spend(cost) } else { Err(self.refuse(Limit::Depth)) }
    }

    fn refuse<E: Error>(&self, limit: Limit) -> E {
        self.passed.set(Some(limit));
        E::custom(limit)
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(mut self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_COST)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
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
        Ok(scalar::number(value))
    }

    fn visit_str<E: Error>(mut self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.open(0)?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.child())? {
            if self.is_items { self.items.borrow_mut().push(Json::from(&item)) } else { items.push(item) }
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.open(MAPPING_COST - VALUE_COST)?;
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(VALUE_COST + key.len())?;
            let is_items = self.depth == 0 && key == "items";
            if is_items {
                self.items.take();
            }
            map.insert(key, access.next_value_seed(Node { is_items, ..self.child() })?);
        }
        Ok(Value::Object(map))
    }
}
