//! The report as one page. It has no script and loads nothing, and its policy lets it do neither.

use anstream::adapter::strip_str;
use jiff::Timestamp;

use super::{
    report::{Report, Section},
    text::details,
};
use crate::cli::{diff::render::heading, terminal::clean};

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

/// The only way for text to get into the page. `attributes` is never from the cluster.
fn element(name: &str, attributes: &str, text: &str) -> String {
    format!("<{name}{attributes}>{}</{name}>\n", html_escape::encode_text(&clean(text)))
}

pub fn page(report: &Report, scope: &str, now: Timestamp) -> String {
    let title = format!("Audit of {scope}");
    let mut page = [HEAD, &element("title", "", &title), &element("h1", "", &title)].concat();
    page += &element("p", r#" class="summary""#, &report.summary());
    let made = format!("Made at {now:.0} by desiredconfig {}.", env!("CARGO_PKG_VERSION"));
    let legend = "A line with - is what the cluster has, and one with + what was deployed.";
    page += &element("p", r#" class="note""#, &format!("{made} {legend}"));
    page.extend(report.caveat().map(|caveat| element("p", r#" class="note""#, &caveat)));

    let (changed, clean): (Vec<_>, Vec<_>) = report.sections.iter().partition(|it| it.differing().next().is_some());
    if !changed.is_empty() {
        page += "<table>\n<tr><th>Deployed as</th><th>Objects</th><th>Differ</th></tr>\n";
        for (index, section) in changed.iter().enumerate() {
            let link = element("a", &format!(r##" href="#group-{index}""##), &section.origin.to_string());
            let (all, differing) = (section.objects.len(), section.differing().count());
            page += &format!("<tr><td>{link}</td><td>{all}</td><td>{differing}</td></tr>\n");
        }
        page += "</table>\n";
    }
    page += &list("Could not be read", report.gaps.errors.iter().chain(&report.gaps.unread).cloned());
    page.extend(changed.iter().enumerate().map(|(index, section)| differences(index, section)));
    page += &list("Skipped", report.gaps.skipped.iter().map(|it| format!("{}: {}", it.name, it.reason)));
    let checked = clean.iter().filter(|section| !section.objects.is_empty());
    page += &list("No difference found", checked.map(|it| format!("{}: {} checked", it.origin, it.objects.len())));
    page + "</html>\n"
}

fn list(title: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| element("li", "", &item)).collect();
    if items.is_empty() { items } else { format!("{}<ul>\n{items}</ul>\n", element("h2", "", title)) }
}

fn differences(index: usize, section: &Section) -> String {
    let mut html = element("h2", &format!(r#" id="group-{index}""#), &section.origin.to_string());
    for object in section.differing() {
        let heading = strip_str(&heading(object).unwrap_or_default()).to_string();
        // The sign before it would read as the control that unfolds it.
        html.extend(["<details>\n", &element("summary", "", heading.get(2..).unwrap_or_default().trim_end())]);
        for line in strip_str(&details(section, object)).to_string().lines() {
            let class = match line.strip_prefix("      ").map(|value| value.chars().next()) {
                None => "path",
                Some(Some('-')) => "live",
                Some(Some('+')) => "desired",
                Some(_) => "context",
            };
            html += &element("div", &format!(r#" class="{class}""#), line.get(4..).unwrap_or_default());
        }
        html += "</details>\n";
    }
    html
}
