//! Recovers the values of draws from objects that were there before: Helm's, another tool's, or those of a render whose
//! state is lost.

use std::collections::HashMap;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::{
    certificate::{Candidate, has_same_names, pem_blocks},
    fields::VaryingField,
    places::{Layout, RandomField},
    text::{FieldText, Part, decode},
};
use crate::model::chart::{Draw, ObjectName};

/// Helm's hashes have the cost 10. One with a much higher cost would take minutes to check.
const BCRYPT_PATTERN: &str = r"\$2[aby]\$(0\d|1[0-2])\$[./A-Za-z0-9]{53}";
const MAX_HASHES_CHECKED: usize = 8;

/// The objects as they were, by their names in this render.
pub(super) type Existing = HashMap<ObjectName, Value>;

/// One place of a draw, and the text that this field had.
struct Sighting<'a> {
    random: &'a RandomField,
    text: &'a FieldText,
    position: usize,
    old_text: String,
}

/// Returns the field's earlier value, unless it had none.
pub(super) fn old_value<'a>(existing: &'a Existing, field: &VaryingField) -> Option<&'a Value> {
    field.path.get(existing.get(&field.object)?).filter(|value| !value.is_null() && *value != "")
}

/// Returns the places of one part of a draw in objects that exist, with those in Secrets first.
fn sightings<'a>(layout: &'a Layout, existing: &Existing, draw: usize, part: Part) -> Vec<Sighting<'a>> {
    let mut found = Vec::new();
    for random in &layout.fields {
        let Some(text) = &random.text else { continue };
        let Some(old_text) = old_value(existing, &random.field).and_then(|old| decode(old, text.is_base64)) else {
            continue;
        };
        for (position, occurrence) in text.occurrences.iter().enumerate() {
            if occurrence.draw == draw && occurrence.part == part {
                found.push(Sighting { random, text, position, old_text: old_text.clone() });
            }
        }
    }
    found.sort_by_key(|sighting| !sighting.random.field.object.is_secret());
    found
}

impl Sighting<'_> {
    fn sample_value(&self) -> &str {
        let occurrence = &self.text.occurrences[self.position];
        &self.text.text[occurrence.start..occurrence.end]
    }

    /// Returns the block of PEM that stands where this one does.
    fn old_pem(&self, word: &str) -> Option<String> {
        let blocks_before = pem_blocks(&self.text.text[..self.text.occurrences[self.position].start], word).len();
        pem_blocks(&self.old_text, word).into_iter().nth(blocks_before)
    }

    fn old_plain_value(&self) -> Option<&str> {
        let Self { text, position, old_text, .. } = self;
        let (before, after) = (text.before(*position), text.after(*position));
        if text.occurrences.len() == 1
            && let Some(between) = old_text.strip_prefix(before).and_then(|rest| rest.strip_suffix(after))
            && (before.is_empty() && after.is_empty() || !between.contains(char::is_whitespace))
        {
            return Some(between);
        }
        // The text around the value has been edited, so only the word before it is left to go by.
        let label = text.label(*position);
        let label_start = text.occurrences[*position].start - label.len();
        let rest = if label.is_empty() {
            if *position == 0 { &old_text[..] } else { return None }
        } else {
            let labels_before = text.text[..label_start].matches(label).count();
            if old_text.matches(label).count() != text.text.matches(label).count() {
                return None;
            }
            &old_text[old_text.match_indices(label).nth(labels_before)?.0 + label.len()..]
        };
        let (value, following) = rest.split_at_checked(self.sample_value().len())?;
        let ends_there = following.chars().next().is_none_or(|next| !next.is_alphanumeric() || after.starts_with(next));
        (ends_there && !value.contains('\n')).then_some(value)
    }

    /// Whether the old text has a word of the value's length that the new text lacks.
    fn may_hold_the_value(&self) -> bool {
        let is_separator = |c: char| !c.is_alphanumeric() && !self.sample_value().contains(c);
        let mut words = self.old_text.split(is_separator);
        words.any(|word| word.len() == self.sample_value().len() && !self.text.text.contains(word))
    }
}

/// Returns the earlier value of a password or a key, if it is found.
pub(super) fn value(layout: &Layout, existing: &Existing, draw: usize) -> Option<Value> {
    let is_pem = layout.sample.draws[draw].function == "genPrivateKey";
    sightings(layout, existing, draw, Part::Whole).iter().find_map(|sighting| {
        let found = if is_pem { sighting.old_pem("KEY") } else { sighting.old_plain_value().map(str::to_owned) };
        found.filter(|text| !text.is_empty()).map(Value::from)
    })
}

/// Returns a field that seems to hold the earlier value of this draw, although [`value`] cannot find it there.
pub(super) fn unreadable_field<'a>(layout: &'a Layout, existing: &Existing, draw: usize) -> Option<&'a VaryingField> {
    let found = sightings(layout, existing, draw, Part::Whole);
    let mut suspects = found.iter().filter(|sighting| !sighting.random.field.path.is_mark());
    suspects.find(|sighting| sighting.may_hold_the_value()).map(|sighting| &sighting.random.field)
}

/// Returns the earlier hash, if it is one of the password that `current` is called with.
pub(super) fn hash(layout: &Layout, existing: &Existing, draw: usize, current: &Draw) -> Option<Candidate> {
    let (prefix, password) = match (&*current.function, &current.arguments[..]) {
        ("bcrypt", [password]) => (String::new(), password.as_str()?),
        ("htpasswd", [user, password]) => (format!("{}:", user.as_str()?), password.as_str()?),
        _ => return None,
    };
    let pattern = Regex::new(BCRYPT_PATTERN).ok()?;
    let found = sightings(layout, existing, draw, Part::Whole);
    let hashes = found.iter().flat_map(|sighting| pattern.find_iter(&sighting.old_text));
    // The function replaces any error by its text, so a hash that does not parse is simply not the one.
    let hash = hashes.take(MAX_HASHES_CHECKED).find(|hash| bcrypt::verify(password, hash.as_str()).unwrap_or(false))?;
    let value = format!("{prefix}{}", hash.as_str()).into();
    Some(Candidate { draw: Draw { value, ..current.clone() }, is_stand_in: false })
}

/// Returns the earlier certificate, if it is for the names that `current` is called with.
pub(super) fn certificate(layout: &Layout, existing: &Existing, draw: usize, current: &Draw) -> Option<Candidate> {
    let old_part = |part, word| sightings(layout, existing, draw, part).iter().find_map(|found| found.old_pem(word));
    let certificate = old_part(Part::Certificate, "CERTIFICATE")?;
    if !has_same_names(&certificate, current.value["Cert"].as_str()?) {
        return None;
    }
    let given_key = if current.function.ends_with("WithKey") { current.arguments.last().cloned() } else { None };
    let key = given_key.or_else(|| old_part(Part::Key, "KEY").map(Value::from));
    // Of a certificate that signs nothing and shows no key, the key does not matter.
    let is_stand_in = key.is_none() && current.issuer().is_none();
    let value = json!({"Cert": certificate, "Key": key.unwrap_or_else(|| current.value["Key"].clone())});
    Some(Candidate { draw: Draw { value, ..current.clone() }, is_stand_in })
}

/// Whether the field's earlier value has the same text around its random part as the chart now gives.
pub(super) fn has_same_frame(field: &VaryingField, old: &Value) -> bool {
    let texts = |is_base64| {
        Some([decode(&field.first, is_base64)?, decode(&field.second, is_base64)?, decode(old, is_base64)?])
    };
    let Some([first, second, old]) = texts(true).or_else(|| texts(false)) else { return true };
    let is_in_word = |c: char| c.is_alphanumeric() || "+/".contains(c);
    let common_start: String = first.chars().zip(second.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
    let end_length: usize =
        first.chars().rev().zip(second.chars().rev()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    // The two samples may share a character of the random part by chance, so only whole words count.
    old.starts_with(common_start.trim_end_matches(is_in_word))
        && old.ends_with(first[first.len() - end_length..].trim_start_matches(is_in_word))
}
