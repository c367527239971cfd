//! The report as a comment on a pull request.
//!
//! Text from a repository or a cluster appears only in fenced blocks, or with its punctuation as entities inside
//! `<code>`. So it can make no link, mention, table cell or HTML.

use std::collections::{BTreeMap, HashSet};

use desiredconfig_core::model::Verb;

use crate::{
    cli::terminal::escape_controls,
    view::{
        alike::{Alike, alike},
        diff::{ObjectReport, ObjectState, Report},
        field_diff::{DiffLine, LineKind},
        heading::{Heading, unconfirmed_note},
    },
};

/// GitHub takes 65,536 characters. No character has less than a byte, and the rest is room for the last note.
const MAX_BYTES: usize = 64_500;
/// The limit for the table, and for each list of messages.
const MAX_SECTION_BYTES: usize = 8_000;
const MAX_LINE_BYTES: usize = 1_000;
const MAX_LINES_OF_OBJECT: usize = 150;
const COLUMNS: [&str; 6] = ["Delete", "Create", "Update", "Move", "Release", "Other"];

/// One object that the merge affects.
struct Change<'a> {
    config: Option<&'a str>,
    /// Its position in [`COLUMNS`].
    column: usize,
    heading: String,
    details: String,
}

/// Returns the verdict, the messages, a table of the configs, and their folded differences.
pub(super) fn comment(report: &Report, allows_gaps: bool) -> String {
    let changes: Vec<_> = report.objects.iter().filter_map(Change::of).collect();
    let mut text = format!("### {}\n", verdict(report, &changes, allows_gaps));
    text += &messages("Errors", &report.errors);
    text += &messages("Not checked", &report.not_checked);
    text += &table(&changes);
    text += &messages("Warnings", &report.warnings);
    if let Some(note) = unconfirmed_note(report.objects.iter().filter(|object| object.unconfirmed).count()) {
        text += &format!("\n{note}.\n");
    }
    // The configs of a set mostly change alike.
    let changes = if report.sets.is_empty() { changes } else { alike(report).into_iter().map(Change::alike).collect() };
    text += &folded(&changes, MAX_BYTES.saturating_sub(text.len()));
    text
}

impl<'a> Change<'a> {
    fn of(object: &'a ObjectReport) -> Option<Self> {
        Some(Self::new(object.config.as_deref(), &Heading::of(object)?, object.verb.as_ref(), &object.lines(|_| true)))
    }

    fn alike(change: Alike) -> Self {
        Self::new(Some("all configs"), &change.heading, change.verb, &change.lines())
    }

    fn new(config: Option<&'a str>, heading: &Heading, verb: Option<&Verb>, lines: &[DiffLine]) -> Self {
        let Heading { sign, title, .. } = heading;
        let column = match verb {
            Some(Verb::Deleted | Verb::Recreated) => 0,
            Some(Verb::Created) => 1,
            Some(Verb::Updated | Verb::Patched | Verb::Adopted) => 2,
            Some(Verb::HandedOver(_)) => 3,
            Some(Verb::Released | Verb::Unpatched) => 4,
            None => 5,
        };
        let show = |shown: &DiffLine| match shown.kind {
            // A diff block colours a line by its first character.
            LineKind::Live | LineKind::Desired | LineKind::Context | LineKind::HunkHeader => line(&shown.text),
            LineKind::Message | LineKind::Path => line(&format!("    {}", shown.text)),
        };
        let mut details: String = lines.iter().take(MAX_LINES_OF_OBJECT).map(show).collect();
        if lines.len() > MAX_LINES_OF_OBJECT {
            details += &format!("    ({} cut)\n", count(lines.len() - MAX_LINES_OF_OBJECT, "more line"));
        }
        Self { config, column, heading: line(&format!("{sign} {title}")), details }
    }
}

fn verdict(report: &Report, changes: &[Change], allows_gaps: bool) -> String {
    let differing = report.objects.iter().filter(|object| object.sync != ObjectState::InSync);
    let objects: HashSet<_> = differing.map(|it| (&it.api_version, &it.kind, &it.namespace, &it.name)).collect();
    let deleted = changes.iter().filter(|change| change.column == 0).count();
    let conflicts = report.objects.iter().filter(|object| object.sync == ObjectState::Conflict).count();
    let mut text = match objects.len() {
        _ if !report.errors.is_empty() => {
            return format!("The check failed with {}", count(report.errors.len(), "error"));
        }
        _ if !report.not_checked.is_empty() && !allows_gaps => {
            return "The check failed, since it is incomplete".into();
        }
        0 => "No object would change".to_owned(),
        changed => format!("{} would change", count(changed, "object")),
    };
    for (number, what) in [(deleted, "deleted"), (conflicts, "in conflict"), (report.not_checked.len(), "not checked")]
    {
        if number > 0 {
            text += &format!(", {number} {what}");
        }
    }
    text
}

fn messages(title: &str, messages: &[String]) -> String {
    if messages.is_empty() {
        return String::new();
    }
    let (shown, cut) = as_many_as_fit(messages.iter().map(|message| line(message)));
    let fence = fence_for([shown.as_str()]);
    let note = if cut > 0 { format!("\n{cut} more cut.\n") } else { String::new() };
    format!("\n**{title}**\n\n{fence}text\n{shown}{fence}\n{note}")
}

fn table(changes: &[Change]) -> String {
    let mut counts = BTreeMap::<_, [usize; COLUMNS.len()]>::new();
    for change in changes {
        counts.entry(change.config).or_default()[change.column] += 1;
    }
    if counts.is_empty() {
        return String::new();
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|(_, counts)| counts[0] == 0);
    let (shown, cut) = as_many_as_fit(rows.iter().map(|(config, counts)| {
        let cells = counts.map(|number| if number == 0 { String::new() } else { number.to_string() });
        format!("| {} | {} |\n", name(*config), cells.join(" | "))
    }));
    let note = if cut > 0 { format!("\n{} cut from this table.\n", count(cut, "more config")) } else { String::new() };
    format!("\n| Config | {} |\n|---|{}\n{shown}{note}", COLUMNS.join(" | "), "--:|".repeat(COLUMNS.len()))
}

/// Returns a folded block for each config. Where the room is short, deletes come before other objects, all objects'
/// names before any details, and short details before long ones.
fn folded(changes: &[Change], mut room: usize) -> String {
    let fence = fence_for(changes.iter().flat_map(|change| [change.heading.as_str(), &change.details]));
    let block = |config: Option<&str>, lines: &str| {
        format!("\n<details><summary>{}</summary>\n\n{fence}diff\n{lines}{fence}\n\n</details>\n", name(config))
    };
    let mut take = |bytes: usize| room.checked_sub(bytes).map(|left| room = left).is_some();
    let mut order: Vec<_> = (0..changes.len()).collect();
    order.sort_by_key(|&index| changes[index].column);
    let mut blocks = BTreeMap::<_, String>::new();
    order.retain(|&index| {
        let Change { config, heading, .. } = &changes[index];
        let fits = take(heading.len() + if blocks.contains_key(config) { 0 } else { block(*config, "").len() });
        if fits {
            blocks.entry(*config).or_default();
        }
        fits
    });
    order.sort_by_key(|&index| changes[index].details.len());
    let detailed: HashSet<_> = order.iter().copied().filter(|&index| take(changes[index].details.len())).collect();
    order.sort_unstable();
    for index in &order {
        let Change { config, heading, details, .. } = &changes[*index];
        blocks
            .entry(*config)
            .or_default()
            .extend([heading.as_str(), if detailed.contains(index) { details } else { "" }]);
    }
    let mut text: String = blocks.iter().map(|(config, lines)| block(*config, lines)).collect();
    if detailed.len() < changes.len() {
        text += &format!(
            "\nTo fit into a comment, {} and the details of {} more were cut. `-o text` shows everything.\n",
            count(changes.len() - order.len(), "object"),
            order.len() - detailed.len()
        );
    }
    text
}

/// Returns the lines that fit into a section, and the number of the others.
fn as_many_as_fit(lines: impl ExactSizeIterator<Item = String>) -> (String, usize) {
    let mut left = lines.len();
    let mut text = String::new();
    for line in lines {
        if text.len() + line.len() > MAX_SECTION_BYTES {
            break;
        }
        text += &line;
        left -= 1;
    }
    (text, left)
}

/// Returns the text as one line for a fenced block.
fn line(text: &str) -> String {
    let text = escape_controls(text);
    let end = text.floor_char_boundary(MAX_LINE_BYTES);
    format!("{}{}\n", &text[..end], if end < text.len() { " (cut)" } else { "" })
}

/// Returns a fence that is longer than any run of backticks in the texts.
fn fence_for<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let longest = texts.into_iter().flat_map(|text| text.split(|c| c != '`')).map(str::len).max();
    "`".repeat(longest.unwrap_or(0).max(2) + 1)
}

fn name(config: Option<&str>) -> String {
    let Some(config) = config else { return "Plain manifests".to_owned() };
    let escape = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '/' => c.to_string(),
        _ => format!("&#{};", u32::from(c)),
    };
    format!("<code>{}</code>", line(config).trim_end().chars().map(escape).collect::<String>())
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::api::Drift;

    use super::*;

    fn updated(config: &str, name: &str, value: &str) -> ObjectReport {
        let drift =
            Drift { path: ".data.a".into(), live: Some("```\n".into()), desired: Some(value.into()), manager: None };
        ObjectReport {
            config: Some(config.into()),
            name: name.into(),
            sync: ObjectState::Drifted,
            verb: Some(Verb::Updated),
            drift: [drift].into(),
            ..ObjectReport::default()
        }
    }

    #[test]
    fn the_text_of_users_stays_inside_its_block() {
        let text = "```\n````\n</details><img src=x> @someone | [a](b)\r```\n";
        let report =
            Report { objects: vec![updated(text, text, text)], errors: vec![text.into()], ..Report::default() };
        let comment = comment(&report, false);
        let mut is_fenced = false;
        for line in comment.lines() {
            is_fenced ^= line.starts_with("`````");
            let is_plain = !["<img", "@", "[a]", "```"].iter().any(|part| line.contains(part));
            assert!(is_fenced || line == "`````" || is_plain, "{line}");
            assert!(is_fenced || !line.starts_with('|') || line.matches('|').count() == 8, "{line}");
        }
        assert!(!is_fenced && comment.starts_with("### The check failed with 1 error\n"), "{comment}");
    }

    #[test]
    fn a_long_report_is_cut_says_so_and_keeps_the_deletes() {
        let value = "é".repeat(2000);
        let object = |number: usize| updated(&format!("shop/config-{}", number % 700), &number.to_string(), &value);
        let mut objects: Vec<_> = (0..3000).map(object).collect();
        objects.push(ObjectReport {
            sync: ObjectState::Prune,
            verb: Some(Verb::Deleted),
            ..updated("z/z", "last", "")
        });
        let many = vec![value.clone(); 500];
        let report = Report { objects, not_checked: many.clone(), warnings: many, ..Report::default() };
        let comment = comment(&report, true);
        assert!(comment.len() <= 65_536, "{}", comment.len());
        assert!(comment.starts_with("### 3001 objects would change, 1 deleted, 500 not checked\n"));
        for part in ["last would be pruned", "| <code>z/z</code> | 1 |", "more cut.", "were cut. `-o text`"] {
            assert!(comment.contains(part), "{part}");
        }
    }
}
