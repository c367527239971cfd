//! One line on standard error that each step overwrites. A pipe or a file gets none of it.

use std::io::{IsTerminal, Write, stderr};

use crate::cli::terminal;

/// Each step's text is padded to this width, which is more than any has. Spaces erase on every terminal, also on one that
/// takes no escape sequence.
const LINE_WIDTH: usize = 44;

/// Replaces the line with this step.
pub fn show(step: &str) {
    if stderr().is_terminal() {
        let _ = write!(stderr(), "\r{step:LINE_WIDTH$}\r");
    }
}

pub fn clear() {
    show("");
}

/// Prints a warning, which the progress line must not run into.
pub fn warn(message: &str) {
    clear();
    terminal::warn(message);
}
