//! The options of `holdfast run`, with flock(1)'s spellings.

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use holdfast_client::{Client, Error, Lock};

use super::supervise::Ending;
use crate::exit;
use crate::output::Name;
use crate::words::{duration, key};

pub const EXIT_CODES: &str = "\
The exit code is the command's, or 75 if the lock is busy, 74 if it was lost, and 69 if the server
is unreachable. The command finds its fencing token in HOLDFAST_TOKEN.";

const DEFAULT_LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The lock's key
    #[arg(value_parser = key())]
    pub key: Name,
    /// The command and its arguments, best after --
    #[arg(required_unless_present = "script", trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Run this line with the shell, in place of COMMAND
    #[arg(
        short = 'c',
        long = "command",
        value_name = "LINE",
        conflicts_with = "command"
    )]
    script: Option<OsString>,
    /// Give up after this long [default: never; with --min-time, at once]
    #[arg(short, long, visible_alias = "timeout", value_name = "TIME", value_parser = duration)]
    wait: Option<Duration>,
    /// Give up at once if the lock is busy
    #[arg(short, long, visible_aliases = ["nonblock", "nb"], alias = "nonblocking", conflicts_with = "wait")]
    no_wait: bool,
    /// Keep the lock for at least this long, so that a job started on several hosts runs once
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub min_time: Option<Duration>,
    /// End the command, as on a loss, once it has had the lock for this long
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,
    /// How long the lock outlives its last renewal [default: 60s, or the server's limit if less]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    lease: Option<Duration>,
    /// Free the lock this long after our connection closes; an outage of half that can lose it [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "10s")]
    ephemeral: Option<Duration>,
    /// Share the lock with nobody, which is the default
    #[arg(
        short = 'x',
        short_alias = 'e',
        long,
        overrides_with = "shared",
        conflicts_with = "limit"
    )]
    exclusive: bool,
    /// Share the lock with other sharers
    #[arg(short, long)]
    shared: bool,
    /// Take one of the lock's N permits, of which it can have 100000
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: Option<u32>,
    /// Take N of --limit's permits, instead of one
    #[arg(long, value_name = "N", requires = "limit")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    weight: Option<u32>,
    /// On a loss, the time from SIGTERM to SIGKILL; at most a third of the lease [default: a quarter, up to 10s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    kill_after: Option<Duration>,
    /// The exit code for a busy lock; with 0, nothing is printed either
    #[arg(short = 'E', long, value_name = "CODE", default_value_t = exit::BUSY)]
    #[arg(visible_alias = "conflict-exit-code")]
    pub busy_exit_code: u8,
}

impl Options {
    pub fn validate(&self) -> Result<(), Error> {
        let from_dashes = env::args_os().skip_while(|word| word != "--").count();
        // Only a key that looks like an option has a reason to come after the dashes.
        let key_is_command = from_dashes > self.command.len() + 1 && !self.key.0.starts_with(b"-");
        let mut from_flag = env::args_os().skip_while(|word| word != "--ephemeral");
        let key_is_linger = self.ephemeral.is_some()
            && from_flag.nth(1).is_some_and(|word| {
                word.as_encoded_bytes() == self.key.0 && duration(&word.to_string_lossy()).is_ok()
            });
        let problem = if key_is_linger {
            "that time would be taken for the key; write --ephemeral=TIME"
        } else if key_is_command || self.key.0.is_empty() {
            "the key is missing or empty, perhaps an unset variable; use holdfast run KEY -- COMMAND"
        } else if self
            .weight
            .zip(self.limit)
            .is_some_and(|(weight, limit)| weight > limit)
        {
            "--weight must be at most --limit"
        } else if self.max_time.is_some_and(|time| time.is_zero()) {
            "--max-time must be more than 0"
        } else if self.kill_after.is_some_and(|time| time > self.period() / 3) {
            "--kill-after must be at most a third of --lease, and of --ephemeral's time"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem.to_owned()))
    }

    pub fn words(&self) -> Vec<OsString> {
        let shell = env::var_os("SHELL").filter(|shell| !shell.is_empty());
        match &self.script {
            Some(script) => vec![
                shell.unwrap_or("/bin/sh".into()),
                "-c".into(),
                script.clone(),
            ],
            None => self.command.clone(),
        }
    }

    pub fn ending(&self) -> Ending {
        let usual = Duration::from_secs(10).min(self.period() / 4);
        let (kill_after, margin) = (self.kill_after.unwrap_or(usual), self.period() / 10);
        Ending { kill_after, margin }
    }

    pub fn lock(&self, client: &Client) -> Lock {
        let mut lock = client.lock(&self.key.0);
        if self.shared {
            lock = lock.shared();
        }
        lock = self.limit.into_iter().fold(lock, Lock::semaphore);
        lock = self.weight.into_iter().fold(lock, Lock::weight);
        lock = self.lease.into_iter().fold(lock, Lock::lease);
        lock = self.ephemeral.into_iter().fold(lock, Lock::ephemeral);
        lock = self.max_time.into_iter().fold(lock, Lock::max_hold);
        lock.notice(self.ending().notice())
    }

    pub fn is_exclusive(&self) -> bool {
        !self.shared && self.limit.is_none()
    }

    /// The wait that --wait or --no-wait gives.
    pub fn stated_wait(&self) -> Option<Duration> {
        self.wait.or(self.no_wait.then_some(Duration::ZERO))
    }

    /// How long one renewal keeps the job safe.
    fn period(&self) -> Duration {
        let linger = self.ephemeral.filter(|linger| !linger.is_zero());
        (linger.into_iter()).fold(self.lease.unwrap_or(DEFAULT_LEASE), Duration::min)
    }
}
