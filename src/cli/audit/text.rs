//! The report for a terminal. Each object reads as in `diff`.

use crate::{
    cli::{
        diff_text::{heading_text, to_text},
        terminal::{BOLD, YELLOW, styled_line},
    },
    view::{audit::AuditReport, heading::Heading},
};

pub fn report_text(report: &AuditReport) -> String {
    let mut text = String::new();
    for section in &report.sections {
        let differing = section.differing().count();
        if differing > 0 {
            let title = format!("{}: {differing} of {} objects differ", section.origin, section.objects.len());
            text += &styled_line(0, BOLD.underline(), &title);
        }
        for object in section.differing() {
            if let Some(heading) = Heading::of(object) {
                text += &heading_text(&heading);
            }
            text += &to_text(&section.detail_lines(object));
            text.push('\n');
        }
    }
    for skipped in &report.gaps.skipped {
        text += &styled_line(0, YELLOW, &format!("skipped {}: {}", skipped.name, skipped.reason));
    }
    for unsearched in &report.gaps.unsearched {
        text += &styled_line(0, YELLOW, &format!("not searched: {unsearched}"));
    }
    if let Some(note) = report.unconfirmed_note() {
        text += &styled_line(0, YELLOW, &note);
    }
    text + &styled_line(0, BOLD, &report.summary())
}
