//! Changes secret inputs so that whatever is made from them changes too.
//!
//! A masked value keeps its type, its length and its rough form, so that a template still renders. It is as secret as
//! the original, which can be worked out from it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Number, Value};

use crate::api::names::LAST_APPLIED;

/// These give a text its form, as in a URL, a path or a file of settings.
const SEPARATORS: &str = " \t\r\n-_./:@=,+\"'\\{}[]";
/// A shorter text without padding is too often base64 by chance.
const MIN_BASE64_CHARS: usize = 8;

/// Changes every scalar but null. The keys of maps stay.
pub fn mask(value: &mut Value) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => *number = mask_number(number),
        Value::String(text) => *text = mask_text(text),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => fields.values_mut().for_each(mask),
    }
}

/// Masks the decoded data of a Kubernetes Secret, and the copy of it in a last-applied annotation.
pub fn mask_secret(object: &mut Value) {
    if let Some(Value::Object(data)) = object.get_mut("data") {
        for value in data.values_mut() {
            match value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()) {
                Some(bytes) => *value = BASE64_STANDARD.encode(mask_bytes(&bytes)).into(),
                None => mask(value),
            }
        }
    }
    if let Some(strings) = object.get_mut("stringData") {
        mask(strings);
    }
    if let Some(annotations) = object.pointer_mut("/metadata/annotations")
        && let Some(last_applied) = annotations.get_mut(LAST_APPLIED)
    {
        mask(last_applied);
    }
}

/// Masks the content of a file, or an entry of a Secret.
pub fn mask_bytes(bytes: &[u8]) -> Vec<u8> {
    match str::from_utf8(bytes) {
        Ok(text) => mask_text(text).into_bytes(),
        Err(_) => bytes.iter().map(|byte| !byte).collect(),
    }
}

/// Masks a string. Only the empty one, `true` and `false` change their length, since templates test for those.
pub fn mask_text(text: &str) -> String {
    match text {
        "" => return "x".to_owned(),
        "true" => return "false".to_owned(),
        "false" => return "true".to_owned(),
        _ => {}
    }
    // A template that decodes the masked text must get text again.
    if let Some(decoded) = decode_base64_text(text) {
        return BASE64_STANDARD.encode(mask_characters(&decoded));
    }
    mask_characters(text)
}

fn decode_base64_text(text: &str) -> Option<String> {
    if text.len() < MIN_BASE64_CHARS && !text.ends_with('=') {
        return None;
    }
    let decoded = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
    decoded.chars().all(|character| character.is_ascii_graphic() || character.is_ascii_whitespace()).then_some(decoded)
}

fn mask_characters(text: &str) -> String {
    let is_pem_boundary = |line: &str| {
        (line.starts_with("-----BEGIN ") || line.starts_with("-----END ")) && line.trim_end().ends_with("-----")
    };
    let has_content = |line: &str| !is_pem_boundary(line) && !line.chars().all(|it| SEPARATORS.contains(it));
    if !text.lines().any(has_content) {
        return text.chars().map(mask_character).collect();
    }
    let mut masked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let keeps_line = is_pem_boundary(line);
        masked
            .extend(line.chars().map(|it| if keeps_line || SEPARATORS.contains(it) { it } else { mask_character(it) }));
    }
    masked
}

/// Hex stays hex, the case stays, and no digit becomes 0, which could not begin a number.
fn mask_character(character: char) -> char {
    let rotate = |first: u8, count: u8| char::from(first + (character as u8 - first + count / 2) % count);
    match character {
        '0' => '1',
        '1' => '2',
        '2'..='9' => char::from(character as u8 - 1),
        'a'..='f' => rotate(b'a', 6),
        'A'..='F' => rotate(b'A', 6),
        'g'..='z' => rotate(b'g', 20),
        'G'..='Z' => rotate(b'G', 20),
        '^' => '$',
        _ if character.is_ascii() => '^',
        // The neighbour takes as many bytes.
        _ => char::from_u32(u32::from(character) ^ 1).unwrap_or('^'),
    }
}

fn mask_number(number: &Number) -> Number {
    let digits: String =
        number.to_string().chars().map(|it| if it.is_ascii_digit() { mask_character(it) } else { it }).collect();
    // Only a number at the very end of the range has no masked form.
    digits.parse().unwrap_or_else(|_| 1.into())
}

/// Whether `masked` is `text` with any part of it masked. A template may have changed its case and its punctuation.
pub(super) fn is_partly_masked(text: &str, masked: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect::<Vec<_>>();
    let (text, masked) = (letters(text), letters(masked));
    text.len() == masked.len()
        && text.into_iter().zip(masked).all(|(it, masked)| [it, mask_character(it)].contains(&masked))
}
