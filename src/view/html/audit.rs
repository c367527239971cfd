//! An audit's report, as part of a page or as a file of its own.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{BASE_STYLE, Text, legend, object_diff};
use crate::view::{
    audit::{AuditReport, Section},
    heading::Heading,
};

/// Returns a page that has no script and loads nothing, and whose policy lets it do neither. `scope` says what was
/// audited, as in "the namespace web on example.com".
pub fn file(report: &AuditReport, scope: &str, now: Timestamp) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Audit of " (Text(scope)) }
                style { (PreEscaped(BASE_STYLE)) }
            }
            body { main { h1 { "Audit of " (Text(scope)) } (contents(report, now)) } }
        }
    };
    page.into_string() + "\n"
}

pub fn contents(report: &AuditReport, now: Timestamp) -> Markup {
    let (differing, in_sync): (Vec<_>, Vec<_>) =
        report.sections.iter().partition(|section| section.differing().next().is_some());
    let unread = report.gaps.errors.iter().chain(&report.gaps.unsearched).cloned();
    let skipped = report.gaps.skipped.iter().map(|skipped| format!("{}: {}", skipped.name, skipped.reason));
    let checked = in_sync.iter().filter(|section| !section.objects.is_empty());
    let checked = checked.map(|section| format!("{}: {} checked", section.origin, section.objects.len()));
    html! {
        p.lead { (report.summary()) }
        p.muted { "Made at " (format!("{now:.0}")) " by desiredconfig " (env!("CARGO_PKG_VERSION")) "." }
        @if let Some(note) = report.unconfirmed_note() {
            p.muted { (note) }
        }
        @if !differing.is_empty() {
            (table_of_contents(&differing))
            (legend("what the cluster has", "what was deployed"))
        }
        (titled_list("Could not be read", unread.collect()))
        @for (index, section) in differing.iter().enumerate() {
            section id={ "group-" (index) } {
                h2 { (Text(&section.origin.to_string())) }
                @for object in section.differing() {
                    @if let Some(heading) = Heading::of(object) {
                        (object_diff(&heading, &section.detail_lines(object), false))
                    }
                }
            }
        }
        (titled_list("Skipped", skipped.collect()))
        (titled_list("No difference found", checked.collect()))
    }
}

fn table_of_contents(sections: &[&Section]) -> Markup {
    html! {
        table {
            thead { tr { th { "Deployed as" } th.number { "Objects" } th.number { "Differ" } } }
            tbody {
                @for (index, section) in sections.iter().enumerate() {
                    tr {
                        td { a href={ "#group-" (index) } { (Text(&section.origin.to_string())) } }
                        td.number { (section.objects.len()) }
                        td.number { (section.differing().count()) }
                    }
                }
            }
        }
    }
}

/// Returns nothing, not even the title, if there are no items.
fn titled_list(title: &str, items: Vec<String>) -> Markup {
    html! {
        @if !items.is_empty() {
            section { h2 { (title) } ul { @for item in &items { li { (Text(item)) } } } }
        }
    }
}
