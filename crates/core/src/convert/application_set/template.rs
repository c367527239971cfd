//! Translates one templated string.

use serde_json::Value;

use super::{
    branch::Branch,
    cel::{Budget, Expr, Parameter, join_literals},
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
    pub fn translate(self, template: &str, parameters: &Parameters, budget: &mut Budget) -> Result<Vec<Expr>, String> {
        self.run(template, parameters, budget, None).map(join_literals)
    }

    /// Does the same for a patch, in which an expression may also give a whole YAML value.
    pub fn translate_patch(
        self,
        patch: &str,
        parameters: &Parameters,
        budget: &mut Budget,
        branch: &mut Branch,
    ) -> Result<Vec<Expr>, String> {
        self.run(patch, parameters, budget, Some(branch))
    }

    fn run(
        self,
        template: &str,
        parameters: &Parameters,
        budget: &mut Budget,
        branch: Option<&mut Branch>,
    ) -> Result<Vec<Expr>, String> {
        budget.spend(template.len())?;
        match self {
            Self::Fast => translate_fast(template, parameters, budget),
            Self::Go { fails_on_missing_key } => {
                go::translate(template, parameters, fails_on_missing_key, budget, branch)
            }
        }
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
fn translate_fast(mut rest: &str, parameters: &Parameters, budget: &mut Budget) -> Result<Vec<Expr>, String> {
    let mut parts = Vec::new();
    while let Some((before, (tag, after))) =
        rest.split_once("{{").and_then(|(before, after)| Some((before, after.split_once("}}")?)))
    {
        parts.push(Expr::literal(before));
        let value = parameters.get(Key::Flat(tag.trim()))?.text_or(&format!("{{{{{tag}}}}}"));
        budget.spend(value.to_string().len())?;
        parts.push(value);
        rest = after;
    }
    parts.push(Expr::literal(rest));
    Ok(parts)
}
