//! What a YAML scalar means to kubectl, whose go-yaml v2 follows neither YAML 1.1 nor 1.2 exactly: `yes` and `0644`
//! are as in 1.1, `1e3` and `0o17` as in 1.2, and `1:30`, `=` and dates are strings.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::error::Cause;

/// Returns the value of a scalar without quotes or a tag.
pub(super) fn plain(text: &str) -> Result<Value, Cause> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::Bool(false),
        ".nan" | ".NaN" | ".NAN" => return Err(Cause::NotFinite),
        _ if matches!(without_sign(text), ".inf" | ".Inf" | ".INF") => return Err(Cause::NotFinite),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            parse_number(text).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    })
}

/// Returns the value of a scalar with quotes or a tag. `core_tag` is the name of a `!!` tag. Without one, the value is
/// a string.
pub(super) fn tagged(text: &str, core_tag: Option<&str>) -> Result<Value, Cause> {
    let has_tagged_type = match core_tag {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => |value: &Value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("binary") => {
            let encoded: String = text.split_whitespace().collect();
            let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| Cause::TagMismatch)?;
            return String::from_utf8(bytes).map(Value::String).map_err(|_| Cause::TagMismatch);
        }
        _ => return Ok(text.into()),
    };
    let value = plain(text)?;
    if has_tagged_type(&value) { Ok(value) } else { Err(Cause::TagMismatch) }
}

/// JSON has only string keys, so `80: http` has the key "80" and `on: push` the key "true".
pub(super) fn key(value: Value) -> Result<String, Cause> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Cause::InvalidKey),
    }
}

/// Go prints a whole float without a fraction, so `replicas: 2.0` reaches the server as an integer.
pub(super) fn from_float(float: f64) -> Value {
    const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;
    if float.fract() == 0.0 && float.abs() <= MAX_EXACT_INTEGER {
        return (float as i64).into();
    }
    // A larger whole number gets the shortest digits that give this float back, as Go prints it.
    match float.to_string().parse::<i64>() {
        Ok(integer) => integer.into(),
        Err(_) => float.into(),
    }
}

fn parse_number(text: &str) -> Option<Value> {
    if text.starts_with("._") {
        return None;
    }
    let text = text.replace('_', "");
    parse_integer(&text).or_else(|| {
        // Rust's syntax for floats is go-yaml's, plus words for infinity and NaN.
        text.parse::<f64>().ok().filter(|float| float.is_finite()).map(from_float)
    })
}

fn parse_integer(text: &str) -> Option<Value> {
    let magnitude = without_sign(text).to_ascii_lowercase();
    let (radix, digits) = [(16, "0x"), (8, "0o"), (2, "0b"), (8, "0")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, magnitude.strip_prefix(prefix)?)))
        .unwrap_or((10, &magnitude));
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') { 0_i64.checked_sub_unsigned(magnitude).map(Value::from) } else { Some(magnitude.into()) }
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}
