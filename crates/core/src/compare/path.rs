//! Paths into an object, as status, Events, the CLI and `ignore` spell them.
//!
//! `.spec.containers[name=app].image`, `.metadata.labels["a.b/c"]`, `.ports[port=53,protocol=UDP]`, `.rules[0]`,
//! `.zones[=west]` for a member of a set, and in patterns `[*]`.

use std::{borrow::Cow, fmt, str::FromStr};

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Field(String),
    /// The list item with these key fields, sorted by name. Values are compared as [`text`].
    Key(Vec<(String, String)>),
    ResolvedObject(String),
    Index(usize),
    Any,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Segment>);

/// A string as it is, anything else as JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(string) => string.into(),
        other => other.to_string().into(),
    }
}

impl Segment {
    pub fn field(name: &str) -> Self {
        Self::Field(name.to_owned())
    }

    /// Whether this segment picks the list item at `index`.
    pub fn picks(&self, index: usize, item: &Value) -> bool {
        match self {
            Self::Field(_) => false,
            Self::Key(keys) => {
                keys.iter().all(|(name, wanted)| item.get(name).map(text).unwrap_or_default() == **wanted)
            }
            Self::ResolvedObject(member) => text(item) == **member,
            Self::Index(wanted) => index == *wanted,
            Self::Any => true,
        }
    }

    /// Of list items with the same key, the last counts.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        items.iter().enumerate().rposition(|(index, item)| self.picks(index, item))
    }

    pub fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match (self, parent) {
            (Self::Field(name), _) => parent.get(name),
            (_, Value::Array(items)) => items.get(self.position(items)?),
            _ => None,
        }
    }

    pub fn find_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match (self, parent) {
            (Self::Field(name), parent) => parent.get_mut(name),
            (_, Value::Array(items)) => self.position(items).and_then(|index| items.get_mut(index)),
            _ => None,
        }
    }
}

impl Path {
    pub fn of_fields(names: &[&str]) -> Self {
        Self(names.iter().copied().map(Segment::field).collect())
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, segment| segment.find(value))
    }

    pub fn find_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, segment| segment.find_mut(value))
    }

    /// The smallest object that has `value` at this path of fields and string keys.
    pub fn wrap(&self, value: Value) -> Value {
        self.0.iter().rev().fold(value, |mut inner, segment| match segment {
            Segment::Field(name) => Value::Object([(name.clone(), inner)].into_iter().collect()),
            _ => {
                if let (Segment::Key(keys), Some(item)) = (segment, inner.as_object_mut()) {
                    item.extend(keys.iter().map(|(name, key)| (name.clone(), key.as_str().into())));
                }
                Value::Array(vec![inner])
            }
        })
    }

    /// List keys and set members are values too. Only names are left.
    pub(super) fn without_values(&self) -> Self {
        let mask = |segment: &Segment| match segment {
            Segment::Key(keys) if keys.iter().all(|(key, _)| key == "name") => segment.clone(),
            Segment::Key(_) | Segment::ResolvedObject(_) => Segment::Any,
            _ => segment.clone(),
        };
        Self(self.0.iter().map(mask).collect())
    }

    /// The field names alone, such as `spec.ports.name`.
    pub fn dotted_fields(&self) -> String {
        let names = self.0.iter().filter_map(|segment| match segment {
            Segment::Field(name) => Some(name.as_str()),
            _ => None,
        });
        names.collect::<Vec<_>>().join(".")
    }
}

fn in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '$')
}

fn in_bare_value(character: char) -> bool {
    in_name(character) || matches!(character, '.' | '/' | ':' | '@' | '+')
}

fn write_word(f: &mut fmt::Formatter<'_>, word: &str, bare: fn(char) -> bool) -> fmt::Result {
    if !word.is_empty() && word.chars().all(bare) { f.write_str(word) } else { write!(f, "{}", Value::from(word)) }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(".");
        }
        for segment in &self.0 {
            match segment {
                Segment::Field(name) if !name.is_empty() && name.chars().all(in_name) => write!(f, ".{name}")?,
                Segment::Field(name) => write!(f, "[{}]", Value::from(name.as_str()))?,
                Segment::Key(keys) => {
                    for (position, (name, value)) in keys.iter().enumerate() {
                        f.write_str(if position == 0 { "[" } else { "," })?;
                        write_word(f, name, in_name)?;
                        f.write_str("=")?;
                        write_word(f, value, in_bare_value)?;
                    }
                    f.write_str("]")?;
                }
                Segment::ResolvedObject(member) => {
                    f.write_str("[=")?;
                    write_word(f, member, in_bare_value)?;
                    f.write_str("]")?;
                }
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

#[derive(Debug, thiserror::Error, PartialEq)]
#[error("expected {expected} at character {position}")]
pub struct PathError {
    expected: &'static str,
    position: usize,
}

struct Parser<'a> {
    whole: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn error(&self, expected: &'static str) -> PathError {
        PathError { expected, position: self.whole.chars().count() - self.rest.chars().count() + 1 }
    }

    fn eat(&mut self, token: char) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn bare(&mut self, allowed: fn(char) -> bool, expected: &'static str) -> Result<String, PathError> {
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !allowed(c)).unwrap_or(self.rest.len()));
        if word.is_empty() {
            return Err(self.error(expected));
        }
        self.rest = rest;
        Ok(word.to_owned())
    }

    fn word(&mut self, allowed: fn(char) -> bool, expected: &'static str) -> Result<String, PathError> {
        if !self.rest.starts_with('"') {
            return self.bare(allowed, expected);
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let word = strings.next().and_then(Result::ok).ok_or_else(|| self.error("a complete quoted string"))?;
        self.rest = self.rest.get(strings.byte_offset()..).unwrap_or_default();
        Ok(word)
    }

    fn bracketed(&mut self) -> Result<Segment, PathError> {
        if self.eat('*') {
            return Ok(Segment::Any);
        }
        if self.eat('=') {
            return Ok(Segment::ResolvedObject(self.word(in_bare_value, "a value")?));
        }
        let quoted = self.rest.starts_with('"');
        let mut name = self.word(in_name, "`*`, an index, `key=value` or a quoted name")?;
        if !self.rest.starts_with('=') {
            return match name.parse() {
                _ if quoted => Ok(Segment::Field(name)),
                Ok(index) => Ok(Segment::Index(index)),
                Err(_) => Err(self.error("`=`, or double quotes around the name")),
            };
        }
        let mut keys = Vec::new();
        while self.eat('=') {
            keys.push((name, self.word(in_bare_value, "a value")?));
            if !self.eat(',') {
                keys.sort();
                return Ok(Segment::Key(keys));
            }
            name = self.word(in_name, "a key")?;
        }
        Err(self.error("`=`"))
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(whole: &str) -> Result<Self, PathError> {
        let mut parser = Parser { whole, rest: whole };
        let mut segments = Vec::new();
        while whole != "." && (segments.is_empty() || !parser.rest.is_empty()) {
            if parser.eat('.') {
                segments.push(Segment::Field(parser.bare(in_name, "a field name")?));
            } else if parser.eat('[') {
                segments.push(parser.bracketed()?);
                if !parser.eat(']') {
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
                1 => Segment::ResolvedObject(word(&mut random)),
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
