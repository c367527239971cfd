//! Markdown tables that keep count of the targets they miss.

use std::fmt;

pub struct Table {
    title: String,
    rows: Vec<Vec<String>>,
    pub missed: Vec<String>,
}

/// The target that a figure is compared with, if it has one.
pub enum Goal {
    /// A target that is not met fails the run.
    Target {
        wanted: String,
        is_met: bool,
    },
    None,
}

impl Goal {
    /// `wanted` is the target in the words of the table, such as `at least 5`.
    pub fn target(wanted: impl Into<String>, is_met: bool) -> Self {
        Self::Target { wanted: wanted.into(), is_met }
    }

    pub fn at_most(limit: f64, figure: f64) -> Self {
        Self::target(format!("at most {limit}"), figure <= limit)
    }

    pub fn at_least(limit: f64, figure: f64) -> Self {
        Self::target(format!("at least {limit}"), figure >= limit)
    }
}

impl Table {
    pub fn new(title: String, columns: &[&str]) -> Self {
        let head = [&[""], columns, &["Target", "Result"]].concat().into_iter().map(String::from).collect();
        Self { title, rows: vec![head], missed: Vec::new() }
    }

    pub fn row(&mut self, name: &str, figures: &[String], goal: Goal) {
        let (wanted, result) = match goal {
            Goal::Target { wanted, is_met: true } => (wanted, "met"),
            Goal::Target { wanted, is_met: false } => {
                self.missed.push(format!("{name} ({wanted})"));
                (wanted, "**missed**")
            }
            Goal::None => (String::new(), ""),
        };
        self.rows.push([&[name.into()], figures, &[wanted, result.into()]].concat());
    }

    /// Adds a row with Argo CD's figure, the operator's, and their ratio.
    pub fn compare(&mut self, name: &str, theirs: f64, ours: f64, decimals: usize, goal: Goal) {
        let figures = [format!("{theirs:.decimals$}"), format!("{ours:.decimals$}"), format!("{:.1}", theirs / ours)];
        self.row(name, &figures, goal);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### {}\n", self.title)?;
        for (index, row) in self.rows.iter().enumerate() {
            writeln!(f, "| {} |", row.join(" | "))?;
            if index == 0 {
                writeln!(f, "|---|{}---|---|", "--:|".repeat(row.len() - 3))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missed_target_counts_as_a_miss() {
        let mut table = Table::new("Title".into(), &["Figure"]);
        table.row("a", &["1".into()], Goal::target("1", true));
        table.row("b", &["2".into()], Goal::target("none", false));
        table.row("c", &["3".into()], Goal::None);
        assert_eq!(table.missed, ["b (none)"]);
        let rows = "|  | Figure | Target | Result |\n|---|--:|---|---|\n| a | 1 | 1 | met |\n\
                    | b | 2 | none | **missed** |\n| c | 3 |  |  |\n";
        assert_eq!(table.to_string(), format!("### Title\n\n{rows}"));
    }
}
