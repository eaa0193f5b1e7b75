//! `holdfast run`: flock(1) across machines.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use holdfast_client::{Client, Error, Guard, Lock};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGINT, SIGTERM};
use nix::unistd::gethostname;
use uuid::Uuid;

use crate::args::{Key, duration, harmless, key};
use crate::job::{DeadMan, Job};
use crate::output::{complain, text};
use crate::supervise::{Ending, Event, Status, supervise};
use crate::{exit, signals};

pub const EXIT_CODES: &str = "\
The exit code is the command's, or 75 if the lock is busy, 74 if it was lost, and 69 if the server
is unreachable. The command finds its fencing token in HOLDFAST_TOKEN.";

/// How long a cancelled wait may take to be withdrawn before we exit without that.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// The lock's key
    #[arg(value_parser = key())]
    key: Key,
    /// The command and its arguments, best after --
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Give up after this long [default: never; with --min-time, at once]
    #[arg(short, long, value_name = "TIME", value_parser = duration)]
    wait: Option<Duration>,
    /// Give up at once if the lock is busy
    #[arg(short, long, visible_alias = "nonblock", conflicts_with = "wait")]
    no_wait: bool,
    /// Keep the lock for at least this long, so that a job started on several hosts runs once
    #[arg(long, value_name = "TIME", value_parser = duration)]
    min_time: Option<Duration>,
    /// How long the lock outlives its last renewal
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    lease: Duration,
    /// Share the lock with other sharers
    #[arg(short, long)]
    shared: bool,
    /// Share the lock among at most N holders
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: Option<u32>,
    /// Count on the lock only once N replicas have it
    #[arg(long, value_name = "N", default_value_t = 0)]
    confirm: u32,
    /// On a loss, the time from SIGTERM to SIGKILL [default: a quarter of the lease, up to 10s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    kill_after: Option<Duration>,
    /// The exit code for a busy lock; with 0, nothing is printed either
    #[arg(short = 'E', long, value_name = "CODE", default_value_t = exit::BUSY)]
    busy_exit_code: u8,
}

impl Options {
    fn ending(&self) -> Result<Ending, Error> {
        let usual = Duration::from_secs(10).min(self.lease / 4);
        let kill_after = self.kill_after.unwrap_or(usual);
        if kill_after > self.lease / 3 {
            let problem = "--kill-after must be at most a third of --lease";
            return Err(Error::Invalid(problem.to_owned()));
        }
        let margin = self.lease / 10;
        Ok(Ending { kill_after, margin })
    }

    fn lock(&self, client: &Client, ending: &Ending) -> Result<Lock> {
        // Whoever is on call sees where the holder runs. The UUID makes it this run alone.
        let (host, pid) = (gethostname()?, process::id());
        let owner = format!("{}:{pid}:{}", host.display(), Uuid::new_v4());
        let lock = client.lock(&self.key.0).owner(owner).lease(self.lease);
        let lock = lock.notice(ending.kill_after + ending.margin);
        let lock = lock.confirm(self.confirm);
        Ok(match self.limit {
            Some(limit) => lock.semaphore(limit),
            None if self.shared => lock.shared(),
            None => lock,
        })
    }

    fn wait(&self) -> Option<Duration> {
        let at_once = self.no_wait || self.min_time.is_some();
        self.wait.or(at_once.then_some(Duration::ZERO))
    }
}

pub fn run(client: &Client, options: &Options) -> Result<u8> {
    let (ending, name) = (options.ending()?, text(&options.key.0));
    let lock = options.lock(client, &ending)?;
    // A wrong address should fail now, and not at the end of a long wait.
    lock.is_locked()?;
    let dead_man = DeadMan::start().context("cannot start /bin/sh")?;
    let (sender, events) = mpsc::channel();
    signals::send_to(sender.clone())?;

    let guard = match acquire(lock, options.wait(), sender.clone(), &events)? {
        Waited::Granted(guard) => guard,
        Waited::Interrupted(signal) => return die_of(signal),
        Waited::Busy => {
            if options.busy_exit_code != exit::OK {
                complain(format_args!("{name} is busy"));
            }
            return Ok(options.busy_exit_code);
        }
    };
    let keep_until = Instant::now() + options.min_time.unwrap_or_default();
    if let Some(min_time) = options.min_time.filter(|&time| time > options.lease) {
        // Now, so that the minimum holds even if this machine crashes.
        guard.renew(min_time).context("cannot keep --min-time")?;
    }
    guard.on_loss(move |_| drop(sender.send(Event::Lost)));

    guard.check().map_err(Error::Lost)?;
    let job = match Job::start(&options.command, guard.token(), dead_man) {
        Ok(job) => job,
        Err(error) => {
            let program = harmless(options.command[0].clone());
            complain(format_args!("cannot run {program}: {error}"));
            return Ok(match error.kind() {
                ErrorKind::NotFound => exit::NOT_FOUND,
                _ => exit::CANNOT_EXECUTE,
            });
        }
    };
    let status = match supervise(job, &guard, &events, &ending)? {
        Ok(status) => status,
        Err(loss) => {
            complain(format_args!("lost {name} and ended the command: {loss}"));
            return Ok(exit::LOST);
        }
    };
    match guard.release_after(keep_until - Instant::now()) {
        Ok(()) => {}
        Err(Error::Lost(loss)) => {
            complain(format_args!("lost {name} while the command ran: {loss}"));
            return Ok(exit::LOST);
        }
        Err(error) => complain(format_args!("{name} is left to lapse: {error}")),
    }
    match status {
        Status::Exited(code) => Ok(code),
        Status::Killed(signal) => die_of(signal),
    }
}

enum Waited {
    Granted(Guard),
    Busy,
    Interrupted(Signal),
}

fn acquire(
    lock: Lock,
    wait: Option<Duration>,
    sender: Sender<Event>,
    events: &Receiver<Event>,
) -> Result<Waited> {
    let cancel = Arc::new(AtomicBool::new(false));
    let lock = lock.cancel_on(Arc::clone(&cancel));
    thread::spawn(move || {
        let outcome = wait.map_or_else(|| lock.acquire_unbounded(), |w| lock.acquire_within(w));
        drop(sender.send(Event::Acquired(outcome)));
    });
    loop {
        match events.recv()? {
            Event::Acquired(Err(Error::Busy)) => return Ok(Waited::Busy),
            Event::Acquired(outcome) => return Ok(Waited::Granted(outcome?)),
            Event::Signal(signal @ (SIGINT | SIGTERM)) => {
                cancel.store(true, Ordering::SeqCst);
                // The next event is the end of the wait, or a second Ctrl-C. A guard is dropped.
                drop(events.recv_timeout(CANCEL_PATIENCE));
                return Ok(Waited::Interrupted(signal));
            }
            Event::Signal(SIGCHLD) | Event::Lost => {}
            Event::Signal(signal) => signals::suffer(signal)?,
        }
    }
}

/// A shell stops its script on Ctrl-C only if the command died of the signal.
fn die_of(signal: Signal) -> Result<u8> {
    if signal == SIGINT {
        signals::suffer(signal)?;
    }
    Ok(128 + signal as u8)
}
