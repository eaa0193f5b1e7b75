//! The command line.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Parser, Subcommand};

use crate::output::{Format, complain, text};
use crate::{breaking, connect, exit, inspect, run};

/// Runs commands under locks in Redis, and shows who holds them.
#[derive(Parser)]
#[command(name = "holdfast", version)]
pub struct Args {
    #[command(subcommand)]
    pub action: Action,
    #[command(flatten)]
    pub connection: connect::Options,
}

#[derive(Subcommand)]
pub enum Action {
    /// Run a command while holding a lock
    #[command(after_help = run::EXIT_CODES)]
    Run(run::Options),
    /// List the locks that are held
    Ls(inspect::ListOptions),
    /// Show a lock's holders and waiters
    Show(inspect::ShowOptions),
    /// Take a lock away from its holder
    Break(breaking::Options),
    /// Check that the deployment can keep the lock's guarantees
    Doctor(Format),
}

/// A lock's name, which may be any bytes.
#[derive(Clone)]
pub struct Key(pub Vec<u8>);

pub fn key() -> impl TypedValueParser<Value = Key> {
    OsStringValueParser::new().try_map(|word| {
        let url = word.to_str().and_then(redis::parse_redis_url);
        match url.is_some_and(|url| url.password().is_some()) {
            true => Err("this is a URL, which belongs after --url"),
            false => Ok(Key(word.into_vec())),
        }
    })
}

/// `500ms`, `1.5s`, `2 min`, `1h30m`, or a number of seconds.
pub fn duration(word: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);
    let duration = match word.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case, so that 5M is five minutes and not five months.
        Err(_) => humantime::parse_duration(&word.to_lowercase()).ok(),
    };
    (duration.filter(|&duration| duration <= LONGEST))
        .ok_or("expected a time such as 500ms, 30s, 5m or 1h30m, of at most 366 days")
}

/// The arguments, or else the exit code after help or an error has been printed.
pub fn parse() -> Result<Args, u8> {
    let error = match Args::try_parse() {
        Ok(args) => return Ok(args),
        Err(error) => error,
    };
    if !error.use_stderr() {
        let _ = error.print();
        return Err(exit::OK);
    }
    // clap quotes what it rejects, so the error to show is the one for words without secrets.
    match Args::try_parse_from(env::args_os().map(harmless)) {
        Err(error) => drop(error.print()),
        Ok(_) => complain("an argument is out of place or not valid text; a URL goes after --url"),
    }
    Err(exit::USAGE)
}

/// A word of the command line that is safe to print, even if it is a URL in the wrong place.
pub fn harmless(word: OsString) -> String {
    let word = text(word.as_bytes());
    let option = word.split_once('=').filter(|_| word.starts_with("--"));
    let value = option.map_or(word.as_str(), |(_, value)| value);
    if !["://", "@", "pass="].iter().any(|s| value.contains(s)) {
        return word;
    }
    option.map_or("<URL>".to_owned(), |(name, _)| format!("{name}=<URL>"))
}
