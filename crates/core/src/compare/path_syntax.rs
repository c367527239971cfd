//! Prints and parses paths, as the status, Events, the CLI and `ignore` spell them.
//!
//! Examples are `.spec.containers[name=app].image`, `.metadata.labels["a.b/c"]`, `.ports[port=53,protocol=UDP]` and
//! `.rules[0]`. A member of a set is `.zones[=west]`, and in a pattern `[*]` is any item.

use std::{fmt, str::FromStr};

use serde_json::Value;

use super::path::{Path, Segment};

fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '$')
}

fn is_bare_value_char(character: char) -> bool {
    is_name_char(character) || matches!(character, '.' | '/' | ':' | '@' | '+')
}

/// Writes the word, in quotes if it has a character that may not stand bare.
fn write_word(f: &mut fmt::Formatter<'_>, word: &str, may_be_bare: fn(char) -> bool) -> fmt::Result {
    if !word.is_empty() && word.chars().all(may_be_bare) {
        f.write_str(word)
    } else {
        write!(f, "{}", Value::from(word))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(".");
        }
        for segment in &self.0 {
            match segment {
                Segment::Field(name) if !name.is_empty() && name.chars().all(is_name_char) => write!(f, ".{name}")?,
                Segment::Field(name) => write!(f, "[{}]", Value::from(name.as_str()))?,
                Segment::Key(keys) => {
                    for (position, (name, value)) in keys.iter().enumerate() {
                        f.write_str(if position == 0 { "[" } else { "," })?;
                        write_word(f, name, is_name_char)?;
                        f.write_str("=")?;
                        write_word(f, value, is_bare_value_char)?;
                    }
                    f.write_str("]")?;
                }
                Segment::SetMember(member) => {
                    f.write_str("[=")?;
                    write_word(f, member, is_bare_value_char)?;
                    f.write_str("]")?;
                }
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

/// Why a text is not a path.
#[derive(Debug, thiserror::Error, PartialEq)]
#[error("expected {expected} at character {position}")]
pub struct PathError {
    expected: &'static str,
    position: usize,
}

struct Parser<'a> {
    input: &'a str,
    /// The end of `input` that is not parsed yet.
    rest: &'a str,
}

impl Parser<'_> {
    fn error(&self, expected: &'static str) -> PathError {
        PathError { expected, position: self.input.chars().count() - self.rest.chars().count() + 1 }
    }

    /// Skips `token` if it comes next, and returns whether it did.
    fn consume(&mut self, token: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn bare_word(&mut self, allowed: fn(char) -> bool, expected: &'static str) -> Result<String, PathError> {
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !allowed(c)).unwrap_or(self.rest.len()));
        if word.is_empty() {
            return Err(self.error(expected));
        }
        self.rest = rest;
        Ok(word.to_owned())
    }

    /// Parses a bare word or a JSON string.
    fn word(&mut self, allowed: fn(char) -> bool, expected: &'static str) -> Result<String, PathError> {
        if !self.rest.starts_with('"') {
            return self.bare_word(allowed, expected);
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let Some(Ok(word)) = strings.next() else { return Err(self.error("a complete quoted string")) };
        self.rest = self.rest.get(strings.byte_offset()..).unwrap_or_default();
        Ok(word)
    }

    /// Parses what stands between `[` and `]`.
    fn bracketed_segment(&mut self) -> Result<Segment, PathError> {
        if self.consume('*') {
            return Ok(Segment::Any);
        }
        if self.consume('=') {
            return Ok(Segment::SetMember(self.word(is_bare_value_char, "a value")?));
        }
        let is_quoted = self.rest.starts_with('"');
        let mut name = self.word(is_name_char, "`*`, an index, `key=value` or a quoted name")?;
        if !self.rest.starts_with('=') {
            if is_quoted {
                return Ok(Segment::Field(name));
            }
            return match name.parse() {
                Ok(index) => Ok(Segment::Index(index)),
                Err(_) => Err(self.error("`=`, or double quotes around the name")),
            };
        }
        let mut keys = Vec::new();
        while self.consume('=') {
            keys.push((name, self.word(is_bare_value_char, "a value")?));
            if !self.consume(',') {
                keys.sort();
                return Ok(Segment::Key(keys));
            }
            name = self.word(is_name_char, "a key")?;
        }
        Err(self.error("`=`"))
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(input: &str) -> Result<Self, PathError> {
        if input == "." {
            return Ok(Self::default());
        }
        let mut parser = Parser { input, rest: input };
        let mut segments = Vec::new();
        while segments.is_empty() || !parser.rest.is_empty() {
            if parser.consume('.') {
                segments.push(Segment::Field(parser.bare_word(is_name_char, "a field name")?));
            } else if parser.consume('[') {
                segments.push(parser.bracketed_segment()?);
                if !parser.consume(']') {
                    return Err(parser.error("`]`"));
                }
            } else {
                return Err(parser.error("`.` or `[`"));
            }
        }
        Ok(Self(segments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documented_spellings_read_and_print_the_same() {
        for spelling in [
            ".spec.template.spec.containers[name=app].env[name=MODE].value",
            r#".metadata.labels["app.kubernetes.io/name"]"#,
            ".spec.ports[port=53,protocol=UDP]",
            ".spec.containers[*].volumeMounts[mountPath=/var/log]",
            r#".spec.rules[0].zones[=west].items[name="a b]"]"#,
        ] {
            assert_eq!(spelling.parse::<Path>().unwrap().to_string(), spelling);
        }
    }

    #[test]
    fn a_bad_path_says_where() {
        for (spelling, error) in [
            ("", "expected `.` or `[` at character 1"),
            ("spec.replicas", "expected `.` or `[` at character 1"),
            (".spec..x", "expected a field name at character 7"),
            (".env[name=A", "expected `]` at character 12"),
            (".labels[app]", "expected `=`, or double quotes around the name at character 12"),
            (".labels[\"app]", "expected a complete quoted string at character 9"),
        ] {
            assert_eq!(spelling.parse::<Path>().unwrap_err().to_string(), error);
        }
    }

    #[test]
    fn every_printed_path_parses_back() {
        let alphabet: Vec<char> = "ab0-_$./=,*[]\"\\ \n\u{1b}é😀".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        let word = |random: &mut fastrand::Rng| -> String {
            (0..random.usize(0..5)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        for _ in 0..20_000 {
            let segments = (0..random.usize(0..5)).map(|_| match random.u8(0..5) {
                0 => Segment::Field(word(&mut random)),
                1 => Segment::SetMember(word(&mut random)),
                2 => Segment::Index(random.usize(..100)),
                3 => Segment::Any,
                _ => {
                    let mut keys: Vec<_> =
                        (0..random.usize(1..3)).map(|_| (word(&mut random), word(&mut random))).collect();
                    keys.sort();
                    Segment::Key(keys)
                }
            });
            let path = Path(segments.collect());
            assert_eq!(path.to_string().parse(), Ok(path.clone()), "{path}");
        }
    }
}
