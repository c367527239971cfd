//! Translates one templated string.

use serde_json::Value;

use super::{
    cel::{Expr, Parameter, join_literals},
    go,
    parameters::{Key, Parameters},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Fast,
    Go { fails_on_missing_key: bool },
}

impl Engine {
    pub fn of(spec: &Value) -> Self {
        if spec["goTemplate"] != true {
            return Self::Fast;
        }
        let mut options = spec["goTemplateOptions"].as_array().into_iter().flatten();
        Self::Go { fails_on_missing_key: options.any(|option| option == "missingkey=error") }
    }

    /// Returns the parts of the string, which are literals and expressions that give text.
    pub fn translate(self, template: &str, parameters: &Parameters) -> Result<Vec<Expr>, String> {
        let parts = match self {
            Self::Fast => translate_fast(template, parameters)?,
            Self::Go { fails_on_missing_key } => go::translate(template, parameters, fails_on_missing_key)?,
        };
        Ok(join_literals(parts))
    }

    /// Returns a parameter by its name with dots, as a selector gives it.
    pub fn get(self, parameters: &Parameters, name: &str) -> Result<Parameter, String> {
        if self == Self::Fast {
            return parameters.get(Key::Flat(name));
        }
        let depth = if name.starts_with("metadata.") { 3 } else { usize::MAX };
        parameters.get(Key::Nested(&name.splitn(depth, '.').map(str::to_owned).collect::<Vec<_>>()))
    }
}

/// A tag that names no parameter stays as it is written.
fn translate_fast(mut rest: &str, parameters: &Parameters) -> Result<Vec<Expr>, String> {
    let mut parts = Vec::new();
    while let Some((before, (tag, after))) =
        rest.split_once("{{").and_then(|(before, after)| Some((before, after.split_once("}}")?)))
    {
        parts.push(Expr::literal(before));
        parts.push(parameters.get(Key::Flat(tag.trim()))?.text_or(&format!("{{{{{tag}}}}}")));
        rest = after;
    }
    parts.push(Expr::literal(rest));
    Ok(parts)
}
