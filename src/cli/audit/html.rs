//! The report as one page. It has no script and loads nothing, and its policy lets it do neither.

use jiff::Timestamp;

use crate::{
    cli::terminal::escape_controls,
    view::{
        audit::{AuditReport, Section},
        field_diff::LineKind,
        heading::Heading,
    },
};

const HEAD: &str = concat!(
    r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
"#,
    include_str!("page.css"),
    "</style>\n"
);

/// Returns an element with escaped text. No text gets into the page in any other way. `attributes` is not escaped, and
/// must never come from the cluster.
fn element(name: &str, attributes: &str, text: &str) -> String {
    format!("<{name}{attributes}>{}</{name}>\n", html_escape::encode_text(&escape_controls(text)))
}

/// Returns the whole page. `scope` says what was audited, as in "the namespace web on example.com".
pub fn page(report: &AuditReport, scope: &str, now: Timestamp) -> String {
    let title = format!("Audit of {scope}");
    let mut page = [HEAD, &element("title", "", &title), &element("h1", "", &title)].concat();
    page += &element("p", r#" class="summary""#, &report.summary());
    let made_at = format!("Made at {now:.0} by desiredconfig {}.", env!("CARGO_PKG_VERSION"));
    let legend = "A line with - is what the cluster has, and one with + what was deployed.";
    page += &element("p", r#" class="note""#, &format!("{made_at} {legend}"));
    if let Some(note) = report.unconfirmed_note() {
        page += &element("p", r#" class="note""#, &note);
    }

    let (differing, in_sync): (Vec<_>, Vec<_>) =
        report.sections.iter().partition(|section| section.differing().next().is_some());
    if !differing.is_empty() {
        page += &table_of_contents(&differing);
    }
    page += &titled_list("Could not be read", report.gaps.errors.iter().chain(&report.gaps.unsearched).cloned());
    for (index, section) in differing.iter().enumerate() {
        page += &differences(index, section);
    }
    let skipped = report.gaps.skipped.iter().map(|skipped| format!("{}: {}", skipped.name, skipped.reason));
    page += &titled_list("Skipped", skipped);
    let checked = in_sync.iter().filter(|section| !section.objects.is_empty());
    let checked = checked.map(|section| format!("{}: {} checked", section.origin, section.objects.len()));
    page += &titled_list("No difference found", checked);
    page + "</html>\n"
}

fn table_of_contents(sections: &[&Section]) -> String {
    let mut html = "<table>\n<tr><th>Deployed as</th><th>Objects</th><th>Differ</th></tr>\n".to_owned();
    for (index, section) in sections.iter().enumerate() {
        let link = element("a", &format!(r##" href="#group-{index}""##), &section.origin.to_string());
        let total = section.objects.len();
        let differing = section.differing().count();
        html += &format!("<tr><td>{link}</td><td>{total}</td><td>{differing}</td></tr>\n");
    }
    html + "</table>\n"
}

/// Returns nothing, not even the title, if there are no items.
fn titled_list(title: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| element("li", "", &item)).collect();
    if items.is_empty() { items } else { format!("{}<ul>\n{items}</ul>\n", element("h2", "", title)) }
}

fn differences(index: usize, section: &Section) -> String {
    let mut html = element("h2", &format!(r#" id="group-{index}""#), &section.origin.to_string());
    for object in section.differing() {
        let Some(heading) = Heading::of(object) else { continue };
        html += "<details>\n";
        // The heading's sign is left out, since it would read as the control that unfolds the details.
        html += &element("summary", "", &heading.title);
        for line in section.detail_lines(object) {
            let class = match line.kind {
                LineKind::Message | LineKind::Path => "path",
                LineKind::Live => "live",
                LineKind::Desired => "desired",
                LineKind::HunkHeader | LineKind::Context => "context",
            };
            let indented = " ".repeat(line.indent()) + &line.text;
            html += &element("div", &format!(r#" class="{class}""#), &indented);
        }
        html += "</details>\n";
    }
    html
}
