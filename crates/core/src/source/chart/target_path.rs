//! Sets one of a chart's values, as the `targetPath` of a Flux HelmRelease does.
//!
//! The path has the syntax of Helm's `--set`. The value has its types, but is never split or unescaped, since it is most
//! often a password.

use std::{fmt, str::FromStr};

use serde_json::{Map, Value};

/// Helm's own limit.
const MAX_STEPS: usize = 30;
const MAX_INDEX: usize = 1000;
/// Helm reads each number of a values file as a float, and prints this one as `1e+06`.
const FIRST_MISPRINTED_NUMBER: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct TargetPath {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    Index(usize),
}

impl FromStr for TargetPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let steps = parse_steps(text).map_err(|why| format!("targetPath {text:?} {why}"))?;
        Ok(Self { text: text.to_owned(), steps })
    }
}

fn parse_steps(text: &str) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    let mut characters = text.chars().peekable();
    loop {
        let mut key = String::new();
        while let Some(character) = characters.next_if(|it| !".[".contains(*it)) {
            key.push(match character {
                '\\' => characters.next().ok_or("ends in a backslash")?,
                '=' | ',' => return Err(format!("needs a backslash before {character}")),
                _ => character,
            });
        }
        if key.is_empty() {
            return Err("has an empty key".to_owned());
        }
        steps.push(Step::Key(key));
        while characters.next_if_eq(&'[').is_some() {
            let digits: String = std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)).collect();
            match (digits.parse(), characters.next()) {
                (Ok(index @ 0..=MAX_INDEX), Some(']')) => steps.push(Step::Index(index)),
                _ => return Err(format!("needs a number up to {MAX_INDEX} between [ and ]")),
            }
        }
        if steps.len() > MAX_STEPS {
            return Err(format!("is more than {MAX_STEPS} levels deep"));
        }
        match characters.next() {
            None => return Ok(steps),
            Some('.') => {}
            Some(_) => return Err("needs a dot after ]".to_owned()),
        }
    }
}

impl fmt::Display for TargetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TargetPath {
    pub(super) fn has_index(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Index(_)))
    }

    /// Returns values that set this path when they are merged onto the `earlier` ones, and change nothing else.
    pub(super) fn values_with(&self, value: Value, earlier: &Value) -> Value {
        nest(&self.steps, value, earlier, false)
    }
}

/// Helm merges maps, but not those within a list.
fn nest(steps: &[Step], value: Value, earlier: &Value, is_in_list: bool) -> Value {
    match steps {
        [] => value,
        [Step::Key(key), rest @ ..] => {
            let mut fields = match earlier {
                Value::Object(fields) if is_in_list => fields.clone(),
                _ => Map::new(),
            };
            fields.insert(key.clone(), nest(rest, value, &earlier[key], is_in_list));
            fields.into()
        }
        [Step::Index(index), rest @ ..] => {
            let mut items = earlier.as_array().cloned().unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Null);
            items[*index] = nest(rest, value, &earlier[index], true);
            items.into()
        }
    }
}

/// Returns the value that an entry's text stands for. A secret gets a type only if that prints as the same text.
pub(super) fn typed_value(text: &str, is_secret: bool) -> Value {
    // An editor or `echo` ends a single line with a line break. A text of several lines, such as a key, keeps its last.
    let line = text.trim_end_matches(['\r', '\n']);
    let unquoted = ['"', '\''].into_iter().find_map(|quote| line.strip_prefix(quote)?.strip_suffix(quote));
    if let Some(unquoted) = unquoted {
        return unquoted.into();
    }
    if line.contains('\n') {
        return text.into();
    }
    let is_list = |items: &&str| !is_secret && !items.contains(['{', '}', '"', '\'', '\\']) && !items.contains(": ");
    match line.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(is_list) {
        Some(items) => items.split_terminator(',').map(|item| scalar(item, is_secret)).collect(),
        None => scalar(line, is_secret),
    }
}

fn scalar(text: &str, is_secret: bool) -> Value {
    let word = if is_secret { text.to_owned() } else { text.to_ascii_lowercase() };
    match (&*word, text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) if !is_secret => Value::Null,
        (_, Ok(number)) if number.to_string() == text && number.unsigned_abs() < FIRST_MISPRINTED_NUMBER => {
            number.into()
        }
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_is_read_as_helm_reads_the_key_of_set() {
        let earlier = json!({"a": {"other": 0, "list": [{"name": "x"}]}});
        for (path, expected) in [
            ("a.b", Ok(json!({"a": {"b": 1}}))),
            (r"labels.example\.com/a\,b", Ok(json!({"labels": {"example.com/a,b": 1}}))),
            ("a.list[0].b", Ok(json!({"a": {"list": [{"name": "x", "b": 1}]}}))),
            ("a.list[2][0]", Ok(json!({"a": {"list": [{"name": "x"}, null, [1]]}}))),
            ("", Err("empty key")),
            ("a..b", Err("empty key")),
            ("a=1,b", Err("backslash before =")),
            ("a\\", Err("ends in a backslash")),
            ("a[-1]", Err("needs a number")),
            ("a[1001]", Err("needs a number")),
            ("a[0]b", Err("needs a dot")),
            (&["a"; 31].join("."), Err("levels deep")),
        ] {
            match (path.parse::<TargetPath>(), expected) {
                (Err(message), Err(cause)) => assert!(message.contains(cause), "{message}"),
                (parsed, expected) => assert_eq!(parsed.unwrap().values_with(1.into(), &earlier), expected.unwrap()),
            }
        }
    }

    #[test]
    fn a_secret_reaches_the_templates_as_it_was_written() {
        for text in ["a,b=c", "{a,b}", r"a\,b\", "007", "+7", "1e3", "12345678", "null", "True", "\"", "", "a\nb\n"] {
            assert_eq!(typed_value(text, true), text);
        }
        for (text, is_secret, expected) in [
            ("hunter2\r\n", true, json!("hunter2")),
            ("'1234'\n", true, json!("1234")),
            ("5432", true, json!(5432)),
            ("false", true, json!(false)),
            ("False", false, json!(false)),
            ("null", false, json!(null)),
            ("{a,2}", false, json!(["a", 2])),
            (r#"{"a":1}"#, false, json!(r#"{"a":1}"#)),
        ] {
            assert_eq!(typed_value(text, is_secret), expected, "{text}");
        }
    }
}
