//! The lines that show how one field differs. `diff` and `audit` share them, for a terminal and for a page.

use std::time::Duration;

use desiredconfig_core::api::Drift;
use similar::{ChangeTag, TextDiff};

const CONTEXT_LINES: usize = 2;
/// The shortest diff of two long texts takes quadratic time. After this long a coarser one, which is as complete, will do.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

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

/// Returns a manifest that is new or dropped whole, and a unified diff of one that is edited.
pub fn manifest_lines(previous: Option<&str>, manifest: Option<&str>) -> Vec<DiffLine> {
    let whole = |text: &str, sign: char, kind: LineKind| -> Vec<DiffLine> {
        text.split_terminator('\n').map(|line| DiffLine { kind, text: format!("{sign} {line}") }).collect()
    };
    match (previous, manifest) {
        (None, None) => Vec::new(),
        (None, Some(manifest)) => whole(manifest, '+', LineKind::Desired),
        (Some(previous), None) => whole(previous, '-', LineKind::Live),
        (Some(previous), Some(manifest)) if previous == manifest => {
            vec![DiffLine::message("only hidden values differ")]
        }
        (Some(previous), Some(manifest)) => unified_diff(previous, manifest),
    }
}

fn quote_if_empty(value: &str) -> &str {
    if value.is_empty() { "\"\"" } else { value }
}

fn unified_diff(live: &str, desired: &str) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(live, desired);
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
