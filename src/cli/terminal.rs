//! Output. Colour is dropped where it is unwanted (a pipe, `NO_COLOR`), and a closed pipe is no error.

use std::{
    borrow::Cow,
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;

/// The exit code for any error.
pub const ERROR: u8 = 2;

/// The values of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
}

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Makes text from a file or a cluster safe to show on one line: whatever would move the cursor, restyle or reorder
/// text is written as an escape.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut cleaned = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { cleaned.extend(c.escape_default()) } else { cleaned.push(c) }
    }
    cleaned.into()
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Writes to standard output, as it is apart from styles. Use this, never `println!`, which panics on a closed pipe.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has seen enough; the command's exit code still stands.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        // serde_json escapes only the controls below the space.
        if c > ' ' && is_unsafe(c) { text.push_str(&format!("\\u{:04x}", u32::from(c))) } else { text.push(c) }
    }
    print(&(text + "\n"))
}

/// A line on standard error, which has nowhere to report its own failure.
pub fn note(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", clean(message));
}

pub fn warn(message: &str) {
    let _ = writeln!(anstream::stderr(), "{YELLOW}warning:{YELLOW:#} {}", clean(message));
}

pub fn error(error: &anyhow::Error) {
    let _ = writeln!(anstream::stderr(), "{RED}error:{RED:#} {}", clean(&describe(error)));
}

/// Shows the errors, and gives the exit code: this one, if there are none.
pub fn finish(errors: &[String], code: u8) -> ExitCode {
    errors.iter().for_each(|text| error(&anyhow::anyhow!("{text}")));
    ExitCode::from(if errors.is_empty() { code } else { ERROR })
}

/// The chain of causes. Many errors repeat their cause in their own message, and kube's add a debug dump of it.
fn describe(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let (message, last) = match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => (status.message.clone(), true),
            _ => (cause.to_string(), false),
        };
        if !text.contains(&message) {
            text.extend([if text.is_empty() { "" } else { ": " }, &message]);
        }
        if last {
            break;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_as_escapes() {
        assert_eq!(clean("é \u{1b}[2J\r\n\u{9b}\u{202e}"), r"é \u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn a_cause_is_told_once() {
        let error = anyhow::anyhow!("refused").context("connect: refused").context("cannot list");
        assert_eq!(describe(&error), "cannot list: connect: refused");
    }
}
