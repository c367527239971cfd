//! The report as text: `-` is what the cluster has, `+` what the manifest makes of it.

use std::collections::BTreeMap;

use anstyle::Style;
use desiredconfig_core::{
    api::Drift,
    model::{Verb, describe},
};
use similar::{ChangeTag, TextDiff};

use super::report::{Object, Report, State};
use crate::cli::terminal::{BOLD, GREEN, RED, YELLOW, clean};

const CONTEXT_LINES: usize = 2;
/// A label or annotation that changes alike on this many objects is shown once.
const MANY: usize = 3;

pub fn line(indent: usize, style: Style, text: &str) -> String {
    format!("{:indent$}{style}{}{style:#}\n", "", clean(text))
}

type Change<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

fn change(drift: &Drift) -> Change<'_> {
    (&drift.path, drift.live.as_deref(), drift.desired.as_deref())
}

/// The changes that many objects share, as a chart's version in a label, each with an example and its count.
fn common(objects: &[Object]) -> BTreeMap<Change<'_>, (&Drift, usize)> {
    let is_label =
        |drift: &&Drift| [".metadata.labels", ".metadata.annotations"].iter().any(|part| drift.path.contains(part));
    let mut counts = BTreeMap::new();
    for drift in objects.iter().flat_map(|object| object.drift.iter()).filter(is_label) {
        counts.entry(change(drift)).or_insert((drift, 0)).1 += 1;
    }
    counts.retain(|_, (_, count)| *count >= MANY);
    counts
}

pub fn heading(object: &Object) -> Option<String> {
    let (sign, style, verdict) = match (object.sync, &object.verb) {
        (State::InSync, Some(Verb::Adopted)) => ("=", Style::new(), "would be adopted as it is"),
        (State::InSync, _) => return None,
        (State::Drifted, Some(Verb::Adopted)) => ("~", YELLOW, "differs, and would be adopted"),
        (State::Drifted, Some(Verb::Recreated)) => ("~", RED, "differs, and would be deleted and created again"),
        (State::Drifted, _) => ("~", YELLOW, "differs"),
        (State::Missing, Some(_)) => ("+", GREEN, "would be created"),
        (State::Missing, None) => ("+", YELLOW, "is missing"),
        (State::Conflict, _) => ("!", RED, "is in conflict"),
        (State::Prune, _) => ("-", RED, "would be pruned"),
        (State::Release, Some(Verb::HandedOver(_))) => (">", YELLOW, "would be handed over"),
        (State::Release, Some(Verb::Unpatched)) => ("-", YELLOW, "would have its patch taken off"),
        (State::Release, _) => ("-", YELLOW, "would be released"),
    };
    let name = describe(&object.kind, &object.namespace, &object.name);
    Some(line(
        0,
        style.bold(),
        &format!("{sign} {name} {verdict}{}", if object.unconfirmed { " (unconfirmed)" } else { "" }),
    ))
}

pub(super) fn text(report: &Report) -> String {
    let common = common(&report.objects);
    let mut text = String::new();
    for object in &report.objects {
        let own: Vec<_> = object.drift.iter().filter(|drift| !common.contains_key(&change(drift))).collect();
        let is_plain_update = object.message.is_empty() && matches!(object.verb, None | Some(Verb::Updated));
        let Some(heading) =
            heading(object).filter(|_| !(is_plain_update && own.is_empty() && !object.drift.is_empty()))
        else {
            continue;
        };
        text += &heading;
        if !object.message.is_empty() {
            text += &line(4, Style::new(), &object.message);
        }
        text.extend(own.into_iter().map(field));
        text.push('\n');
    }
    for (drift, count) in common.values() {
        text.extend([
            line(0, YELLOW.bold(), &format!("~ {count} objects differ alike")),
            field(drift),
            "\n".to_owned(),
        ]);
    }
    let how_many = |test: fn(&&Object) -> bool| report.objects.iter().filter(test).count();
    let (different, total) = (how_many(|object| object.sync != State::InSync), report.objects.len());
    let errors = match report.errors.len() {
        0 => String::new(),
        1 => ", and there is 1 error".to_owned(),
        count => format!(", and there are {count} errors"),
    };
    text += &line(0, BOLD, &format!("{different} of {total} objects differ{errors}"));
    let unconfirmed = how_many(|object| object.unconfirmed);
    if unconfirmed > 0 {
        let why = "the server could not be asked for a dry run, so the local verdict stands";
        text += &line(0, YELLOW, &format!("{unconfirmed} unconfirmed: {why}"));
    }
    text
}

pub fn field(drift: &Drift) -> String {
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
    fn a_label_that_changes_on_every_object_is_shown_once_with_the_count() {
        let drift =
            |path: &str| Drift { path: path.into(), live: Some("1".into()), desired: Some("2".into()), manager: None };
        let object = |number: usize| Object {
            name: format!("object-{number}"),
            sync: State::Drifted,
            verb: Some(Verb::Updated),
            drift: [drift(".metadata.labels.version"), drift(".spec.replicas")][..if number < 3 { 2 } else { 1 }]
                .into(),
            ..Object::default()
        };
        let shown = text(&Report { objects: (0..40).map(object).collect(), ..Report::default() });
        let counts = [".metadata.labels.version", "40 objects differ alike", ".spec.replicas", "object-"]
            .map(|it| shown.matches(it).count());
        assert_eq!(counts, [1, 1, 3, 3], "{shown}");
    }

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
