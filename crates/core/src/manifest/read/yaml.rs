//! Builds values from the YAML parser's events. serde-saphyr's own deserializer would do it by other rules than
//! kubectl's (scalars, merge order), and its errors quote the input.

use std::{borrow::Cow, collections::HashMap};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError};

use super::{
    budget::{self, Budget, Limit, MAPPING_COST, MAX_DEPTH, VALUE_COST},
    fault::{Cause, Fault},
    helm,
    parsed::Parsed,
    scalar,
};
use crate::api::Json;

pub(super) fn parse<T>(text: &str, budget: &mut Budget, keep: impl Fn(Parsed) -> T) -> Result<Vec<T>, Fault> {
    let text = helm::without_pull_notices(prepare(text)?);
    let mut builder =
        Builder { budget, open: Vec::new(), anchors: HashMap::new(), line: 1, items: Vec::new(), done: None };
    let mut documents = Vec::new();
    for event in Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false }) {
        let (event, span) = event.map_err(|error| (error.marker().line(), syntax(&error, &text)))?;
        let line = span.start.line();
        if builder.open.is_empty() {
            builder.line = line;
        }
        builder.take(event).map_err(|cause| (line, cause))?;
        documents.extend(builder.done.take().map(&keep));
    }
    Ok(documents)
}

/// kubectl cuts a file at each line that begins with `---`, and parses the pieces as files of their own. So `---#` is a
/// separator, and a byte order mark may follow one, as where Windows files were joined. Line numbers stay as they are.
fn prepare(text: &str) -> Result<Cow<'_, str>, Fault> {
    for (line, number) in text.lines().zip(1..) {
        // The parser takes a NUL for the end of the text, which would drop the rest silently.
        if line.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t' && byte != b'\r') {
            return Err((number, Cause::ControlCharacter));
        }
        if line.strip_prefix("---").is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace() && c != '#')) {
            return Err((number, Cause::Separator));
        }
    }
    let mut text = Cow::Borrowed(text);
    for (from, to) in [("\n\u{feff}", "\n"), ("\n---#", "\n--- #")] {
        if text.contains(from) {
            text = text.replace(from, to).into();
        }
    }
    Ok(match text.strip_prefix("---#") {
        Some(rest) => format!("#{rest}").into(),
        None => text,
    })
}

fn syntax(error: &ScanError, text: &str) -> Cause {
    // Text from a web page has these. They look like spaces, and the parser stumbles up to a line later.
    let mut nearby = text.lines().skip(error.marker().line().saturating_sub(2)).take(2);
    let hint = if nearby.any(|line| line.contains('\u{a0}')) {
        "; this line or the one above has a no-break space"
    } else {
        ""
    };
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => Limit::Depth.into(),
        // The only message that quotes the input.
        ErrorKind::UnexpectedCharacter { .. } => Cause::Yaml("a character that cannot stand here unquoted".into()),
        kind => Cause::Yaml(format!("{kind}{hint}")),
    }
}

struct Builder<'a> {
    budget: &'a mut Budget,
    /// The collections that have begun and not ended, each with its anchor (0 for none).
    open: Vec<(Collection, usize)>,
    anchors: HashMap<usize, Value>,
    /// Where the current document's content begins.
    line: usize,
    /// See [`Parsed::items`].
    items: Vec<Json>,
    done: Option<Parsed>,
}

enum Collection {
    List(Vec<Value>),
    /// With the key that waits for its value.
    Mapping(Map<String, Value>, Option<Key>),
}

enum Key {
    Name(String),
    Merge,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>) -> Result<(), Cause> {
        match event {
            Event::DocumentStart { .. } => self.anchors.clear(),
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Collection::List(Vec::new()), anchor_id, VALUE_COST)?
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Collection::Mapping(Map::new(), None), anchor_id, MAPPING_COST)?;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some((Collection::List(items), anchor)) => self.add(Value::Array(items), anchor)?,
                Some((Collection::Mapping(map, _), anchor)) => self.add(Value::Object(map), anchor)?,
                None => {}
            },
            Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                self.budget.spend(VALUE_COST + text.len())?;
                let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let core = tag.as_ref().and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
                if text == "<<"
                    && (plain || core.as_deref() == Some("merge"))
                    && let Some((Collection::Mapping(_, key @ None), _)) = self.open.last_mut()
                {
                    *key = Some(Key::Merge);
                    return Ok(());
                }
                let value = if plain { scalar::plain(&text)? } else { scalar::tagged(&text, core.as_deref())? };
                self.add(value, anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id).ok_or(Cause::AliasCycle)?;
                self.budget.spend_on_copy(value)?;
                if self.open.len() + budget::depth(value) > MAX_DEPTH {
                    return Err(Limit::Depth.into());
                }
                self.add(value.clone(), 0)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, collection: Collection, anchor: usize, cost: usize) -> Result<(), Limit> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Limit::Depth);
        }
        self.open.push((collection, anchor));
        self.budget.spend(cost)
    }

    /// Puts a finished value where it belongs. Of two entries with one key the last counts, as for kubectl.
    fn add(&mut self, value: Value, anchor: usize) -> Result<(), Cause> {
        if anchor != 0 {
            self.budget.spend_on_copy(&value)?;
            self.anchors.insert(anchor, value.clone());
        }
        let top_level = self.open.len() == 1;
        // An alias to the list or the document would lack what is taken out.
        let is_item =
            matches!(&self.open[..], [(Collection::Mapping(_, Some(Key::Name(key))), 0), (_, 0)] if key == "items");
        if matches!(&self.open[..], [(Collection::Mapping(_, None), _)]) && value == "items" {
            self.items.clear();
        }
        match self.open.last_mut() {
            Some((Collection::List(_), _)) if is_item => self.items.push(Json::from(&value)),
            Some((Collection::List(items), _)) => items.push(value),
            Some((Collection::Mapping(map, key), _)) => match key.take() {
                None => *key = Some(Key::Name(scalar::key(value)?)),
                Some(Key::Name(name)) if top_level && hides_a_manifest(map, &name, &value) => {
                    return Err(Cause::Unseparated);
                }
                Some(Key::Name(name)) => drop(map.insert(name, value)),
                Some(Key::Merge) => merge(map, value)?,
            },
            None if value.is_null() => {}
            None => {
                self.budget.count_document()?;
                self.done = Some(Parsed::new(self.line, value, std::mem::take(&mut self.items)));
            }
        }
        Ok(())
    }
}

/// Where a `---` is missing kubectl applies only the last manifest. Here the ones before it would be pruned.
fn hides_a_manifest(document: &Map<String, Value>, key: &str, value: &Value) -> bool {
    match (key, document.get(key)) {
        ("kind", Some(earlier)) => earlier != value,
        ("metadata", Some(earlier)) => earlier.get("name").is_some_and(|name| Some(name) != value.get("name")),
        _ => false,
    }
}

/// In a list of mappings the first wins. Against YAML's rule, but as in kubectl, a merge overrides the keys above it.
fn merge(into: &mut Map<String, Value>, value: Value) -> Result<(), Cause> {
    let sources = match value {
        Value::Array(items) => items,
        single => vec![single],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(entries) = source else { return Err(Cause::Merge) };
        into.extend(entries);
    }
    Ok(())
}
