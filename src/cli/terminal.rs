//! Output. Colour is dropped where it is unwanted (a pipe, `NO_COLOR`), and a closed pipe is no error.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;

use crate::view::text::needs_escape;
pub use crate::view::text::{describe_causes, escape_controls};

/// The exit code for any error.
pub const ERROR_EXIT_CODE: u8 = 2;

/// The values of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
}

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Returns one indented line in this style, with its control characters escaped.
pub fn styled_line(indent: usize, style: Style, text: &str) -> String {
    format!("{:indent$}{style}{}{style:#}\n", "", escape_controls(text))
}

/// Writes to standard output without escaping. Use this, never `println!`, which panics on a closed pipe.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has seen enough; the command's exit code still stands.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes indented JSON to standard output, with every character escaped that could affect a terminal.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        // serde_json escapes only the controls below the space.
        if c > ' ' && needs_escape(c) { text.push_str(&format!("\\u{:04x}", u32::from(c))) } else { text.push(c) }
    }
    print(&(text + "\n"))
}

/// Writes a line to standard error. Here and below a failed write is ignored, since there is nowhere to report it.
pub fn note(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", escape_controls(message));
}

/// Asks a question, and returns true only for a yes.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    print(&format!("{BOLD}{}{BOLD:#} [y/N] ", escape_controls(question)))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(["y", "yes"].contains(&answer.trim().to_ascii_lowercase().as_str()))
}

/// Writes a warning to standard error.
pub fn warn(message: &str) {
    let _ = writeln!(anstream::stderr(), "{YELLOW}warning:{YELLOW:#} {}", escape_controls(message));
}

/// Writes an error and its causes to standard error.
pub fn error(error: &anyhow::Error) {
    let _ = writeln!(anstream::stderr(), "{RED}error:{RED:#} {}", escape_controls(&describe_causes(error)));
}

/// Writes the errors to standard error. Returns the exit code for errors if there are any, and otherwise `exit_code`.
pub fn report_errors(errors: &[String], exit_code: u8) -> ExitCode {
    for message in errors {
        error(&anyhow::anyhow!("{message}"));
    }
    ExitCode::from(if errors.is_empty() { exit_code } else { ERROR_EXIT_CODE })
}
