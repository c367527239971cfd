//! Skips the notice that Helm prints when it fetches a chart from an OCI registry. Some versions print it on standard
//! output, among the manifests:
//!
//! ```text
//! Pulled: registry.example.com/charts/web:1.0.0
//! Digest: sha256:…
//! ```
//!
//! Read as YAML these are a document of their own or, after another chart's output, two fields of its last manifest.

use std::borrow::Cow;

/// Turns each such pair of lines into comments. That keeps the line numbers, and unlike empty lines it adds nothing to
/// a `|+` block.
pub(super) fn without_pull_notices(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains("\nDigest: ") {
        return text;
    }
    let mut kept = String::with_capacity(text.len());
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let is_notice = word_after("Pulled: ", line).is_some() && lines.next_if(|next| is_digest(next)).is_some();
        kept.push_str(if is_notice { "#\n#\n" } else { line });
    }
    kept.into()
}

fn is_digest(line: &str) -> bool {
    let digest = word_after("Digest: sha", line).and_then(|word| word.split_once(':'));
    digest.is_some_and(|(_, hex)| !hex.is_empty() && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn word_after<'a>(label: &str, line: &'a str) -> Option<&'a str> {
    line.trim_end().strip_prefix(label).filter(|word| !word.contains(char::is_whitespace))
}
