//! Text for people and JSON for programs. Neither passes on a byte that a terminal would obey.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use serde::Serialize;
use tabwriter::TabWriter;

const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[J";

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
        write_tables(io::stdout(), lines)
    }

    /// Prints one of a stream of screens. On a terminal, each replaces the last.
    pub fn print_screen(&self, value: &impl Serialize, lines: &[String]) -> io::Result<()> {
        if self.json {
            return self.print_line(value, "");
        }
        // Written all at once, so that it does not flicker.
        let mut screen = Vec::new();
        write_tables(&mut screen, lines)?;
        match io::stdout().is_terminal() {
            true => screen = [CLEAR_SCREEN, &screen].concat(),
            false => screen.push(b'\n'),
        }
        io::stdout().write_all(&screen)
    }

    /// Prints one of a stream of items, each on a line.
    pub fn print_line(&self, value: &impl Serialize, line: &str) -> io::Result<()> {
        match self.json {
            true => writeln!(io::stdout(), "{}", serde_json::to_string(value)?),
            false => writeln!(io::stdout(), "{line}"),
        }
    }
}

fn write_tables(output: impl Write, lines: &[String]) -> io::Result<()> {
    let mut tables = TabWriter::new(output);
    for line in lines {
        writeln!(tables, "{line}")?;
    }
    tables.flush()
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
