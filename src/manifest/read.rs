//! Files, read as kubectl reads them. An error gives a place and a cause and never any of the text, which may be a
//! Secret.

mod budget;
mod fault;
mod helm;
mod json;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::borrow::Cow;

pub use budget::Budget;
use encoding_rs::UTF_8;
use serde_json::Value;

use self::fault::{Cause, Fault, line_breaks};
use super::document::Document;

#[derive(Debug, thiserror::Error)]
#[error("{name}:{line}: {cause}")]
pub struct ReadError {
    name: String,
    line: usize,
    cause: Cause,
}

/// The documents of one file, in order and without the empty ones. `name` is for messages.
pub fn documents(bytes: &[u8], name: &str) -> Result<Vec<Document>, ReadError> {
    documents_within(bytes, name, &mut Budget::default())
}

/// As [`documents`], for files that are held in memory together and so share their limits.
pub fn documents_within(bytes: &[u8], name: &str, budget: &mut Budget) -> Result<Vec<Document>, ReadError> {
    let error = |(line, cause)| ReadError { name: name.to_owned(), line, cause };
    let text = decode(bytes).map_err(error)?;
    let mut documents = Vec::new();
    for (line, value) in parse(&text, budget).map_err(error)? {
        match value {
            Value::Object(_) => {
                documents.push(Document { origin: format!("{name}:{line}"), value, from_secret: false })
            }
            Value::Array(_) => return Err(error((line, Cause::NotAMapping("a list")))),
            _ => return Err(error((line, Cause::NotAMapping("a single value")))),
        }
    }
    Ok(documents)
}

/// UTF-8, or what a byte order mark says. kubectl replaces invalid bytes silently; that would change a value.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    match UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            // The line is that of the first replacement character, even if the file itself had that one.
            let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            Err((line_breaks(valid.as_bytes()) + 1, Cause::Encoding(encoding.name())))
        }
    }
}

/// Text that opens with a brace is a stream of JSON objects or, failing that, YAML in flow style.
fn parse(text: &str, budget: &mut Budget) -> Result<Vec<(usize, Value)>, Fault> {
    if !text.trim_start().starts_with('{') {
        return yaml::parse(text, budget);
    }
    let unspent = budget.clone();
    match json::parse(text, budget) {
        Err(as_json @ (_, Cause::Json(_))) => {
            *budget = unspent;
            // The parser that came further is the one that the author wrote for.
            yaml::parse(text, budget).map_err(|as_yaml| if as_yaml.0 > as_json.0 { as_yaml } else { as_json })
        }
        result => result,
    }
}
