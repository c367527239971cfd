//! Replaces the expressions in a text with their values. A value is never searched for further expressions.

use super::{
    glob::matching_prefix,
    syntax::{End, Expression, Operator, Parser, Piece, SyntaxError},
    variables::Variables,
};
use crate::manifest::sources::MAX_BYTES;

/// Stands for whatever is made from a secret. It is a string in any place of a YAML text, and is valid base64.
pub const PLACEHOLDER: &str = "secretValueQ7xK2mZ9pW4vB";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ExpandError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("the variable {0} is not defined")]
    Undefined(String),
    #[error("the value of the variable {0} is not UTF-8 text")]
    NotText(String),
    #[error("a substring of the variable {0} has a negative length, or splits a character")]
    InvalidSubstring(String),
    #[error("the variables take the sources past the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

/// How many more bytes the expressions of one config may read and write. Matching a pattern reads the value once for each
/// byte of the pattern.
pub struct Allowance(usize);

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_BYTES)
    }
}

impl Allowance {
    fn spend(&mut self, bytes: usize) -> Result<(), ExpandError> {
        self.0 = self.0.checked_sub(bytes).ok_or(ExpandError::TooLarge)?;
        Ok(())
    }
}

pub struct Expansion {
    pub text: String,
    /// The text with [`PLACEHOLDER`] for each expression that depends on a secret variable, if any does.
    pub without_secrets: Option<String>,
}

struct Evaluated {
    text: String,
    is_secret: bool,
}

pub fn expand(text: &str, variables: &Variables, allowance: &mut Allowance) -> Result<Expansion, ExpandError> {
    let mut expansion = Expansion { text: String::with_capacity(text.len()), without_secrets: None };
    let mut parser = Parser::new(text);
    while let Some(piece) = parser.next_piece()? {
        let Evaluated { text, is_secret } = evaluate(piece, variables, allowance)?;
        if is_secret {
            allowance.spend(PLACEHOLDER.len())?;
            expansion.without_secrets.get_or_insert_with(|| expansion.text.clone()).push_str(PLACEHOLDER);
        } else if let Some(without_secrets) = &mut expansion.without_secrets {
            without_secrets.push_str(&text);
        }
        expansion.text.push_str(&text);
    }
    Ok(expansion)
}

fn evaluate(piece: Piece, variables: &Variables, allowance: &mut Allowance) -> Result<Evaluated, ExpandError> {
    let Expression { name, operator, arguments } = match piece {
        Piece::Text(text) => return Ok(Evaluated { text, is_secret: false }),
        Piece::Expression(expression) => *expression,
    };
    // As in Flux, a default is evaluated even if it is not needed.
    let arguments = arguments.into_iter().map(|argument| evaluate(argument, variables, allowance));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    let (value, is_secret) = match variables.get(name) {
        Some(found) => (found.text.as_deref().ok_or_else(|| ExpandError::NotText(name.to_owned()))?, found.is_secret),
        None if operator == Operator::Default || variables.allows_undefined() => ("", false),
        None => return Err(ExpandError::Undefined(name.to_owned())),
    };
    let uses_arguments = operator != Operator::Default || value.is_empty();
    let is_secret = is_secret || (uses_arguments && arguments.iter().any(|argument| argument.is_secret));
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
    allowance.spend(cost(operator, value, &arguments))?;
    let text = apply(operator, value, &arguments).ok_or_else(|| ExpandError::InvalidSubstring(name.to_owned()))?;
    Ok(Evaluated { text, is_secret })
}

/// Returns about the most that the operator reads or writes.
fn cost(operator: Operator, value: &str, arguments: &[&str]) -> usize {
    let repeated = match (operator, arguments) {
        (Operator::Trim { .. }, [pattern]) => value.len().saturating_mul(pattern.len()),
        (Operator::ReplaceAll, [from, to]) => value.matches(from).count().saturating_mul(to.len()),
        _ => 0,
    };
    repeated.saturating_add(value.len() + arguments.iter().map(|argument| argument.len()).sum::<usize>())
}

/// Returns `None` for a substring that does not exist.
fn apply(operator: Operator, value: &str, arguments: &[&str]) -> Option<String> {
    let replacement = arguments.get(1).copied().unwrap_or_default();
    Some(match (operator, arguments) {
        (Operator::Default, _) if value.is_empty() => arguments.concat(),
        (Operator::Length, _) => value.len().to_string(),
        (Operator::Substring, [offset, length @ ..]) => substring(value, offset, length.first().copied())?.to_owned(),
        (Operator::Upper, _) => value.chars().map(upper).collect(),
        (Operator::Lower, _) => value.chars().map(lower).collect(),
        (Operator::UpperFirst, _) => value.chars().take(1).map(upper).chain(value.chars().skip(1)).collect(),
        (Operator::LowerFirst, _) => value.chars().take(1).map(lower).chain(value.chars().skip(1)).collect(),
        (Operator::Trim { end, is_longest }, [pattern]) => trim(value, pattern, end, is_longest).to_owned(),
        (Operator::ReplaceFirst, [from, ..]) => value.replacen(from, replacement, 1),
        (Operator::ReplaceAll, [from, ..]) => value.replace(from, replacement),
        // With no replacement written, Flux leaves the value as it is.
        (Operator::ReplaceAt(End::Prefix), [from, to]) => {
            value.strip_prefix(from).map_or_else(|| value.to_owned(), |rest| format!("{to}{rest}"))
        }
        (Operator::ReplaceAt(End::Suffix), [from, to]) => {
            value.strip_suffix(from).map_or_else(|| value.to_owned(), |rest| format!("{rest}{to}"))
        }
        _ => value.to_owned(),
    })
}

/// Go maps one character to one, so `ß` stays.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(character) } else { character }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Counts in bytes. An argument that is no number gives the whole value.
fn substring<'a>(value: &'a str, offset: &str, length: Option<&str>) -> Option<&'a str> {
    let (Ok(offset), Ok(length)) = (offset.parse::<isize>(), length.map_or(Ok(isize::MAX), str::parse)) else {
        return Some(value);
    };
    let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset));
    let end = start.checked_add_signed(length)?;
    if end >= value.len() { value.get(start.min(value.len())..) } else { value.get(start..end) }
}

/// For a suffix, Flux reverses the pattern character by character. A class or an escape therefore does not work there.
fn trim<'a>(value: &'a str, pattern: &str, end: End, is_longest: bool) -> &'a str {
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    match end {
        End::Prefix => value.split_at(matching_prefix(pattern, value, is_longest).unwrap_or(0)).1,
        End::Suffix => {
            let length = matching_prefix(&reversed(pattern), &reversed(value), is_longest).unwrap_or(0);
            value.split_at(value.len() - length).0
        }
    }
}
