//! The headings and lines of a diff, styled for a terminal. `diff` and `audit` share them.

use anstyle::Style;

use super::terminal::{BOLD, GREEN, RED, YELLOW, styled_line};
use crate::view::{
    field_diff::{DiffLine, LineKind},
    heading::{Heading, Tone},
};

/// How far the lines are indented below their object's heading.
const OBJECT_INDENT: usize = 4;

pub fn heading_text(heading: &Heading) -> String {
    let style = match heading.tone {
        Tone::Neutral => Style::new(),
        Tone::Adding => GREEN,
        Tone::Changing => YELLOW,
        Tone::Destructive => RED,
    };
    styled_line(0, style.bold(), &format!("{} {}", heading.sign, heading.title))
}

pub fn to_text(lines: &[DiffLine]) -> String {
    lines.iter().map(|line| styled_line(OBJECT_INDENT + line.indent(), line_style(line.kind), &line.text)).collect()
}

fn line_style(kind: LineKind) -> Style {
    match kind {
        LineKind::Message | LineKind::Context => Style::new(),
        LineKind::Path => BOLD,
        LineKind::Live => RED,
        LineKind::Desired => GREEN,
        LineKind::HunkHeader => Style::new().dimmed(),
    }
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::api::Drift;

    use super::*;
    use crate::view::field_diff::field_lines;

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
