//! The patterns of a Git generator.

use serde_json::Value;

use super::cel::{Condition, Expr};

const WILDCARDS: [char; 4] = ['*', '?', '[', ']'];

pub struct Pattern {
    /// The parts up to the last parameter. Only the second generator of a matrix has any.
    start: Vec<Expr>,
    rest: String,
    is_file: bool,
}

impl Pattern {
    pub fn new(mut start: Vec<Expr>, is_file: bool) -> Result<Self, String> {
        let rest = start.pop_if(|part| part.as_literal().is_some());
        let rest = rest.as_ref().and_then(Expr::as_literal).unwrap_or_default();
        if start.iter().filter_map(Expr::as_literal).any(|text| text.contains(WILDCARDS)) {
            return Err("a wildcard can only come after the parameters of a path".to_owned());
        }
        // In a pattern for directories, `**` is no more than `*`.
        Ok(Self { start, rest: if is_file { rest.to_owned() } else { rest.replace("**", "*") }, is_file })
    }

    /// Returns how many folders deep its matches are, if that is known.
    pub fn depth(&self) -> Option<usize> {
        (self.start.is_empty() && !self.is_file).then(|| self.rest.split('/').count())
    }

    /// Returns a pattern of a set that matches at least as much. If the depth is known, it matches no more.
    pub fn covering(&self) -> String {
        let first = self.start.first().and_then(Expr::as_literal).unwrap_or_default();
        match (self.start.is_empty(), self.is_file) {
            (true, false) => self.rest.clone(),
            (true, true) => covering_pattern(&self.rest),
            (false, true) => covering_pattern(&format!("{first}*{}", self.rest)),
            (false, false) => {
                let folder = &first[..first.rfind('/').map_or(0, |slash| slash + 1)];
                format!("{folder}**/{}", self.rest.split_once('/').map_or("*", |(_, below)| below))
            }
        }
    }
}

/// Returns when the path matches one of the patterns.
pub fn matches_path(path: &str, patterns: &[Pattern]) -> Condition {
    let matches = |text: &str, patterns: &[&Pattern]| {
        let alternatives: Vec<_> = patterns.iter().map(|pattern| as_regex(&pattern.rest, pattern.is_file)).collect();
        Condition::When(format!("{text}.matches({})", Value::from(format!("^({})$", alternatives.join("|")))))
    };
    let (fixed, others): (Vec<_>, Vec<_>) = patterns.iter().partition(|pattern| pattern.start.is_empty());
    let mut any = if fixed.is_empty() { Condition::Never } else { matches(path, &fixed) };
    for pattern in others {
        let start = Expr::concat(pattern.start.clone());
        let has_start = Condition::When(format!("{path}.startsWith({start})"));
        any = any.or(has_start.and(matches(&format!("{path}.trimPrefix({start})"), &[pattern])));
    }
    any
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
fn covering_pattern(pattern: &str) -> String {
    let (Some(first), Some(last)) = (pattern.find(WILDCARDS), pattern.rfind(WILDCARDS)) else {
        return pattern.to_owned();
    };
    let folder = &pattern[..pattern[..first].rfind('/').map_or(0, |slash| slash + 1)];
    match pattern[last + 1..].rsplit_once('/') {
        Some((_, name)) => format!("{folder}**/{name}"),
        None => format!("{folder}**/*{}", &pattern[last + 1..]),
    }
}
