//! Text for people and JSON for programs. Neither passes on a byte that a terminal would obey.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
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
            return writeln!(
                io::stdout(),
                "{}",
                inert(&serde_json::to_string_pretty(value)?)
            );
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
            true => writeln!(io::stdout(), "{}", inert(&serde_json::to_string(value)?)),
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

/// JSON may have any character from DEL up as it is, even one that a terminal would obey.
fn inert(json: &str) -> String {
    let mut inert = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && c.escape_debug().len() > 1 {
            for unit in c.encode_utf16(&mut [0; 2]) {
                inert += &format!("\\u{unit:04x}");
            }
        } else {
            inert.push(c);
        }
    }
    inert
}

/// A key or an owner, which may be any bytes. It displays as [`text`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub Vec<u8>);

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text(&self.0))
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(itself) => json.serialize_str(itself),
            Err(_) => json.collect_str(&self.0.escape_ascii()),
        }
    }
}

/// Writes the field `key`. Use it with `flatten`.
pub fn key_field<S: Serializer>(key: &Name, json: S) -> Result<S::Ok, S::Error> {
    name_field("key", Some(key), json)
}

/// Writes the field `owner`, of a `Name` or an `Option` of one. Use it with `flatten`.
pub fn owner_field<'a, S: Serializer>(
    owner: impl Into<Option<&'a Name>>,
    json: S,
) -> Result<S::Ok, S::Error> {
    name_field("owner", owner.into(), json)
}

/// An escaped name is marked, or a program would take it for another name that has those backslashes.
fn name_field<S: Serializer>(field: &str, name: Option<&Name>, json: S) -> Result<S::Ok, S::Error> {
    let mut fields = json.serialize_map(None)?;
    fields.serialize_entry(field, &name)?;
    if name.is_some_and(|name| str::from_utf8(&name.0).is_err()) {
        fields.serialize_entry(&format!("{field}_escaped"), &true)?;
    }
    fields.end()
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
