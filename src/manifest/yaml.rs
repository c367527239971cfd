//! Prints YAML that every reader takes the same way. kubectl, kustomize and YAML 1.2 disagree on what `yes`, `0644`,
//! `1e3`, `1:30` or `=` mean, so a string goes unquoted only where none of them could see anything else in it.

use serde_json::{Map, Value};

const FIRST_KEYS: [&str; 3] = ["apiVersion", "kind", "metadata"];
const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
/// YAML allows 1,024 characters for a key without the `?` indicator.
const MAX_SIMPLE_KEY: usize = 1000;

/// One document, without a `---`, ending in a line break. Keys are sorted, so equal values give equal text.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    write(&mut out, value, 0);
    out
}

/// Writes from the current position to the end of the value's last line. Further lines get `indent` spaces.
fn write(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => write_mapping(out, map, indent),
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write(out, item, indent + 2);
            }
        }
        Value::String(text) if suits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent.max(2) });
                out.extend([line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&one_line(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn write_mapping(out: &mut String, map: &Map<String, Value>, indent: usize) {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_key(|&(key, _)| (!FIRST_KEYS.contains(&key.as_str()), key));
    for (index, (key, value)) in entries.into_iter().enumerate() {
        pad(out, if index == 0 { 0 } else { indent });
        let key = one_line(key);
        if key.len() > MAX_SIMPLE_KEY {
            out.extend(["? ", &key, "\n"]);
            pad(out, indent);
        } else {
            out.push_str(&key);
        }
        let (below, indent) = match value {
            Value::Object(map) => (!map.is_empty(), indent + 2),
            Value::Array(items) => (!items.is_empty(), indent),
            _ => (false, indent + 2),
        };
        out.push_str(if below { ":\n" } else { ": " });
        pad(out, if below { indent } else { 0 });
        write(out, value, indent);
    }
}

fn pad(out: &mut String, spaces: usize) {
    out.extend(std::iter::repeat_n(' ', spaces));
}

/// Several lines, with no white space that would need an indicator, or that an editor would trim.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|c| c == '\n' || c == '\t' || is_printable(c))
}

fn one_line(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if is_printable(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn is_plain(text: &str) -> bool {
    let starts_well = if text.starts_with(|c: char| c.is_ascii_digit()) {
        // `500m` and `1Gi` have a letter that no number or date has.
        text.contains(|c: char| c.is_ascii_alphabetic() && !"abcdefotxz".contains(c.to_ascii_lowercase()))
    } else {
        text.strip_prefix("--").unwrap_or(text).starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
    };
    starts_well
        && !WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && text.chars().all(is_printable)
}

/// Leaves out what YAML 1.1 takes for a line break or forbids, and what reorders text on a screen.
fn is_printable(c: char) -> bool {
    !c.is_control()
        && !matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::read;

    #[test]
    fn a_manifest_is_printed_as_people_write_it() {
        let value = json!({
            "data": {"mode": "0644", "on": "yes", "script": "a\n\n  b\n", "size": "1Gi"},
            "kind": "X",
            "list": [{"args": ["--v=2", "-x"], "empty": {}}, [1, 0.5], null],
        });
        let expected = "kind: X\ndata:\n  mode: \"0644\"\n  \"on\": \"yes\"\n  script: |\n    a\n\n      b\n  size: 1Gi\n\
                        list:\n- args:\n  - --v=2\n  - \"-x\"\n  empty: {}\n- - 1\n  - 0.5\n- null\n";
        assert_eq!(to_string(&value), expected);
    }

    #[test]
    fn any_string_reads_back_as_a_key_and_as_a_value() {
        let pieces: Vec<_> = "a|y|No|0|1|e|x|_|.|-|--|---|:| |#|\n|\n|\t|\r|\"|'|\\|~|=|<<|é|\u{85}|\u{2028}|\0|😀|[|&"
            .split('|')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut texts = vec!["k".repeat(2000)];
        texts.extend((0..5000).map(|_| (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()));
        for text in texts {
            let value = json!({"map": {&text: &text}, "list": [&text, {&text: [&text]}]});
            let printed = to_string(&value);
            let documents = read::documents(printed.as_bytes(), "f").unwrap_or_else(|e| panic!("{e}\n{printed}"));
            assert_eq!(documents[0].value, value, "{printed}");
        }
    }
}
