//! Finds the values of draws in a field's text, which may be in base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::model::chart::{Draw, DrawKind};

/// A shorter value may be in a text by chance.
const MIN_SEARCHED_LENGTH: usize = 6;
const MAX_LABEL_CHARS: usize = 40;

/// Which part of a draw's value is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Whole,
    Certificate,
    Key,
}

/// One place in a text where the value of a draw stands.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Occurrence {
    /// The position of the draw in its run.
    pub draw: usize,
    pub part: Part,
    pub start: usize,
    pub end: usize,
}

/// A field's text, with the draws in it from left to right.
pub(super) struct FieldText {
    pub text: String,
    pub is_base64: bool,
    pub occurrences: Vec<Occurrence>,
}

impl Part {
    /// Returns that part without the line break at its end, which a template may trim.
    pub fn of(self, draw: &Draw) -> Option<&str> {
        let value = match self {
            Self::Whole => &draw.value,
            Self::Certificate => &draw.value["Cert"],
            Self::Key => &draw.value["Key"],
        };
        value.as_str().map(|text| text.trim_end_matches('\n'))
    }
}

/// Returns the field's text, decoded if `is_base64`.
pub(super) fn decode(value: &Value, is_base64: bool) -> Option<String> {
    let text = value.as_str()?;
    if is_base64 { String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok() } else { Some(text.to_owned()) }
}

impl FieldText {
    /// Returns `None` if the field has no value of these draws, as it is or in base64.
    pub fn find(value: &Value, draws: &[Draw]) -> Option<Self> {
        [false, true].into_iter().find_map(|is_base64| {
            let text = decode(value, is_base64)?;
            let occurrences = occurrences_in(&text, draws);
            (!occurrences.is_empty()).then_some(Self { text, is_base64, occurrences })
        })
    }

    /// Returns the text between this occurrence and the one before it.
    pub fn before(&self, position: usize) -> &str {
        let start = position.checked_sub(1).map_or(0, |previous| self.occurrences[previous].end);
        &self.text[start..self.occurrences[position].start]
    }

    /// Returns the text between this occurrence and the next.
    pub fn after(&self, position: usize) -> &str {
        let end = self.occurrences.get(position + 1).map_or(self.text.len(), |next| next.start);
        &self.text[self.occurrences[position].end..end]
    }

    /// Returns the last word before this occurrence, with what follows that word, such as `password: "`.
    pub fn label(&self, position: usize) -> &str {
        let before = self.before(position);
        let word_end = before.trim_end_matches(|c: char| !c.is_alphanumeric()).len();
        let word_start = before[..word_end].trim_end_matches(|c: char| !c.is_whitespace()).len();
        let label = &before[word_start..];
        &label[label.char_indices().rev().nth(MAX_LABEL_CHARS - 1).map_or(0, |(start, _)| start)..]
    }

    /// Returns the text with another value for each occurrence, or `None` if one is lacking.
    pub fn with_values<'a>(&self, value_of: impl Fn(&Occurrence) -> Option<&'a str>) -> Option<String> {
        let mut text = String::new();
        for (position, occurrence) in self.occurrences.iter().enumerate() {
            text.push_str(self.before(position));
            text.push_str(value_of(occurrence)?);
        }
        text.push_str(self.after(self.occurrences.len().checked_sub(1)?));
        Some(text)
    }
}

fn occurrences_in(text: &str, draws: &[Draw]) -> Vec<Occurrence> {
    let mut found = Vec::new();
    for (index, draw) in draws.iter().enumerate() {
        let parts: &[Part] = match draw.kind() {
            DrawKind::Value | DrawKind::Hash => &[Part::Whole],
            DrawKind::Certificate => &[Part::Certificate, Part::Key],
            DrawKind::Clock => &[],
        };
        for &part in parts {
            let Some(value) = part.of(draw).filter(|value| !value.is_empty()) else { continue };
            if value.len() >= MIN_SEARCHED_LENGTH || value == text {
                let starts = text.match_indices(value).map(|(start, _)| start);
                found.extend(starts.map(|start| Occurrence { draw: index, part, start, end: start + value.len() }));
            }
        }
    }
    // Where two overlap, the longer one counts, and then the one that was drawn first.
    found.sort_by_key(|occurrence| (occurrence.start, std::cmp::Reverse(occurrence.end), occurrence.draw));
    let mut end = 0;
    found.retain(|occurrence| {
        let is_free = occurrence.start >= end;
        end = if is_free { occurrence.end } else { end };
        is_free
    });
    found
}
