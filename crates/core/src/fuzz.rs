//! The properties that our parsers must have for any input. `cargo fuzz` searches for a counterexample, and the test
//! replays the seeds in `fuzz/seeds`, where each finding is kept.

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
    manifest::{flatten::flatten_documents, read, sources::unpack, yaml},
    source::substitute::{self, Allowance, Variables, expand},
};

/// A printed path parses back, whether it was parsed or constructed of arbitrary words.
pub fn path(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    let key = Segment::Key(vec![(text.clone(), text.clone())]);
    let constructed = Path(vec![Segment::Field(text.clone()), Segment::SetMember(text.clone()), key]);
    for path in text.parse::<Path>().into_iter().chain([constructed]) {
        assert_eq!(path.to_string().parse(), Ok(path.clone()), "{path}");
    }
}

/// A quantity equals the same amount worked out by long multiplication, and differs from its nearest neighbours.
pub fn quantity(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Some(parsed) = Quantity::parse(&text) else { return };
    let Decimal { sign, digits, exponent } = to_decimal(text.trim()).expect("what parses is a quantity");
    let parse = |digits: &str, exponent: i64| Quantity::parse(&format!("{sign}{digits}e{exponent}"));
    assert!(parse(&digits, exponent).is_none_or(|same| same == parsed), "{text} is {sign}{digits}e{exponent}");
    assert_ne!(parse(&format!("{digits}1"), exponent - 1), Some(parsed));
    if digits.contains(|digit| digit != '0') {
        assert_ne!(parse(&digits, exponent + 1), Some(parsed));
    }
}

/// The amount `digits` × 10^`exponent`, with no bound on the number of digits.
struct Decimal<'a> {
    sign: &'a str,
    digits: String,
    exponent: i64,
}

/// Parses a quantity independently of [`Quantity::parse`].
fn to_decimal(text: &str) -> Option<Decimal<'_>> {
    let (sign, rest) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = rest.strip_suffix(suffix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    // The least significant digit comes first.
    let mut digits: Vec<u32> =
        whole.chars().chain(fraction.chars()).rev().map(|c| c.to_digit(10)).collect::<Option<_>>()?;
    if digits.is_empty() {
        return None;
    }
    let mut exponent = -i64::try_from(fraction.len()).ok()?;
    if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|name| *name == suffix) {
        for _ in 0..=power {
            multiply_by_1024(&mut digits);
        }
    } else if let Some(step) = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|name| *name == suffix)
    {
        exponent += 3 * i64::try_from(step).ok()? - 9;
    } else {
        exponent += suffix.strip_prefix(['e', 'E'])?.parse::<i64>().ok()?;
    }
    Some(Decimal { sign, digits: digits.iter().rev().map(u32::to_string).collect(), exponent })
}

fn multiply_by_1024(digits: &mut Vec<u32>) {
    digits.extend([0; 4]);
    let mut carry = 0;
    for digit in digits {
        let product = *digit * 1024 + carry;
        *digit = product % 10;
        carry = product / 10;
    }
}

/// The input is two `FieldsV1` values. Where they are as a server writes them, they unite and subtract as sets do.
pub fn fields(input: &[u8]) {
    let mut values = serde_json::Deserializer::from_slice(input).into_iter::<Value>().map_while(Result::ok);
    let (Some(left), Some(right)) = (values.next(), values.next()) else { return };
    let mut union = left.clone();
    fields::unite(&mut union, &right);
    let mut difference = left.clone();
    let has_difference = Fields::read(&right).subtract_from(&mut difference);

    let left_paths = member_paths(&left);
    let right_paths = member_paths(&right);
    let mut spellings = BTreeMap::new();
    if is_canonical(&left, &mut spellings) && is_canonical(&right, &mut spellings) {
        assert_eq!(member_paths(&union), &left_paths | &right_paths);
        let difference_paths = if has_difference { member_paths(&difference) } else { BTreeSet::new() };
        assert_eq!(difference_paths, &left_paths - &right_paths);
    }
}

/// Returns the paths in a `FieldsV1` value, and checks that each parses back when printed.
fn member_paths(fields_v1: &Value) -> BTreeSet<Path> {
    let mut found = BTreeSet::new();
    let mut pending = vec![(Path::default(), Fields::read(fields_v1))];
    while let Some((path, fields)) = pending.pop() {
        for (segment, child) in fields.children {
            let mut child_path = path.clone();
            child_path.0.push(segment);
            pending.push((child_path, child));
        }
        if fields.is_member {
            assert_eq!(path.to_string().parse(), Ok(path.clone()));
            found.insert(path);
        }
    }
    found
}

/// Whether every key is understood, and no two keys spell the same segment. `spellings` has the keys seen so far.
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
                let reread =
                    read::documents(printed.as_bytes(), "printed").unwrap_or_else(|error| panic!("{error}\n{printed}"));
                assert_eq!(reread.iter().map(|document| &document.value).collect::<Vec<_>>(), [value], "{printed}");
                flatten_documents(reread);
            }
        }
    }
    let is_gzip = input.starts_with(&[0x1f, 0x8b]);
    if is_gzip {
        return;
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(input).unwrap();
    let stream = gzip.finish().unwrap();
    // The input also chooses where the stream is cut.
    let cut = input.iter().map(|byte| usize::from(*byte)).sum::<usize>() % stream.len();
    let (head, tail) = stream.split_at(cut);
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
    Ok(documents
        .into_iter()
        .flat_map(|source| source.documents)
        .map(|document| document.json.parse().unwrap())
        .collect())
}

/// The input is a text with expressions. No error and no public text shows a secret variable, doubling each `$` keeps any
/// text as it is, and a manifest with the text in it is printed so that it reads back.
pub fn substitution(input: &[u8]) {
    const SECRET: &str = "hunter2";
    let text = String::from_utf8_lossy(input);
    let mut variables = Variables::default();
    for (name, value) in [("A", "a.b/c.é"), ("E", ""), ("N", "2"), ("S", SECRET)] {
        variables.set(name, Some(value), value == SECRET);
    }
    let run = |text: &str| expand(text, &variables, &mut Allowance::default());
    let shown = run(&text).map_or_else(|error| error.to_string(), |it| it.without_secrets.unwrap_or(it.text));
    assert!(!shown.contains(SECRET) || text.contains('h'), "{shown}");
    assert_eq!(run(&text.replace('$', "$$")).unwrap().text, text);

    let manifest = json!({"list": [text, [text], {&*text: [text]}], "map": {&*text: {&*text: text}}, "z": text});
    let printed = substitute::print(&manifest);
    let reread = read::documents(printed.as_bytes(), "printed").unwrap_or_else(|error| panic!("{error}\n{printed}"));
    assert_eq!(reread.iter().map(|document| &document.value).collect::<Vec<_>>(), [&manifest], "{printed}");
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
        replay("substitution", super::substitution);
    }
}
