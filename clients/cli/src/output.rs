//! Text for people and JSON for programs. Neither carries a byte that a terminal would obey.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use tabwriter::TabWriter;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Format {
    /// Prints `value`, or else `lines`, whose tabs separate the columns of tables.
    pub fn print(&self, value: &impl Serialize, lines: &[String]) -> io::Result<()> {
        if self.json {
            return writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?);
        }
        let mut table = TabWriter::new(io::stdout());
        for line in lines {
            writeln!(table, "{line}")?;
        }
        table.flush()
    }

    /// Prints one of a stream of items, each on a line.
    pub fn print_line(&self, value: &impl Serialize, line: &str) -> io::Result<()> {
        match self.json {
            true => writeln!(io::stdout(), "{}", serde_json::to_string(value)?),
            false => writeln!(io::stdout(), "{line}"),
        }
    }
}

/// Bytes as printable text. Backslashes are escaped too, so that no two names look the same.
pub fn text(bytes: &[u8]) -> String {
    let escape = |chunk: std::str::Utf8Chunk| {
        let (valid, invalid) = (chunk.valid().escape_debug(), chunk.invalid().escape_ascii());
        format!("{valid}{invalid}")
    };
    let escaped: String = bytes.utf8_chunks().map(escape).collect();
    escaped.replace("\\'", "'").replace("\\\"", "\"")
}

/// A message from elsewhere, such as a server's, on one line.
pub fn one_line(message: impl Display) -> String {
    message.to_string().replace(char::is_control, " ")
}

pub fn complain(message: impl Display) {
    // With no place for errors to go, the exit code still tells.
    let _ = writeln!(io::stderr(), "holdfast: {}", one_line(message));
}

/// Milliseconds for people: `850ms`, `42s`, `1h 5m 3s`.
pub fn span(ms: u64) -> String {
    let rounded = if ms < 10_000 { ms } else { ms - ms % 1000 };
    humantime::format_duration(Duration::from_millis(rounded)).to_string()
}
