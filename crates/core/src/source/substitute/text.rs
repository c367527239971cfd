//! Prints a manifest as kustomize does, since Flux substitutes in that text.
//!
//! The form of each string decides what a value in it becomes: without quotes, `${N}` can turn into a number or a list.
//! Where a line is folded decides what happens to the spaces around an empty value. [`crate::manifest::yaml`] chooses
//! both otherwise.

use serde_json::Value;

use crate::manifest::read::is_plain_string;

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;
const MAX_INLINE_KEY_BYTES: usize = 128;
const INDENT: usize = 2;

pub fn to_string(manifest: &Value) -> String {
    let mut printer = Printer::default();
    printer.node(manifest, 0);
    printer.end_line();
    printer.text
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

impl Style {
    fn of(text: &str) -> Self {
        if !text.chars().all(is_printable) {
            Self::DoubleQuoted
        } else if text.contains('\n') {
            if text.ends_with(' ') || text.contains(" \n") { Self::DoubleQuoted } else { Self::Block }
        } else if !is_plain_string(text) {
            Self::DoubleQuoted
        } else if has_indicator(text) {
            Self::SingleQuoted
        } else {
            Self::Plain
        }
    }
}

/// kustomize escapes tabs, and all characters past the basic plane.
fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// Whether the text would be YAML's own syntax without quotes.
fn has_indicator(text: &str) -> bool {
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "...", "? ", "- "].iter().any(|start| text.starts_with(start))
        || matches!(text, "?" | "-" | "<<")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

#[derive(Default)]
struct Printer {
    text: String,
    column: usize,
}

impl Printer {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    fn end_line(&mut self) {
        if self.column > 0 {
            self.text.push('\n');
            self.column = 0;
        }
    }

    fn begin_line(&mut self, indent: usize) {
        self.end_line();
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    /// Prints a value that begins here, and whose further lines have this indentation.
    fn node(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (index, (key, value)) in fields.iter().enumerate() {
                    if index > 0 {
                        self.begin_line(indent);
                    }
                    self.field(key, value, indent);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.begin_line(indent);
                    }
                    self.write("- ");
                    self.node(item, indent + INDENT);
                }
            }
            Value::String(text) => self.string(text, Some(indent)),
            other => self.write(&other.to_string()),
        }
    }

    fn field(&mut self, key: &str, value: &Value, indent: usize) {
        if key.len() > MAX_INLINE_KEY_BYTES || key.contains('\n') {
            self.write("? ");
            self.string(key, Some(indent + INDENT));
            self.begin_line(indent);
            self.write(": ");
            return self.node(value, indent + INDENT);
        }
        self.string(key, None);
        self.write(":");
        let inner = if value.as_array().is_some_and(|items| !items.is_empty()) { indent } else { indent + INDENT };
        if inner == indent || value.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.begin_line(inner);
        } else {
            self.write(" ");
        }
        self.node(value, inner);
    }

    /// Without an indentation for further lines, the string stays on one.
    fn string(&mut self, text: &str, indent: Option<usize>) {
        let style = Style::of(text);
        let quote = match style {
            Style::Block => return self.block(text, indent.unwrap_or(INDENT)),
            Style::Plain => "",
            Style::SingleQuoted => "'",
            Style::DoubleQuoted => "\"",
        };
        self.write(quote);
        let mut previous = ' ';
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            let next = characters.peek().copied();
            let may_fold = character == ' '
                && previous != ' '
                && self.column > WIDTH
                && next.is_some_and(|next| next != ' ' || style == Style::DoubleQuoted);
            match (indent.filter(|_| may_fold), style, character) {
                (Some(indent), ..) => {
                    self.begin_line(indent);
                    self.write(if next == Some(' ') { "\\" } else { "" });
                }
                (_, Style::SingleQuoted, '\'') => self.write("''"),
                (_, Style::DoubleQuoted, '"' | '\\' | '\n') => self.write(&escape(character)),
                _ if !is_printable(character) => self.write(&escape(character)),
                _ => self.write(character.encode_utf8(&mut [0; 4])),
            }
            previous = character;
        }
        self.write(quote);
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.write(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        if !text.ends_with('\n') {
            self.write("-");
        } else if text == "\n" || text.ends_with("\n\n") {
            self.write("+");
        }
        self.end_line();
        for line in text.split_terminator('\n') {
            if line.is_empty() {
                self.text.push('\n');
            } else {
                self.begin_line(indent);
                self.write(line);
                self.end_line();
            }
        }
    }
}

fn escape(character: char) -> String {
    let mut named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
    match (named.find(|(it, _)| *it == character), u32::from(character)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
