//! Recognises a value that a Go program has read and written back in another spelling. No schema says that a field is a
//! duration, and many do not say that one is a quantity, so this goes by the values alone.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{path::value_text, quantity::Quantity};

/// Whether the two values are the same duration, time or quantity.
pub(super) fn is_respelled(declared: &Value, live: &Value) -> bool {
    let is_scalar = |value: &Value| value.is_string() || value.is_number();
    if !is_scalar(declared) || !is_scalar(live) {
        return false;
    }
    let declared = &*value_text(declared);
    let live = &*value_text(live);
    // Go never writes a quantity as a fraction without a suffix, and 1.10 and 1.1 are two different versions.
    let has_no_suffix = |text: &str| text.ends_with(|last: char| last.is_ascii_digit());
    let may_be_versions = has_no_suffix(declared) && has_no_suffix(live) && live.contains('.');
    parse_to_same(declared, live, parse_duration)
        || parse_to_same(declared, live, |text| text.parse::<Timestamp>().ok())
        || (!may_be_versions && parse_to_same(declared, live, Quantity::parse))
}

fn parse_duration(text: &str) -> Option<SignedDuration> {
    if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() }
}

fn parse_to_same<T: PartialEq>(declared: &str, live: &str, parse: impl Fn(&str) -> Option<T>) -> bool {
    parse(declared).is_some_and(|declared| parse(live) == Some(declared))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::is_respelled;

    #[test]
    fn another_spelling_is_told_from_another_value() {
        let same = json!([
            ["12h", "12h0m0s"],
            ["90m", "1h30m0s"],
            ["1.5h", "1h30m0s"],
            ["2160h", "2160h0m0s"],
            ["0.5s", "500ms"],
            ["1500ms", "1.5s"],
            ["1us", "1µs"],
            ["0", "0s"],
            ["1000m", "1"],
            [0.5, "500m"],
            [2, "2"],
            ["1.0", "1"],
            ["1024Mi", "1Gi"],
            ["2030-01-01T01:00:00+01:00", "2030-01-01T00:00:00Z"],
        ]);
        let other = json!([
            ["12h", "6h0m0s"],
            ["1G", "1Gi"],
            ["1.10", "1.1"],
            ["1m", "1M"],
            ["60", "1m0s"],
            ["1h", "-1h"],
            [true, "true"],
            ["", "0s"],
            ["99999999999999999999h", "1h"],
        ]);
        for (pairs, expected) in [(same, true), (other, false)] {
            for pair in pairs.as_array().unwrap() {
                assert_eq!(is_respelled(&pair[0], &pair[1]), expected, "{pair}");
            }
        }
    }
}
