//! Columns of text. Every cell passes through `clean`.

use anstyle::Style;

use super::terminal::{BOLD, clean};

pub type Cell = (String, Style);

pub fn plain(text: impl Into<String>) -> Cell {
    (text.into(), Style::new())
}

pub fn table<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl Iterator<Item = Vec<Cell>>) -> String {
    let header = header.into_iter().map(|title| (title.to_owned(), BOLD)).collect();
    let rows = rows.map(|row| row.into_iter().map(|(text, style)| (clean(&text).into_owned(), style)).collect());
    let rows: Vec<Vec<Cell>> = std::iter::once(header).chain(rows).collect();
    let mut widths = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        widths.iter_mut().zip(row).for_each(|(width, (text, _))| *width = text.chars().count().max(*width));
    }
    let line = |row: &Vec<Cell>| {
        let cells = row.iter().zip(&widths).map(|((text, style), width)| {
            format!("{style}{text}{style:#}{}", " ".repeat(width - text.chars().count() + 2))
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
