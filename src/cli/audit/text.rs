//! The report for a terminal. Each object reads as in `diff`.

use anstyle::Style;

use super::report::{Report, Section};
use crate::cli::{
    diff::{
        render::{field, heading, line},
        report::Object,
    },
    terminal::{BOLD, YELLOW},
};

/// All that is said of an object below its heading.
pub fn details(section: &Section, object: &Object) -> String {
    // The report gives the reason for the unconfirmed ones once, at its end.
    let message = Some(&object.message).filter(|message| !message.is_empty() && !object.unconfirmed);
    let message = message.map(|message| line(4, Style::new(), message));
    message.into_iter().chain(section.dated(object).iter().map(field)).collect()
}

pub fn text(report: &Report) -> String {
    let mut text = String::new();
    for section in &report.sections {
        let (differing, all) = (section.differing().count(), section.objects.len());
        if differing > 0 {
            text += &line(0, BOLD.underline(), &format!("{}: {differing} of {all} objects differ", section.origin));
        }
        for object in section.differing() {
            text.extend([heading(object).unwrap_or_default(), details(section, object), "\n".to_owned()]);
        }
    }
    let skipped = report.gaps.skipped.iter().map(|it| format!("skipped {}: {}", it.name, it.reason));
    let unread = report.gaps.unread.iter().map(|unread| format!("not searched: {unread}"));
    text.extend(skipped.chain(unread).chain(report.caveat()).map(|note| line(0, YELLOW, &note)));
    text + &line(0, BOLD, &report.summary())
}
