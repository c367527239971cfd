//! The report as text: `-` is what the cluster has, `+` what the manifest makes of it.

use anstyle::Style;
use similar::{ChangeTag, TextDiff};

use super::{Report, State};
use crate::{
    api::Drift,
    cli::terminal::{BOLD, GREEN, RED, YELLOW, clean},
    manifest::key::describe,
};

const CONTEXT_LINES: usize = 2;

fn line(indent: usize, style: Style, text: &str) -> String {
    format!("{:indent$}{style}{}{style:#}\n", "", clean(text))
}

pub(super) fn text(report: &Report) -> String {
    let mut text = String::new();
    for object in &report.objects {
        let finding = &object.finding;
        let (sign, style, verdict) = match finding.sync {
            State::InSync => continue,
            State::Drifted => ("~", YELLOW, "differs"),
            State::Missing => ("+", GREEN, "would be created"),
            State::Conflict => ("!", RED, "is in conflict"),
            State::Prune => ("-", RED, "would be pruned"),
            State::Release => ("-", YELLOW, "would be released"),
        };
        let name = describe(&object.kind, &object.namespace, &object.name);
        text += &line(
            0,
            style.bold(),
            &format!("{sign} {name} {verdict}{}", if finding.unconfirmed { " (unconfirmed)" } else { "" }),
        );
        if !finding.message.is_empty() {
            text += &line(4, Style::new(), &finding.message);
        }
        finding.drift.iter().for_each(|drift| text += &field(drift));
        text.push('\n');
    }
    let how_many =
        |test: fn(&super::Finding) -> bool| report.objects.iter().filter(|object| test(&object.finding)).count();
    let (different, total) = (how_many(|finding| finding.sync != State::InSync), report.objects.len());
    text += &line(0, BOLD, &format!("{different} of {total} objects differ"));
    let unconfirmed = how_many(|finding| finding.unconfirmed);
    if unconfirmed > 0 {
        text += &line(
            0,
            YELLOW,
            &format!(
                "{unconfirmed} unconfirmed: the server could not be asked for a dry run, so the local verdict stands"
            ),
        );
    }
    text
}

fn field(drift: &Drift) -> String {
    let by = drift.manager.as_ref().map(|manager| format!("  (set by {manager})")).unwrap_or_default();
    let mut text = line(4, BOLD, &format!("{}{by}", drift.path));
    let (live, desired) = (drift.live.as_deref(), drift.desired.as_deref());
    if !live.iter().chain(&desired).any(|value| value.contains('\n')) {
        for (sign, style, value) in [("-", RED, live), ("+", GREEN, desired)] {
            text.extend(
                value.map(|value| line(6, style, &format!("{sign} {}", if value.is_empty() { "\"\"" } else { value }))),
            );
        }
        return text;
    }
    let lines = TextDiff::from_lines(live.unwrap_or_default(), desired.unwrap_or_default());
    for hunk in lines.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        text += &line(6, Style::new().dimmed(), &hunk.header().to_string());
        for change in hunk.iter_changes() {
            let (sign, style) = match change.tag() {
                ChangeTag::Delete => ("-", RED),
                ChangeTag::Insert => ("+", GREEN),
                ChangeTag::Equal => (" ", Style::new()),
            };
            let content = change.value().strip_suffix('\n');
            let end =
                if content.is_none() && change.tag() != ChangeTag::Equal { "  (no newline at the end)" } else { "" };
            text += &line(6, style, &format!("{sign} {}{end}", content.unwrap_or(change.value())));
        }
    }
    text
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
        let plain = anstream::adapter::strip_str(&field(&drift)).to_string();
        let lines: Vec<_> = plain.lines().map(str::trim).collect();
        assert_eq!(
            lines,
            [".data.file  (set by kubectl-edit)", "@@ -2,5 +2,5 @@", "2", "3", r"- \u{1b}[2J", "+ 4", "5", "6"]
        );
    }
}
