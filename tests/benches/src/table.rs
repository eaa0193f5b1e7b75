//! What a section found, as Markdown.

use std::collections::HashMap;
use std::fmt;

/// A table that is filled cell by cell. Rows and columns keep the order of their first mention.
#[derive(Debug, Default)]
pub struct Table {
    /// The name of its place in the docs.
    pub block: &'static str,
    caption: String,
    rows: Vec<String>,
    columns: Vec<String>,
    cells: HashMap<(usize, usize), String>,
}

impl Table {
    pub fn new(block: &'static str, caption: impl Into<String>) -> Self {
        Self {
            block,
            caption: caption.into(),
            ..Self::default()
        }
    }

    pub fn set(&mut self, row: &str, column: &str, text: String) {
        let cell = (place(&mut self.rows, row), place(&mut self.columns, column));
        self.cells.insert(cell, text);
    }
}

fn place(names: &mut Vec<String>, name: &str) -> usize {
    let known = names.iter().position(|known| known == name);
    known.unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.caption)?;
        writeln!(f, "| | {} |", self.columns.join(" | "))?;
        writeln!(f, "|---|{}", "--:|".repeat(self.columns.len()))?;
        for (row, name) in self.rows.iter().enumerate() {
            let cells: Vec<_> = (0..self.columns.len())
                .map(|column| self.cells.get(&(row, column)).map_or("–", String::as_str))
                .collect();
            writeln!(f, "| {name} | {} |", cells.join(" | "))?;
        }
        writeln!(f)
    }
}

/// `12345.6` as `12,346`.
pub fn thousands(value: f64) -> String {
    let mut text = (value.round() as i64).to_string();
    let digits = text.trim_start_matches('-').len();
    let end = text.len();
    for from_end in (3..digits).step_by(3) {
        text.insert(end - from_end, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_that_was_not_measured_shows_a_dash() {
        let mut table = Table::new("block", "Caption:");
        table.set("a", "x", "1".into());
        table.set("b", "y", "2".into());
        let expected = "Caption:\n\n| | x | y |\n|---|--:|--:|\n| a | 1 | – |\n| b | – | 2 |\n\n";
        assert_eq!(table.to_string(), expected);
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        let texts = [-0.1, 1000.0, -123_456.0, 1_234_567.4].map(thousands);
        assert_eq!(texts, ["0", "1,000", "-123,456", "1,234,567"]);
    }
}
