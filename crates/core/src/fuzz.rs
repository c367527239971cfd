//! What must hold of our parsers for any input. `cargo fuzz` searches for a counterexample, and the test replays the
//! seeds in `fuzz/seeds`, where each finding is kept.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a panic is how a finding is reported")]

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{
    compare::{
        fields::{self, Fields},
        path::{Path, Segment},
        quantity::Quantity,
    },
    manifest::{flatten::flatten, read, sources::unpack, yaml},
};

/// A printed path parses back, whether it was parsed or made of arbitrary words.
pub fn path(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    let key = Segment::Key(vec![(text.clone(), text.clone())]);
    let made = Path(vec![Segment::Field(text.clone()), Segment::ResolvedObject(text.clone()), key]);
    for path in text.parse::<Path>().into_iter().chain([made]) {
        assert_eq!(path.to_string().parse(), Ok(path.clone()), "{path}");
    }
}

/// A quantity equals the same amount worked out by long multiplication, and differs from its nearest neighbours.
pub fn quantity(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Some(parsed) = Quantity::parse(&text) else { return };
    let (sign, digits, exponent) = spelled_out(text.trim()).expect("what parses is a quantity");
    let parse = |digits: &str, exponent: i64| Quantity::parse(&format!("{sign}{digits}e{exponent}"));
    assert!(parse(&digits, exponent).is_none_or(|same| same == parsed), "{text} is {sign}{digits}e{exponent}");
    assert_ne!(parse(&format!("{digits}1"), exponent - 1), Some(parsed));
    if digits.contains(|digit| digit != '0') {
        assert_ne!(parse(&digits, exponent + 1), Some(parsed));
    }
}

/// The sign, digits and power of ten of a quantity, with no bound on their number.
fn spelled_out(text: &str) -> Option<(&str, String, i64)> {
    let (sign, rest) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = rest.strip_suffix(suffix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits: Vec<u32> =
        whole.chars().chain(fraction.chars()).rev().map(|c| c.to_digit(10)).collect::<Option<_>>()?;
    digits.first()?;
    let mut exponent = -i64::try_from(fraction.len()).ok()?;
    if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|name| *name == suffix) {
        for _ in 0..=power {
            digits.extend([0; 4]);
            digits.iter_mut().fold(0, |carry, digit| {
                let product = *digit * 1024 + carry;
                *digit = product % 10;
                product / 10
            });
        }
    } else if let Some(step) = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|name| *name == suffix)
    {
        exponent += 3 * i64::try_from(step).ok()? - 9;
    } else {
        exponent += suffix.strip_prefix(['e', 'E'])?.parse::<i64>().ok()?;
    }
    Some((sign, digits.iter().rev().map(u32::to_string).collect(), exponent))
}

/// The input is two `FieldsV1` values. Where they are as a server writes them, they unite and subtract as sets do.
pub fn fields(input: &[u8]) {
    let mut values = serde_json::Deserializer::from_slice(input).into_iter::<Value>().map_while(Result::ok);
    let (Some(one), Some(other)) = (values.next(), values.next()) else { return };
    let (mut union, mut difference) = (one.clone(), one.clone());
    fields::unite(&mut union, &other);
    let anything_left = Fields::read(&other).subtract_from(&mut difference);

    let (left, right, mut spellings) = (members(&one), members(&other), BTreeMap::new());
    if is_canonical(&one, &mut spellings) && is_canonical(&other, &mut spellings) {
        assert_eq!(members(&union), &left | &right);
        assert_eq!(if anything_left { members(&difference) } else { BTreeSet::new() }, &left - &right);
    }
}

fn members(fields_v1: &Value) -> BTreeSet<Path> {
    let (mut found, mut open) = (BTreeSet::new(), vec![(Path::default(), Fields::read(fields_v1))]);
    while let Some((path, fields)) = open.pop() {
        let below = |(segment, child)| (Path([path.0.clone(), vec![segment]].concat()), child);
        open.extend(fields.children.into_iter().map(below));
        if fields.member {
            assert_eq!(path.to_string().parse(), Ok(path.clone()));
            found.insert(path);
        }
    }
    found
}

/// Every key is understood, and no two spell the same segment.
fn is_canonical(value: &Value, spellings: &mut BTreeMap<Segment, String>) -> bool {
    let Some(entries) = value.as_object() else { return false };
    entries.iter().all(|(key, child)| match Fields::read(&json!({key: {}})).children.pop_first() {
        Some((segment, _)) => spellings.entry(segment).or_insert(key.clone()) == key && is_canonical(child, spellings),
        None => key == "." && *child == json!({}),
    })
}

/// The input is the content of a source. It reads the same however it is stored, a damaged store never gives a part of
/// it, an error never quotes it, and what was read prints as YAML that reads back.
pub fn sources(input: &[u8]) {
    let plain = load(&[json!({"data": {"manifests": BASE64_STANDARD.encode(input)}})]);
    match &plain {
        Err(error) => assert!(!error.contains("hunter2"), "{error}"),
        Ok(values) => {
            for value in values {
                let printed = yaml::to_string(value);
                let again = read::documents(printed.as_bytes(), "printed").unwrap_or_else(|e| panic!("{e}\n{printed}"));
                assert_eq!(again.iter().map(|document| &document.value).collect::<Vec<_>>(), [value], "{printed}");
                flatten(again);
            }
        }
    }
    if input.starts_with(&[0x1f, 0x8b]) {
        return;
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(input).unwrap();
    let stream = gzip.finish().unwrap();
    let (head, tail) = stream.split_at(input.iter().map(|byte| usize::from(*byte)).sum::<usize>() % stream.len());
    assert_eq!(load(&[part("1/2", head), part("2/2", tail)]).ok(), plain.ok());
    for damaged in [&[part("1/2", head)][..], &[part("1/1", head)], &[part("2/2", tail), part("1/2", head)]] {
        assert!(load(damaged).is_err());
    }
}

fn part(place: &str, bytes: &[u8]) -> Value {
    json!({
        "metadata": {"annotations": {"desiredconfig.dev/pack-format": "1", "desiredconfig.dev/part": place}},
        "data": {"manifests.gz.part": BASE64_STANDARD.encode(bytes)},
    })
}

fn load(secrets: &[Value]) -> Result<Vec<Value>, String> {
    let sources = vec![json!({"secret": {"name": "source"}}); secrets.len()];
    let spec = serde_json::from_value(json!({"resourcesFrom": sources})).unwrap();
    let documents = unpack(&spec, secrets).map_err(|error| error.to_string())?;
    Ok(documents.into_iter().map(|document| document.json.parse().unwrap()).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    fn replay(target: &str, check: fn(&[u8])) {
        let folder = format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"));
        let seeds: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!seeds.is_empty());
        for seed in seeds {
            println!("{}", seed.display());
            check(&fs::read(seed).unwrap());
        }
    }

    #[test]
    fn the_properties_hold_for_every_seed_and_finding() {
        replay("path", super::path);
        replay("quantity", super::quantity);
        replay("fields", super::fields);
        replay("sources", super::sources);
    }
}
