//! Stands a short placeholder in for each expression while the template is converted as an Application.
//!
//! That conversion splits and joins paths and URLs, which would break CEL with a `/` in it.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::{cel::Expr, parameters::Parameters, template::Engine};
use crate::convert::failure::Failure;

const OPENING: &str = "${{";

#[expect(clippy::unwrap_used, reason = "the pattern is constant")]
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{\{(\d+)\}\}").unwrap());

#[derive(Default)]
pub struct Placeholders(Vec<Expr>);

impl Placeholders {
    /// Returns the text that stands for the expression.
    pub fn hold(&mut self, expr: Expr) -> String {
        match expr.as_literal() {
            Some(text) if text.contains(OPENING) => {
                text.replace(OPENING, &self.hold(Expr::Text(Value::from(OPENING).to_string())))
            }
            Some(text) => text.to_owned(),
            None => {
                self.0.push(expr);
                format!("{OPENING}{}}}}}", self.0.len() - 1)
            }
        }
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
                let parts = engine.translate(text, parameters).map_err(|why| Failure::new(field, why))?;
                *text = parts.into_iter().map(|part| self.hold(part)).collect();
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.put_in(item, &format!("{field}[{index}]"), engine, parameters)?;
                }
            }
            Value::Object(fields) => {
                for (name, value) in fields {
                    if name.contains("{{") {
                        return Err(Failure::new(field, "a template in a key cannot be translated"));
                    }
                    self.put_in(value, &format!("{field}.{name}"), engine, parameters)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn get(&self, found: &Captures) -> Option<&Expr> {
        self.0.get(found[1].parse::<usize>().ok()?)
    }

    /// Returns the expression that gives a text with placeholders in it.
    pub fn expression(&self, text: &str) -> Expr {
        let mut held = PLACEHOLDER.captures_iter(text).filter_map(|found| self.get(&found).cloned());
        let mut parts = Vec::new();
        for literal in PLACEHOLDER.split(text) {
            parts.push(Expr::literal(literal));
            parts.extend(held.next());
        }
        Expr::concat(parts)
    }

    /// Does the same for a value of any type.
    pub fn expression_of(&self, value: &Value) -> Expr {
        let join = |parts: Vec<String>| parts.join(", ");
        let entry =
            |(name, value): (&String, &Value)| format!("{}: {}", Value::from(name.as_str()), self.expression_of(value));
        match value {
            Value::String(text) => self.expression(text),
            Value::Array(items) => {
                Expr::Any(format!("[{}]", join(items.iter().map(|it| self.expression_of(it).to_string()).collect())))
            }
            Value::Object(fields) => Expr::Any(format!("{{{}}}", join(fields.iter().map(entry).collect()))),
            other => Expr::Constant(other.clone()),
        }
    }

    /// Replaces each placeholder by its expression, in the syntax of a set's template.
    pub fn resolve(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                let written =
                    |found: &Captures| self.get(found).map(|expr| format!("{OPENING} {expr} }}}}")).unwrap_or_default();
                *text = PLACEHOLDER.replace_all(text, written).into_owned();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.resolve(item)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.resolve(value)),
            _ => {}
        }
    }
}
