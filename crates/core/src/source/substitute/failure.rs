//! Says why an object's variables cannot be replaced, and where, without quoting anything secret.

use serde_json::Value;

use super::{
    expand::{Allowance, ExpandError, expand},
    secrecy,
    variables::Variables,
};
use crate::{
    compare::SecretFields,
    manifest::Document,
    model::chart::{FieldPath, FieldStep},
};

pub fn describe(error: &ExpandError, document: &Document, variables: &Variables) -> String {
    if *error == ExpandError::TooLarge {
        return error.to_string();
    }
    let fields = secrecy::of_document(document);
    let mut search = Search { error, variables, allowance: Allowance::default(), path: FieldPath::default() };
    let is_secret = search.find(&document.value, &fields).unwrap_or(!fields.is_nothing());
    // A part of a password can look like an expression, but hardly like one with a name in capitals.
    let may_be_shown = |name: &str| !is_secret || (name.len() > 2 && !name.chars().any(char::is_lowercase));
    let cause = match error {
        ExpandError::Undefined(name) if !may_be_shown(name) => "a variable in a secret value is not defined".to_owned(),
        _ => error.to_string(),
    };
    let advice = match error {
        ExpandError::Undefined(_) => {
            "; define it, give it a default as in ${NAME:=value}, or write $${ to keep the text"
        }
        ExpandError::Syntax(_) => "; write $${ to keep the text",
        _ => "",
    };
    let place = if search.path.0.is_empty() { String::new() } else { format!("{}: ", search.path) };
    format!("{place}{cause}{advice}")
}

/// Looks for the first string that gives the error by itself.
struct Search<'a> {
    error: &'a ExpandError,
    variables: &'a Variables,
    allowance: Allowance,
    path: FieldPath,
}

impl Search<'_> {
    /// Returns whether that string is secret, and leaves the public part of the way to it in `path`.
    fn find(&mut self, value: &Value, secret: &SecretFields) -> Option<bool> {
        match value {
            Value::String(text) => {
                let error = expand(text, self.variables, &mut self.allowance).err()?;
                (error == *self.error).then(|| !secret.is_nothing())
            }
            Value::Array(items) => items
                .iter()
                .enumerate()
                .find_map(|(index, item)| self.enter(FieldStep::Index(index), item, &secret.of_item(item))),
            Value::Object(fields) => {
                fields.iter().find_map(|(key, value)| self.enter(FieldStep::Key(key.clone()), value, secret.field(key)))
            }
            _ => None,
        }
    }

    fn enter(&mut self, step: FieldStep, value: &Value, secret: &SecretFields) -> Option<bool> {
        let is_secret = self.find(value, secret)?;
        if *secret != SecretFields::Everything {
            self.path.0.insert(0, step);
        }
        Some(is_secret)
    }
}
