//! The command line.

use std::env;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::output::{Format, complain};
use crate::words::harmless;
use crate::{breaking, connect, exit, history, inspect, run, top, watch};

/// For those who type what redis-cli takes.
const USE_URL: &str = "give the server as --url redis://[USER:PASSWORD@]HOST[:PORT][/DB]";

const NOTES: &str = "\
A TIME is 500ms, 30s, 1h30m or a number of seconds, and at most 366 days.
Put a URL with a password in REDIS_URL, since other users of the machine can see arguments.";

/// Runs commands under locks in Redis, and shows who holds them.
#[derive(Parser)]
#[command(name = "holdfast", version, after_help = NOTES)]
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
    /// List who has held a lock, and how each grant ended
    History(history::Options),
    /// Show grants a second, the most contended keys and the longest holds, live
    Top(top::Options),
    /// Print a lock's holder, and then each change of it
    Watch(watch::Options),
    /// Take a lock away from its holder
    Break(breaking::Options),
    /// Check that the deployment can grant now, and keeps the lock's guarantees
    Doctor(Format),
}

/// The arguments, or else the exit code after help or an error has been printed.
pub fn parse() -> Result<Args, u8> {
    let error = match Args::try_parse() {
        Ok(args) => return Ok(args),
        Err(error) => error,
    };
    if error.kind() == ErrorKind::DisplayHelp && names_host() {
        complain(format_args!("-h means help, and takes no host; {USE_URL}"));
        return Err(exit::USAGE);
    }
    if !error.use_stderr() {
        let _ = error.print();
        return Err(exit::OK);
    }
    // clap quotes what it rejects, so the error to show is the one for words without secrets.
    match Args::try_parse_from(env::args_os().map(harmless)) {
        Err(error) => drop(error.print()),
        Ok(_) => complain("an argument is out of place or not valid text; a URL goes after --url"),
    }
    let rejected = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    if let Some("-a" | "-p" | "--host" | "--port" | "--user" | "--pass" | "--tls") =
        rejected.as_deref()
    {
        complain(USE_URL);
    }
    Err(exit::USAGE)
}

/// Whether the `-h` for which clap would print help was meant to name a host.
fn names_host() -> bool {
    let words: Vec<_> = env::args_os().map(harmless).collect();
    let mut rest = words
        .iter()
        .skip_while(|word| !word.starts_with("-h") && *word != "--help");
    let is_host =
        |word: &String| !word.starts_with('-') && Args::command().find_subcommand(word).is_none();
    match rest.next().map(String::as_str) {
        Some("-h") => rest.next().is_some_and(is_host),
        other => other.is_some_and(|word| word != "--help"),
    }
}
