//! One line on standard error that each step overwrites. A pipe or a file gets none of it.

use std::io::{IsTerminal, Write, stderr};

use crate::cli::terminal;

/// Wider than any step's text. Spaces erase on every terminal, also on one that takes no escape sequence.
const WIDTH: usize = 44;

/// With `""`, clears the line.
pub fn show(step: &str) {
    if stderr().is_terminal() {
        let _ = write!(stderr(), "\r{step:WIDTH$}\r");
    }
}

pub fn warn(message: &str) {
    show("");
    terminal::warn(message);
}
