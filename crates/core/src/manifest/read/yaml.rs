//! Builds values from the YAML parser's events. serde-saphyr's own deserializer would do it by other rules than
//! kubectl's (scalars, merge order), and its errors quote the input.

use std::{borrow::Cow, collections::HashMap};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError};

use super::{
    budget::{self, Limit, MAPPING_COST, MAX_DEPTH, ParseBudget, VALUE_COST},
    error::{Cause, LineError},
    helm,
    parsed_document::ParsedDocument,
    scalar,
};
use crate::api::Json;

/// The parser's anchor ID for a node without an anchor.
const NO_ANCHOR: usize = 0;

/// Parses each document of the text, and passes it to `convert` at once.
pub(super) fn parse<T>(
    text: &str,
    budget: &mut ParseBudget,
    convert: impl Fn(ParsedDocument) -> T,
) -> Result<Vec<T>, LineError> {
    check_lines(text)?;
    let text = helm::without_pull_notices(normalize_separators(text));
    let mut builder = DocumentBuilder {
        budget,
        open: Vec::new(),
        anchors: HashMap::new(),
        line: 1,
        items: Vec::new(),
        finished: None,
    };
    let mut documents = Vec::new();
    for event in Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false }) {
        let (event, span) =
            event.map_err(|error| LineError { line: error.marker().line(), cause: syntax_cause(&error, &text) })?;
        let line = span.start.line();
        if builder.open.is_empty() {
            builder.line = line;
        }
        builder.handle(event).map_err(|cause| LineError { line, cause })?;
        if let Some(document) = builder.finished.take() {
            documents.push(convert(document));
        }
    }
    Ok(documents)
}

/// Refuses the lines that the parser would silently read otherwise than kubectl does.
fn check_lines(text: &str) -> Result<(), LineError> {
    for (number, line) in (1..).zip(text.lines()) {
        // The parser takes a NUL for the end of the text, which would drop the rest silently.
        if line.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t' && byte != b'\r') {
            return Err(LineError { line: number, cause: Cause::ControlCharacter });
        }
        if line.strip_prefix("---").is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace() && c != '#')) {
            return Err(LineError { line: number, cause: Cause::TextAfterSeparator });
        }
    }
    Ok(())
}

/// kubectl cuts a file at each line that begins with `---`, and parses the pieces as files of their own. So `---#` is a
/// separator, and a byte order mark may follow one, as where Windows files were joined. Line numbers stay as they are.
fn normalize_separators(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for (from, to) in [("\n\u{feff}", "\n"), ("\n---#", "\n--- #")] {
        if text.contains(from) {
            text = text.replace(from, to).into();
        }
    }
    match text.strip_prefix("---#") {
        Some(rest) => format!("#{rest}").into(),
        None => text,
    }
}

fn syntax_cause(error: &ScanError, text: &str) -> Cause {
    // Text from a web page has no-break spaces. They look like spaces, and the parser stumbles up to a line later.
    let mut nearby = text.lines().skip(error.marker().line().saturating_sub(2)).take(2);
    let hint = if nearby.any(|line| line.contains('\u{a0}')) {
        "; this line or the one above has a no-break space"
    } else {
        ""
    };
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => Limit::Depth.into(),
        // This is the only message that quotes the input.
        ErrorKind::UnexpectedCharacter { .. } => Cause::Yaml("a character that cannot stand here unquoted".into()),
        kind => Cause::Yaml(format!("{kind}{hint}")),
    }
}

struct DocumentBuilder<'a> {
    budget: &'a mut ParseBudget,
    /// The collections that have begun and not ended, outermost first.
    open: Vec<OpenCollection>,
    /// The anchored values of the current document, by anchor ID.
    anchors: HashMap<usize, Value>,
    /// The line on which the current document's content begins.
    line: usize,
    /// See [`ParsedDocument::items`].
    items: Vec<Json>,
    /// The document that the last event completed.
    finished: Option<ParsedDocument>,
}

struct OpenCollection {
    content: Collection,
    anchor: usize,
}

enum Collection {
    List(Vec<Value>),
    Mapping {
        entries: Map<String, Value>,
        /// The key that waits for its value.
        pending_key: Option<Key>,
    },
}

enum Key {
    Name(String),
    /// The merge key, `<<`.
    Merge,
}

impl DocumentBuilder<'_> {
    fn handle(&mut self, event: Event<'_>) -> Result<(), Cause> {
        match event {
            Event::DocumentStart { .. } => self.anchors.clear(),
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Collection::List(Vec::new()), anchor_id, VALUE_COST)?;
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Collection::Mapping { entries: Map::new(), pending_key: None }, anchor_id, MAPPING_COST)?;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(OpenCollection { content, anchor }) = self.open.pop() else { return Ok(()) };
                let value = match content {
                    Collection::List(items) => Value::Array(items),
                    Collection::Mapping { entries, .. } => Value::Object(entries),
                };
                self.add(value, anchor)?;
            }
            Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                self.budget.spend(VALUE_COST + text.len())?;
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let core_tag = tag.as_ref().and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
                let is_merge_key = text == "<<" && (is_plain || core_tag.as_deref() == Some("merge"));
                if is_merge_key
                    && let Some(Collection::Mapping { pending_key, .. }) =
                        self.open.last_mut().map(|open| &mut open.content)
                    && pending_key.is_none()
                {
                    *pending_key = Some(Key::Merge);
                    return Ok(());
                }
                let value = if is_plain { scalar::plain(&text)? } else { scalar::tagged(&text, core_tag.as_deref())? };
                self.add(value, anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id).ok_or(Cause::AliasCycle)?;
                self.budget.spend_on_copy(value)?;
                if self.open.len() + budget::depth(value) > MAX_DEPTH {
                    return Err(Limit::Depth.into());
                }
                self.add(value.clone(), NO_ANCHOR)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, content: Collection, anchor: usize, cost: usize) -> Result<(), Limit> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Limit::Depth);
        }
        self.open.push(OpenCollection { content, anchor });
        self.budget.spend(cost)
    }

    /// Puts a finished value where it belongs. Of two entries with one key the last counts, as it does for kubectl.
    fn add(&mut self, value: Value, anchor: usize) -> Result<(), Cause> {
        if anchor != NO_ANCHOR {
            self.budget.spend_on_copy(&value)?;
            self.anchors.insert(anchor, value.clone());
        }
        let is_top_level = self.open.len() == 1;
        let is_stored_as_text = self.is_in_top_level_items();
        let Some(parent) = self.open.last_mut() else { return self.finish_document(value) };
        match &mut parent.content {
            Collection::List(_) if is_stored_as_text => self.items.push(Json::from(&value)),
            Collection::List(items) => items.push(value),
            Collection::Mapping { entries, pending_key } => match pending_key.take() {
                None => {
                    if is_top_level && value == "items" {
                        self.items.clear();
                    }
                    *pending_key = Some(Key::Name(scalar::key(value)?));
                }
                Some(Key::Name(name)) => {
                    if is_top_level && overwrites_another_manifest(entries, &name, &value) {
                        return Err(Cause::MissingSeparator);
                    }
                    entries.insert(name, value);
                }
                Some(Key::Merge) => merge(entries, value)?,
            },
        }
        Ok(())
    }

    /// Whether the next value goes directly into the document's `items`, and may be taken out of it. It may not if the
    /// list or the document has an anchor, because an alias to either would lack what is taken out.
    fn is_in_top_level_items(&self) -> bool {
        let [document, list] = &self.open[..] else { return false };
        let is_items = matches!(&document.content, Collection::Mapping { pending_key: Some(Key::Name(key)), .. } if key == "items");
        is_items && document.anchor == NO_ANCHOR && list.anchor == NO_ANCHOR
    }

    fn finish_document(&mut self, value: Value) -> Result<(), Cause> {
        if !value.is_null() {
            self.budget.count_document()?;
            self.finished = Some(ParsedDocument::new(self.line, value, std::mem::take(&mut self.items)));
        }
        Ok(())
    }
}

/// Whether this entry gives the document a second kind or name, which means that a `---` is missing. kubectl would
/// apply only the last manifest, and here the ones before it would be pruned.
fn overwrites_another_manifest(document: &Map<String, Value>, key: &str, value: &Value) -> bool {
    match (key, document.get(key)) {
        ("kind", Some(earlier)) => earlier != value,
        ("metadata", Some(earlier)) => earlier.get("name").is_some_and(|name| Some(name) != value.get("name")),
        _ => false,
    }
}

/// Applies a merge key. In a list of mappings the first wins. Against YAML's rule, but as in kubectl, a merge overrides
/// the keys above it.
fn merge(into: &mut Map<String, Value>, value: Value) -> Result<(), Cause> {
    let sources = match value {
        Value::Array(items) => items,
        single => vec![single],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(entries) = source else { return Err(Cause::InvalidMerge) };
        into.extend(entries);
    }
    Ok(())
}
