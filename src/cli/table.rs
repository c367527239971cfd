//! Columns of text. The control characters of every cell are escaped.

use anstyle::Style;

use super::terminal::{BOLD, escape_controls};

/// The number of spaces between two columns.
const COLUMN_GAP: usize = 2;

/// One cell of a table.
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: escape_controls(text.as_ref()).into_owned(), style }
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

/// Returns the rows below a bold header, with each column as wide as its widest cell.
pub fn table<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl Iterator<Item = Vec<Cell>>) -> String {
    let header = header.into_iter().map(|title| Cell::styled(title, BOLD)).collect();
    let rows: Vec<Vec<Cell>> = std::iter::once(header).chain(rows).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            let style = cell.style;
            let padding = " ".repeat(width - cell.width() + COLUMN_GAP);
            line += &format!("{style}{}{style:#}{padding}", cell.text);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}
