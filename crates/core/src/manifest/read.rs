//! Reads files as kubectl reads them. An error gives a place and a cause, and never any of the text, which may be a
//! Secret.

mod budget;
mod error;
mod helm;
mod json;
mod parsed_document;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::borrow::Cow;

pub use budget::ParseBudget;
use encoding_rs::UTF_8;
pub use error::ReadError;
use serde_json::Value;

use self::{
    error::{Cause, LineError, count_line_breaks},
    parsed_document::ParsedDocument,
};
use super::{
    document::{CompactDocument, Document},
    flatten,
};

/// Returns the documents of one file, in order and without the empty ones. `name` is used in messages.
pub fn documents(bytes: &[u8], name: &str) -> Result<Vec<Document>, ReadError> {
    documents_within(bytes, name, &mut ParseBudget::default())
}

/// Does the same as [`documents`], for files that are held in memory together and so share one budget.
pub fn documents_within(bytes: &[u8], name: &str, budget: &mut ParseBudget) -> Result<Vec<Document>, ReadError> {
    read_each(bytes, name, budget, |origin, parsed| Document {
        origin,
        value: parsed.into_value(),
        from_secret: false,
        secret_fields: None,
    })
}

/// Returns the documents of one file as JSON text, with lists opened. Only one manifest is held parsed at any time.
pub fn compact_documents(
    bytes: &[u8],
    name: &str,
    from_secret: bool,
    budget: &mut ParseBudget,
) -> Result<Vec<CompactDocument>, ReadError> {
    let to_compact = |origin: String, parsed: ParsedDocument| {
        if parsed.items.is_empty() || !flatten::is_list(&parsed.value) {
            return vec![Document { origin, value: parsed.into_value(), from_secret, secret_fields: None }.into()];
        }
        let list = Document { origin, value: parsed.value, from_secret, secret_fields: None };
        let items = parsed.items.into_iter().map(|item| parsed_document::parse_item(&item));
        items.enumerate().map(|(index, item)| flatten::item_document(&list, index, item).into()).collect()
    };
    Ok(read_each(bytes, name, budget, to_compact)?.into_iter().flatten().collect())
}

/// Returns the documents of one file, which need not be manifests or even mappings.
pub fn values(bytes: &[u8], name: &str, budget: &mut ParseBudget) -> Result<Vec<Value>, ReadError> {
    parse(&decode_text(bytes, name)?, budget, ParsedDocument::into_value).map_err(|error| error.in_file(name))
}

/// Passes each document to `convert`, with its origin, as soon as it is parsed.
fn read_each<T>(
    bytes: &[u8],
    name: &str,
    budget: &mut ParseBudget,
    convert: impl Fn(String, ParsedDocument) -> T,
) -> Result<Vec<T>, ReadError> {
    let convert_mapping = |parsed: ParsedDocument| match parsed.value {
        Value::Object(_) => Ok(convert(format!("{name}:{}", parsed.line), parsed)),
        Value::Array(_) => Err(LineError { line: parsed.line, cause: Cause::NotAMapping("a list") }),
        _ => Err(LineError { line: parsed.line, cause: Cause::NotAMapping("a single value") }),
    };
    let text = decode_text(bytes, name)?;
    let documents = parse(&text, budget, convert_mapping).map_err(|error| error.in_file(name))?;
    documents.into_iter().map(|document| document.map_err(|error| error.in_file(name))).collect()
}

/// Whether the text is read as that very string if it has no quotes and none of YAML's own syntax.
pub fn is_plain_string(text: &str) -> bool {
    scalar::plain(text).is_ok_and(|value| value.is_string())
}

/// Decodes a file as UTF-8, or as its byte order mark says, without parsing it.
///
/// Invalid bytes are an error. kubectl replaces them silently, which would change a value.
pub fn decode_text<'a>(bytes: &'a [u8], name: &str) -> Result<Cow<'a, str>, ReadError> {
    let (text, encoding, has_invalid_bytes) = UTF_8.decode(bytes);
    if !has_invalid_bytes {
        return Ok(text);
    }
    // The line is that of the first replacement character, even if the file itself had that one.
    let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = count_line_breaks(valid.as_bytes()) + 1;
    Err(LineError { line, cause: Cause::Encoding(encoding.name()) }.in_file(name))
}

/// Text that opens with a brace is a stream of JSON objects or, failing that, YAML in flow style.
fn parse<T>(text: &str, budget: &mut ParseBudget, convert: impl Fn(ParsedDocument) -> T) -> Result<Vec<T>, LineError> {
    if !text.trim_start().starts_with('{') {
        return yaml::parse(text, budget, convert);
    }
    let budget_before = budget.clone();
    let json_error = match json::parse(text, budget, &convert) {
        Err(error) if matches!(error.cause, Cause::Json(_)) => error,
        result => return result,
    };
    *budget = budget_before;
    // The parser that came further is the one that the author wrote for.
    yaml::parse(text, budget, convert)
        .map_err(|yaml_error| if yaml_error.line > json_error.line { yaml_error } else { json_error })
}
