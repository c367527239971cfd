//! The lines that show how one field differs. `diff` and `audit` share them, for a terminal and for a page.

use anstyle::Style;
use desiredconfig_core::api::Drift;
use similar::{ChangeTag, TextDiff};

use super::terminal::{BOLD, GREEN, RED, styled_line};

const CONTEXT_LINES: usize = 2;
/// How far the lines are indented below their object's heading, in a terminal.
const OBJECT_INDENT: usize = 4;

/// What a line shows, which decides its style.
#[derive(Clone, Copy)]
pub enum LineKind {
    /// A remark about the whole object.
    Message,
    /// The path of a field, and who set it.
    Path,
    /// What the cluster has.
    Live,
    /// What the manifest has.
    Desired,
    /// The line numbers of one hunk of a value that has several lines.
    HunkHeader,
    /// A line that both values have.
    Context,
}

/// One line below an object's heading. Its text comes from the cluster, and has not been escaped.
pub struct DiffLine {
    pub kind: LineKind,
    pub text: String,
}

impl DiffLine {
    pub fn message(text: &str) -> Self {
        Self { kind: LineKind::Message, text: text.to_owned() }
    }

    /// Returns how far the line is indented below the path of its field.
    pub fn indent(&self) -> usize {
        match self.kind {
            LineKind::Message | LineKind::Path => 0,
            LineKind::Live | LineKind::Desired | LineKind::HunkHeader | LineKind::Context => 2,
        }
    }

    fn style(&self) -> Style {
        match self.kind {
            LineKind::Message | LineKind::Context => Style::new(),
            LineKind::Path => BOLD,
            LineKind::Live => RED,
            LineKind::Desired => GREEN,
            LineKind::HunkHeader => Style::new().dimmed(),
        }
    }
}

/// Returns the lines for a terminal.
pub fn to_text(lines: &[DiffLine]) -> String {
    lines.iter().map(|line| styled_line(OBJECT_INDENT + line.indent(), line.style(), &line.text)).collect()
}

/// Returns the path of a field, and then its two values or, if either has several lines, a unified diff of them.
pub fn field_lines(drift: &Drift) -> Vec<DiffLine> {
    let path = match &drift.manager {
        Some(manager) => format!("{}  (set by {manager})", drift.path),
        None => drift.path.clone(),
    };
    let mut lines = vec![DiffLine { kind: LineKind::Path, text: path }];
    let live = drift.live.as_deref();
    let desired = drift.desired.as_deref();
    let is_multi_line = |value: Option<&str>| value.is_some_and(|value| value.contains('\n'));
    if is_multi_line(live) || is_multi_line(desired) {
        lines.extend(unified_diff(live.unwrap_or_default(), desired.unwrap_or_default()));
        return lines;
    }
    if let Some(value) = live {
        lines.push(DiffLine { kind: LineKind::Live, text: format!("- {}", quote_if_empty(value)) });
    }
    if let Some(value) = desired {
        lines.push(DiffLine { kind: LineKind::Desired, text: format!("+ {}", quote_if_empty(value)) });
    }
    lines
}

fn quote_if_empty(value: &str) -> &str {
    if value.is_empty() { "\"\"" } else { value }
}

fn unified_diff(live: &str, desired: &str) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    let diff = TextDiff::from_lines(live, desired);
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        lines.push(DiffLine { kind: LineKind::HunkHeader, text: hunk.header().to_string() });
        for change in hunk.iter_changes() {
            let (sign, kind) = match change.tag() {
                ChangeTag::Delete => ('-', LineKind::Live),
                ChangeTag::Insert => ('+', LineKind::Desired),
                ChangeTag::Equal => (' ', LineKind::Context),
            };
            let text = match change.value().strip_suffix('\n') {
                Some(content) => format!("{sign} {content}"),
                None if change.tag() == ChangeTag::Equal => format!("{sign} {}", change.value()),
                None => format!("{sign} {}  (no newline at the end)", change.value()),
            };
            lines.push(DiffLine { kind, text });
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multi_line_value_shows_the_changed_lines_and_no_control_character() {
        let file = |middle: &str| Some(format!("1\n2\n3\n{middle}\n5\n6\n7\n"));
        let drift = Drift {
            path: ".data.file".into(),
            live: file("\u{1b}[2J"),
            desired: file("4"),
            manager: Some("kubectl-edit".into()),
        };
        let plain = anstream::adapter::strip_str(&to_text(&field_lines(&drift))).to_string();
        let lines: Vec<_> = plain.lines().map(str::trim).collect();
        assert_eq!(
            lines,
            [".data.file  (set by kubectl-edit)", "@@ -2,5 +2,5 @@", "2", "3", r"- \u{1b}[2J", "+ 4", "5", "6"]
        );
    }
}
