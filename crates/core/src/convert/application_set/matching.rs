//! Label selectors and path patterns, as conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::cel::{Condition, Expr, Parameter};

/// Returns when the labels that `get` gives match the selector. No selector matches all.
pub fn selects(selector: &Value, get: impl Fn(&str) -> Result<Parameter, String>) -> Result<Condition, String> {
    let selector = Option::<LabelSelector>::deserialize(selector).map_err(|_| "it is no label selector")?;
    let LabelSelector { match_labels, match_expressions } = selector.unwrap_or_default();
    let is_one_of = |label: Parameter, values: &[String]| {
        label.is_present.and(match label.value.into_text() {
            Expr::Constant(value) => values.iter().any(|it| value == *it).into(),
            value => Condition::When(format!("{value} in {}", Value::from(values))),
        })
    };
    let mut all = Condition::Always;
    for (name, value) in match_labels.unwrap_or_default() {
        all = all.and(is_one_of(get(&name)?, &[value]));
    }
    for requirement in match_expressions.unwrap_or_default() {
        let (label, values) = (get(&requirement.key)?, requirement.values.unwrap_or_default());
        all = all.and(match &*requirement.operator {
            "In" => is_one_of(label, &values),
            "NotIn" => is_one_of(label, &values).negated(),
            "Exists" => label.is_present,
            "DoesNotExist" => label.is_present.negated(),
            other => return Err(format!("`{other}` is no operator of a label selector")),
        });
    }
    Ok(all)
}

/// Returns when the path matches one of the patterns.
pub fn matches_path(path: &str, patterns: &[&str], is_file: bool) -> Condition {
    if patterns.is_empty() {
        return Condition::Never;
    }
    let alternatives: Vec<_> = patterns.iter().map(|pattern| as_regex(pattern, is_file)).collect();
    Condition::When(format!("{path}.matches({})", Value::from(format!("^({})$", alternatives.join("|")))))
}

/// For files, Argo CD's wildcards match a `/` too.
fn as_regex(pattern: &str, is_file: bool) -> String {
    let any = if is_file { "." } else { "[^/]" };
    let mut regex = String::new();
    let mut is_in_class = false;
    for c in pattern.chars() {
        match c {
            '!' if regex.ends_with('[') && is_in_class && is_file => regex.push('^'),
            '[' | ']' => {
                is_in_class = c == '[';
                regex.push(c);
            }
            _ if is_in_class => regex.push(c),
            '*' => regex += &format!("{any}*"),
            '?' => regex += any,
            _ => regex += &regex_lite::escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    regex
}

/// Returns a pattern of a set's `files` that matches at least what Argo CD's pattern does.
pub fn covering_pattern(pattern: &str) -> String {
    const WILDCARDS: [char; 4] = ['*', '?', '[', ']'];
    let (Some(first), Some(last)) = (pattern.find(WILDCARDS), pattern.rfind(WILDCARDS)) else {
        return pattern.to_owned();
    };
    let folder = &pattern[..pattern[..first].rfind('/').map_or(0, |slash| slash + 1)];
    match pattern[last + 1..].rsplit_once('/') {
        Some((_, name)) => format!("{folder}**/{name}"),
        None => format!("{folder}**/*{}", &pattern[last + 1..]),
    }
}
