//! Files, read as kubectl reads them. An error gives a place and a cause and never any of the text, which may be a
//! Secret.

mod budget;
mod fault;
mod helm;
mod json;
mod parsed;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::borrow::Cow;

pub use budget::Budget;
use encoding_rs::UTF_8;
use serde_json::Value;

use self::{
    fault::{Cause, Fault, line_breaks},
    parsed::Parsed,
};
use super::{
    document::{Compact, Document},
    flatten,
};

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
    each(bytes, name, budget, |origin, parsed| Document { origin, value: parsed.whole(), from_secret: false })
}

/// The same as text, and with lists opened, so that no more than one manifest is ever parsed at a time.
pub fn compact(bytes: &[u8], name: &str, from_secret: bool, budget: &mut Budget) -> Result<Vec<Compact>, ReadError> {
    let keep = |origin: String, parsed: Parsed| {
        if parsed.items.is_empty() || !flatten::is_list(&parsed.value) {
            return vec![Document { origin, value: parsed.whole(), from_secret }.into()];
        }
        let list = Document { origin, value: parsed.value, from_secret };
        let items = parsed.items.into_iter().map(|item| item.parse().unwrap_or_default());
        items.enumerate().map(|(index, item)| flatten::member(&list, index, item).into()).collect()
    };
    Ok(each(bytes, name, budget, keep)?.into_iter().flatten().collect())
}

fn each<T>(
    bytes: &[u8],
    name: &str,
    budget: &mut Budget,
    keep: impl Fn(String, Parsed) -> T,
) -> Result<Vec<T>, ReadError> {
    let keep = |parsed: Parsed| match parsed.value {
        Value::Object(_) => Ok(keep(format!("{name}:{}", parsed.line), parsed)),
        Value::Array(_) => Err((parsed.line, Cause::NotAMapping("a list"))),
        _ => Err((parsed.line, Cause::NotAMapping("a single value"))),
    };
    let documents = decode(bytes).and_then(|text| parse(&text, budget, keep)?.into_iter().collect());
    documents.map_err(|(line, cause)| ReadError { name: name.to_owned(), line, cause })
}

/// A file that is not parsed here, as text.
pub fn text<'a>(bytes: &'a [u8], name: &str) -> Result<Cow<'a, str>, ReadError> {
    decode(bytes).map_err(|(line, cause)| ReadError { name: name.to_owned(), line, cause })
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
fn parse<T>(text: &str, budget: &mut Budget, keep: impl Fn(Parsed) -> T) -> Result<Vec<T>, Fault> {
    if !text.trim_start().starts_with('{') {
        return yaml::parse(text, budget, keep);
    }
    let unspent = budget.clone();
    match json::parse(text, budget, &keep) {
        Err(as_json @ (_, Cause::Json(_))) => {
            *budget = unspent;
            // The parser that came further is the one that the author wrote for.
            yaml::parse(text, budget, keep).map_err(|as_yaml| if as_yaml.0 > as_json.0 { as_yaml } else { as_json })
        }
        result => result,
    }
}
