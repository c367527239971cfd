//! Applies a `templatePatch`, on one [branch](super::branch).
//!
//! The patch is parsed with a mark in the place of each expression, since a placeholder is not valid everywhere in YAML.

use serde_json::Value;

use super::{
    branch::Branch,
    cel::{Condition, Expr},
    parameters::Parameters,
    placeholders::Placeholders,
    template::Engine,
};
use crate::manifest::read::{self, ParseBudget};

/// This character is reserved for private use, and stands on both sides of an expression's number.
const MARK: char = '\u{E000}';
/// The conversion has to know the value of each of these fields.
const FLAGS: &str = "enabled prune selfHeal allowEmpty recurse forceString skipCrds skipSchemaValidation \
                     ignoreMissingValueFiles ignoreMissingComponents labelWithoutSelector labelIncludeTemplates";

struct Marks<'a> {
    /// Each expression, and whether a quote comes just before it.
    expressions: Vec<(Expr, bool)>,
    held: &'a mut Placeholders,
    branch: &'a mut Branch,
}

pub fn apply(
    application: &mut Value,
    patch: &str,
    engine: Engine,
    parameters: &Parameters,
    held: &mut Placeholders,
    branch: &mut Branch,
) -> Result<(), String> {
    let (mut text, mut expressions) = (String::new(), Vec::new());
    for part in engine.translate_patch(patch, parameters, &mut held.budget, branch)? {
        if let Some(literal) = part.as_literal() {
            text += literal;
        } else {
            expressions.push((part, text.ends_with(['"', '\''])));
            text += &format!("{MARK}{}{MARK}", expressions.len() - 1);
        }
    }
    // The parser's message may quote a value.
    let documents = read::values(text.as_bytes(), "the patch", &mut ParseBudget::default());
    let mut patch = match documents.as_deref() {
        Ok([] | [Value::Null]) => return Ok(()),
        Ok([patch]) if patch.is_object() => patch.clone(),
        _ => return Err("it does not give one map in valid YAML, whichever of its conditions hold".to_owned()),
    };
    // Such labels and annotations are only for Argo CD's own page and its notifications.
    for map in ["/metadata/labels", "/metadata/annotations"] {
        match patch.pointer_mut(map) {
            Some(Value::Object(entries)) => entries.retain(|name, _| !name.contains(MARK)),
            Some(whole @ Value::String(_)) => *whole = serde_json::json!({}),
            _ => {}
        }
    }
    Marks { expressions, held, branch }.replace(&mut patch, "", false)?;
    let project = application["spec"]["project"].clone();
    merge(application, patch)?;
    if !application["metadata"].is_object() || !application["spec"].is_object() {
        return Err("it leaves no `metadata` or no `spec`".to_owned());
    }
    application["spec"]["project"] = project;
    Ok(())
}

impl Marks<'_> {
    /// `name` is that of the field which has the value. `is_value` says whether that is among a chart's values.
    fn replace(&mut self, value: &mut Value, name: &str, is_value: bool) -> Result<(), String> {
        let is_value = is_value || name == "valuesObject";
        match value {
            Value::String(text) => *value = self.scalar(text, name, is_value)?,
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.replace(item, "", is_value))?,
            Value::Object(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    self.replace(&mut value, &name, is_value)?;
                    fields.insert(self.text(&name)?, value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// An expression that stands alone and without quotes may give something other than text.
    fn scalar(&mut self, text: &str, name: &str, is_value: bool) -> Result<Value, String> {
        let number = text.strip_prefix(MARK).and_then(|rest| rest.strip_suffix(MARK)?.parse::<usize>().ok());
        let bare = number.and_then(|number| self.expressions.get(number)).filter(|(_, is_quoted)| !is_quoted);
        Ok(match bare.map(|(expr, _)| expr.clone()) {
            Some(data @ Expr::Any(_)) if is_value => self.held.hold(data).into(),
            Some(printed) if is_value => self.held.hold(Expr::Any(format!("fromYaml({printed})"))).into(),
            Some(flag) if FLAGS.split(' ').any(|known| known == name) => {
                self.branch.holds(&Condition::When(format!(r#"{} == "true""#, flag.into_text()))).into()
            }
            _ => self.text(text)?.into(),
        })
    }

    fn text(&mut self, text: &str) -> Result<String, String> {
        let mut result = String::new();
        for (index, piece) in text.split(MARK).enumerate() {
            let marked = piece.parse::<usize>().ok().and_then(|number| self.expressions.get(number));
            result += &self.held.hold(match marked {
                _ if index % 2 == 0 => Expr::literal(piece),
                Some((text @ Expr::Text(_), _)) => text.clone(),
                _ => return Err("YAML that only a generator knows can go only into `valuesObject`".to_owned()),
            });
        }
        Ok(result)
    }
}

/// Maps merge and null removes. Of the lists of an Application, only the finalizers merge.
fn merge(base: &mut Value, patch: Value) -> Result<(), String> {
    let Value::Object(patch) = patch else {
        if base.is_object() && patch.is_string() {
            return Err("a map that only a generator knows cannot be merged with one of the template".to_owned());
        }
        *base = patch;
        return Ok(());
    };
    let mut fields = if let Value::Object(fields) = base.take() { fields } else { serde_json::Map::new() };
    for (name, value) in patch {
        if value.is_null() {
            fields.remove(&name);
            continue;
        }
        match (fields.entry(name.as_str()).or_insert(Value::Null), value) {
            (Value::Array(own), Value::Array(more)) if name == "finalizers" => own.extend(more),
            (own, value) => merge(own, value)?,
        }
    }
    *base = fields.into();
    Ok(())
}
