//! The HTML that the web view and `audit -o html` share.

pub mod audit;

use maud::{Markup, Render, html};

use super::{
    field_diff::{DiffLine, LineKind},
    heading::{Heading, Tone},
    text::escape_controls,
};

/// The colours, the type, tables and diffs.
pub const BASE_STYLE: &str = include_str!("base.css");

/// Text from a cluster. It is escaped like any other, and whatever would hide or reorder text is spelt out too.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        escape_controls(self.0).render_to(buffer);
    }
}

/// Returns an object's heading, which unfolds to its differences.
pub fn object_diff(heading: &Heading, lines: &[DiffLine], is_open: bool) -> Markup {
    let tone = match heading.tone {
        Tone::Neutral => "neutral",
        Tone::Adding => "adding",
        Tone::Changing => "changing",
        Tone::Destructive => "destructive",
    };
    let title = html! { span.sign.(tone) aria-hidden="true" { (heading.sign) } (Text(&heading.title)) };
    folded_diff(&heading.title, &title, lines, is_open)
}

/// `key` tells this diff from the others beside it, so that it stays unfolded when a page is updated.
pub fn folded_diff(key: &str, title: &Markup, lines: &[DiffLine], is_open: bool) -> Markup {
    html! {
        @if lines.is_empty() {
            div.diff data-key=(key) { div.heading { (title) } }
        } @else {
            details.diff data-key=(key) open[is_open] {
                summary { (title) }
                @for line in lines {
                    div.line.(line_class(line.kind)) { (Text(&line.text)) }
                }
            }
        }
    }
}

fn line_class(kind: LineKind) -> &'static str {
    match kind {
        LineKind::Message => "message",
        LineKind::Path => "path",
        LineKind::Live => "live",
        LineKind::Desired => "desired",
        LineKind::HunkHeader | LineKind::Context => "context",
    }
}

/// Says what the two signs in a diff stand for.
pub fn legend(live: &str, desired: &str) -> Markup {
    html! { p.legend { span.live { "- " (live) } span.desired { "+ " (desired) } } }
}
