//! What a section found, as Markdown.

use std::collections::HashMap;
use std::fmt;

/// A table that is filled cell by cell. Rows and columns keep the order of their first mention.
#[derive(Debug, Default)]
pub struct Table {
    caption: String,
    corner: String,
    rows: Vec<String>,
    columns: Vec<String>,
    cells: HashMap<(usize, usize), String>,
}

impl Table {
    /// `corner` heads the column of row names.
    pub fn new(caption: impl Into<String>, corner: &str) -> Self {
        Self {
            caption: caption.into(),
            corner: corner.to_owned(),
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
        if self.rows.is_empty() {
            return Ok(());
        }
        writeln!(f, "{}\n", self.caption)?;
        writeln!(f, "| {} | {} |", self.corner, self.columns.join(" | "))?;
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

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

impl Bound {
    fn admits(self, value: f64) -> bool {
        match self {
            Self::AtMost(limit) => value <= limit,
            Self::AtLeast(limit) => value >= limit,
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "≤ {limit}"),
            Self::AtLeast(limit) => write!(f, "≥ {limit}"),
        }
    }
}

/// A section's tables, which are what it displays, and its targets beside what was measured.
#[derive(Debug)]
pub struct Report {
    pub tables: Vec<Table>,
    /// The file name and the SVG.
    pub chart: Option<(&'static str, String)>,
    pub missed: Vec<String>,
    pub targets: Table,
}

impl Report {
    pub fn new() -> Self {
        Self {
            tables: Vec::new(),
            chart: None,
            missed: Vec::new(),
            targets: Table::new("Measured, with the target in brackets:", "Target"),
        }
    }

    /// Adds a row to the table of targets.
    pub fn target(&mut self, claim: &str, server: &str, value: f64, bound: Bound) {
        let mark = self.judge(claim, server, value, bound);
        let text = format!("{value:.2} [{bound}]{mark}");
        self.targets.set(claim, server, text);
    }

    /// Judges `value` to two decimals, and returns what to print after it.
    pub fn judge(&mut self, claim: &str, server: &str, value: f64, bound: Bound) -> &'static str {
        if bound.admits((value * 100.0).round() / 100.0) {
            return "";
        }
        let miss = format!("{claim}, {server}: {value:.2} [{bound}]");
        self.missed.push(miss);
        " **missed**"
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.iter().try_for_each(|table| table.fmt(f))
    }
}

/// A count, as `12,345`.
pub fn count(number: usize) -> String {
    thousands(number as f64)
}

/// `12345.6` as `12,346`.
pub fn thousands(value: f64) -> String {
    let mut text = format!("{value:.0}");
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
        let mut table = Table::new("Caption:", "Lock");
        table.set("a", "x", "1".into());
        table.set("b", "y", "2".into());
        let expected =
            "Caption:\n\n| Lock | x | y |\n|---|--:|--:|\n| a | 1 | – |\n| b | – | 2 |\n\n";
        assert_eq!(table.to_string(), expected);
    }

    #[test]
    fn a_value_past_its_bound_or_absent_is_a_miss() {
        let mut report = Report::new();
        report.target("met", "s", 1.15, Bound::AtMost(1.15));
        report.target("high", "s", 1.16, Bound::AtMost(1.15));
        report.target("low", "s", 4.9, Bound::AtLeast(5.0));
        report.target("absent", "s", f64::NAN, Bound::AtLeast(5.0));
        assert_eq!(report.missed.len(), 3);
        assert!(
            report
                .targets
                .to_string()
                .contains("| high | 1.16 [≤ 1.15] **missed** |")
        );
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        let texts = [999.0, 1000.0, -123_456.0, 1_234_567.4].map(thousands);
        assert_eq!(texts, ["999", "1,000", "-123,456", "1,234,567"]);
    }
}
