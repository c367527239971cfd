//! Stands a short placeholder in for each expression while the template is converted as an Application.
//!
//! That conversion splits and joins paths and URLs, which would break CEL with a `/` in it.

use std::{collections::HashMap, sync::LazyLock};

use regex_lite::{Captures, Regex};
use serde_json::{Map, Value};

use super::{
    cel::{Budget, Condition, Expr},
    parameters::Parameters,
    template::Engine,
};
use crate::convert::failure::Failure;

const OPENING: &str = "${{";
/// The generator whose one item has the constants.
pub const CONSTANTS: &str = "constants";
/// An expression has a limit on its length, so it only refers to a value that is longer than this.
const MAX_INLINE_BYTES: usize = 80;

#[expect(clippy::unwrap_used, reason = "the pattern is constant")]
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{\{(\d+)\}\}").unwrap());

/// A string of CEL, with the call before it if that takes only a literal.
#[expect(clippy::unwrap_used, reason = "the pattern is constant")]
static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(matches\()?"([^"\\]|\\.)*""#).unwrap());

#[derive(Default)]
pub struct Placeholders {
    held: Vec<Expr>,
    /// The same expression always gets the same placeholder, so that two conversions can be compared.
    numbers: HashMap<String, usize>,
    pub constants: Map<String, Value>,
    pub budget: Budget,
}

impl Placeholders {
    pub fn count(&self) -> usize {
        self.held.len()
    }

    /// Returns the text that stands for the expression.
    pub fn hold(&mut self, expr: Expr) -> String {
        match expr.as_literal() {
            Some(text) if text.contains(OPENING) => {
                text.replace(OPENING, &self.hold(Expr::Text(Value::from(OPENING).to_string())))
            }
            Some(text) => text.to_owned(),
            None => {
                let number = *self.numbers.entry(expr.to_string()).or_insert(self.held.len());
                if number == self.held.len() {
                    let expr = self.shortened(expr);
                    self.held.push(expr);
                }
                format!("{OPENING}{number}}}}}")
            }
        }
    }

    fn shortened(&mut self, mut expr: Expr) -> Expr {
        if let Expr::Text(cel) | Expr::Any(cel) = &mut expr {
            let shorter = |found: &Captures| match serde_json::from_str::<Value>(&found[0]) {
                Ok(text) => self.constant(&text).to_string(),
                Err(_) => found[0].to_owned(),
            };
            *cel = STRING.replace_all(cel, shorter).into_owned();
        }
        expr
    }

    /// Returns the expression for a value that has no placeholder in it.
    pub fn constant(&mut self, value: &Value) -> Expr {
        if value.to_string().len() <= MAX_INLINE_BYTES {
            return Expr::Constant(value.clone());
        }
        let known = self.constants.iter().find(|(_, known)| *known == value).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| format!("value{}", self.constants.len() + 1));
        self.constants.insert(name.clone(), value.clone());
        Expr::Any(format!("{CONSTANTS}.{name}"))
    }

    /// Translates every string in the value.
    pub fn put_in(
        &mut self,
        value: &mut Value,
        field: &str,
        engine: Engine,
        parameters: &Parameters,
    ) -> Result<(), Failure> {
        match value {
            Value::String(text) => {
                let parts = engine.translate(text, parameters, &mut self.budget);
                *text = parts.map_err(|why| Failure::new(field, why))?.into_iter().map(|it| self.hold(it)).collect();
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.put_in(item, &format!("{field}[{index}]"), engine, parameters)?;
                }
            }
            Value::Object(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    self.put_in(&mut value, &format!("{field}.{name}"), engine, parameters)?;
                    let mut key = Value::from(name);
                    self.put_in(&mut key, field, engine, parameters)?;
                    fields.insert(key.as_str().unwrap_or_default().to_owned(), value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn get(&self, found: &Captures) -> Option<&Expr> {
        self.held.get(found[1].parse::<usize>().ok()?)
    }

    /// Returns the expression that gives a text with placeholders in it. One that stands alone keeps its type.
    pub fn expression(&self, text: &str) -> Expr {
        let whole = PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len());
        if let Some(expr) = whole.and_then(|found| self.get(&found)) {
            return expr.clone();
        }
        let mut held = PLACEHOLDER.captures_iter(text).filter_map(|found| self.get(&found).cloned());
        let mut parts = Vec::new();
        for literal in PLACEHOLDER.split(text) {
            parts.push(Expr::literal(literal));
            parts.extend(held.next());
        }
        Expr::concat(parts)
    }

    /// Does the same for a value of any type.
    pub fn expression_of(&mut self, value: &Value) -> Expr {
        match value {
            _ if !PLACEHOLDER.is_match(&value.to_string()) => self.constant(value),
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.expression_of(item).to_string()).collect();
                Expr::Any(format!("[{}]", items.join(", ")))
            }
            Value::Object(fields) => {
                let entry = |(name, value): (&String, &Value)| {
                    let key = self.expression(name);
                    format!("{key}: {}", self.expression_of(value))
                };
                Expr::Any(format!("{{{}}}", fields.iter().map(entry).collect::<Vec<_>>().join(", ")))
            }
            text => self.expression(text.as_str().unwrap_or_default()),
        }
    }

    /// Returns a value that is the one or the other. It has an expression only where the two differ.
    pub fn either(&mut self, condition: &Condition, then: &Value, otherwise: &Value) -> Value {
        match (then, otherwise) {
            _ if then == otherwise => then.clone(),
            (Value::Object(one), Value::Object(other)) => {
                let names = one.keys().chain(other.keys().filter(|name| !one.contains_key(*name)));
                names.map(|name| (name, self.either(condition, &then[name], &otherwise[name]))).collect()
            }
            (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
                one.iter().zip(other).map(|(one, other)| self.either(condition, one, other)).collect()
            }
            _ => {
                let chosen = condition.choose(self.expression_of(then), self.expression_of(otherwise));
                self.hold(chosen).into()
            }
        }
    }

    /// Replaces each placeholder by its expression, in the syntax of a set's template. It adds each of those to `used`,
    /// with its place.
    pub fn resolve(&self, value: &mut Value, place: &str, used: &mut Vec<(String, String)>) {
        match value {
            Value::String(text) => *text = self.written(text, place, used),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.resolve(item, &format!("{place}[{index}]"), used);
                }
            }
            Value::Object(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    self.resolve(&mut value, &format!("{place}.{name}"), used);
                    fields.insert(self.written(&name, place, used), value);
                }
            }
            _ => {}
        }
    }

    fn written(&self, text: &str, place: &str, used: &mut Vec<(String, String)>) -> String {
        let written = |found: &Captures| {
            let cel = self.get(found).map(ToString::to_string).unwrap_or_default();
            used.push((place.to_owned(), cel.clone()));
            format!("{OPENING} {cel} }}}}")
        };
        PLACEHOLDER.replace_all(text, written).into_owned()
    }
}
