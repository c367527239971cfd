//! Prints YAML that kubectl, kustomize and YAML 1.2 all read the same way. serde-saphyr quotes a string that any of
//! them could take for another type, such as `yes`, `0644` or `1:30`. This file adds the order of keys, and a few more
//! quotes.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, Tagged};

const FIRST_KEYS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// These characters reorder text on a screen, so that a review would show something other than what is applied.
const BIDI_CONTROLS: [char; 9] =
    ['\u{202A}', '\u{202B}', '\u{202C}', '\u{202D}', '\u{202E}', '\u{2066}', '\u{2067}', '\u{2068}', '\u{2069}'];

/// Prints one document, without a `---` and ending in a line break. Keys are sorted, so equal values give equal text.
pub fn to_string(value: &Value) -> String {
    // Folding would make one changed word a change of many lines.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    #[expect(clippy::expect_used, reason = "only options, tags and anchors can be refused, and no input sets those")]
    let text = serde_saphyr::to_string_with_options(&YamlValue(value), options).expect("JSON can be written as YAML");
    // The serializer leaves these characters as they are. They all stand in double quotes, where an escape means the
    // same.
    BIDI_CONTROLS.iter().fold(text, |text, &c| text.replace(c, &format!("\\u{:04X}", u32::from(c))))
}

struct YamlValue<'a>(&'a Value);

impl Serialize for YamlValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_key(|&(key, _)| (!FIRST_KEYS.contains(&key.as_str()), key));
                serializer.collect_map(entries.into_iter().map(|(key, value)| (YamlKey(key), YamlValue(value))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(YamlValue)),
            Value::String(text) if text.contains(BIDI_CONTROLS) || is_fragile_as_a_block(text) => {
                DoubleQuoted(text).serialize(serializer)
            }
            other => other.serialize(serializer),
        }
    }
}

struct YamlKey<'a>(&'a str);

impl Serialize for YamlKey<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // kubectl takes any line that begins with `---` for the end of a document.
        if self.0.starts_with("---") || self.0.contains(BIDI_CONTROLS) {
            // The serializer heeds a request for quotes only on a key that has a tag.
            return Tagged(DoubleQuoted(self.0), Some("tag:yaml.org,2002:str".into())).serialize(serializer);
        }
        serializer.serialize_str(self.0)
    }
}

/// Whether the text has several lines and white space that a block scalar may lose: at the end of a line, where an
/// editor would trim it, or at the start, where kubectl refuses a tab.
fn is_fragile_as_a_block(text: &str) -> bool {
    text.contains('\n')
        && (text.starts_with([' ', '\t', '\n'])
            || text.ends_with("\n\n")
            || text.split('\n').any(|line| line.ends_with([' ', '\t'])))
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
                        list:\n- args:\n  - --v=2\n  - -x\n  empty: {}\n- - 1\n  - 0.5\n- null\n";
        assert_eq!(to_string(&value), expected);
    }

    #[test]
    fn a_long_line_is_not_folded() {
        let line = "word ".repeat(100) + "end";
        assert_eq!(to_string(&json!({"a": line})), format!("a: {line}\n"));
    }

    #[test]
    fn what_an_editor_would_trim_or_a_screen_would_reorder_is_escaped() {
        for (text, expected) in [("a \nb", r"a \nb"), ("a\n\n", r"a\n\n"), ("a\u{202e}b\n", r"a\u202Eb\n")] {
            assert_eq!(to_string(&json!({"a": text})), format!("a: \"{expected}\"\n"));
        }
        assert!(to_string(&json!({"a\u{202e}": 1})).is_ascii());
    }

    #[test]
    fn numbers_and_any_nesting_read_back() {
        let leaves = json!([1e21, 1.5e-7, -0.25, u64::MAX, i64::MIN, {}, [], [[]], null, "a\nb", {"---": ["a\nb"]}]);
        let mut random = fastrand::Rng::with_seed(1);
        for depth in (0..95).chain([4; 200]) {
            let mut wrap = |inner: Value| match random.u8(..5) {
                0 => json!([inner, "a\nb\n"]),
                1 => json!([[], inner]),
                2 => json!({"a": inner, "b": "a\nb\n"}),
                3 => json!({"---": inner, "b": [1]}),
                _ => json!({"k".repeat(2000): inner}),
            };
            let value = json!({"v": (0..depth).fold(leaves.clone(), |inner, _| wrap(inner))});
            let printed = to_string(&value);
            let documents =
                read::documents(printed.as_bytes(), "f").unwrap_or_else(|error| panic!("{error}\n{printed}"));
            assert_eq!(documents[0].value, value, "{printed}");
        }
    }

    #[test]
    fn any_string_reads_back_as_a_key_and_as_a_value() {
        let pieces: Vec<_> = "\u{202e}|\u{a0}|...|?|a|y|No|0|1|e|x|_|.|-|--|---|:| |#|\n|\n|\t|\r|\"|'|\\|~|=|<<|é|\u{85}|\u{2028}|\0|😀|[|&"
            .split('|')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut texts = vec!["k".repeat(2000)];
        texts.extend((0..5000).map(|_| (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()));
        for text in texts {
            let value = json!({"map": {&text: &text}, "list": [&text, {&text: [&text]}], &text: &text});
            let printed = to_string(&value);
            let documents =
                read::documents(printed.as_bytes(), "f").unwrap_or_else(|error| panic!("{error}\n{printed}"));
            assert_eq!(documents[0].value, value, "{printed}");
        }
    }
}
