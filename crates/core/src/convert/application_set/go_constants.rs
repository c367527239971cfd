//! The functions of a Go template, for operands that are all known.

use serde_json::Value;

use crate::{convert::application::normalize, manifest::yaml};

const MAX_RESULT_BYTES: usize = 1 << 20;

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Returns `None` for a function that is not among these, and for a result that would be huge.
pub fn call(name: &str, operands: &[Value]) -> Option<Value> {
    let fits = |times: usize, bytes: usize| (times.saturating_mul(bytes) <= MAX_RESULT_BYTES).then_some(());
    let count = || usize::try_from(operands.first()?.as_u64()?).ok();
    let last = operands.last().unwrap_or(&Value::Null);
    let texts: Vec<_> = operands.iter().map(text).collect();
    Some(match (name, &texts[..]) {
        ("lower", [of]) => of.to_lowercase().into(),
        ("upper", [of]) => of.to_uppercase().into(),
        ("trim", [of]) => of.trim().into(),
        ("normalize", [of]) => normalize(of).into(),
        ("trimPrefix", [part, of]) => of.strip_prefix(part.as_str()).unwrap_or(of).into(),
        ("trimSuffix", [part, of]) => of.strip_suffix(part.as_str()).unwrap_or(of).into(),
        ("trunc", [_, of]) => of.chars().take(count()?).collect::<String>().into(),
        ("replace", [old, new, of]) => {
            fits(of.matches(old.as_str()).count(), new.len())?;
            of.replace(old.as_str(), new).into()
        }
        ("contains", [part, of]) => of.contains(part.as_str()).into(),
        ("hasPrefix", [part, of]) => of.starts_with(part.as_str()).into(),
        ("hasSuffix", [part, of]) => of.ends_with(part.as_str()).into(),
        ("quote", [_]) if last.is_null() => "".into(),
        ("quote", [of]) => Value::from(of.as_str()).to_string().into(),
        ("toJson", [_]) => last.to_string().into(),
        ("toYaml", [_]) => yaml::to_string(last).trim_end_matches('\n').into(),
        ("indent" | "nindent", [_, of]) => {
            fits(of.lines().count() + 1, count()?)?;
            let indented = format!("\n{of}").replace('\n', &format!("\n{}", " ".repeat(count()?)));
            indented[usize::from(name == "indent")..].into()
        }
        ("splitList", [separator, of]) if !separator.is_empty() => of.split(separator.as_str()).collect(),
        ("join", [separator, _]) => {
            let parts: Vec<_> = last.as_array()?.iter().map(text).collect();
            fits(parts.len(), separator.len())?;
            parts.join(separator).into()
        }
        ("first", [_]) => last.as_array()?.first().cloned().unwrap_or_default(),
        ("last", [_]) => last.as_array()?.last().cloned().unwrap_or_default(),
        ("list", _) => operands.into(),
        ("has", [_, _]) => last.as_array().is_some_and(|items| items.contains(&operands[0])).into(),
        _ => return None,
    })
}
