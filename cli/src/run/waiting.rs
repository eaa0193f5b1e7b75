//! The wait for the lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_client::{Client, Error, Guard, Lock, Node};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGINT, SIGTERM};
use redis::{InfoDict, cmd};

use super::options::Options;
use super::signals;
use super::supervise::Event;
use crate::exit::NotGranting;
use crate::output::{complain, span};

/// How long a cancelled wait may take to be withdrawn before we exit without that.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);
/// When a grace period ends, one waiter gets the lock. The others find that out this soon.
const GRACE_SLICE: Duration = Duration::from_secs(1);

pub enum Waited {
    Granted(Guard),
    Busy,
    Interrupted(Signal),
}

pub fn wait_for_lock(
    client: &Client,
    options: &Options,
    sender: Sender<Event>,
    events: &Receiver<Event>,
) -> Result<Waited> {
    let cancel = Arc::new(AtomicBool::new(false));
    let lock = options.lock(client).cancel_on(Arc::clone(&cancel));
    let (client, options) = (client.clone(), options.clone());
    thread::spawn(move || drop(sender.send(Event::Acquired(acquire(&client, &lock, &options)))));
    loop {
        match events.recv()? {
            Event::Acquired(outcome) => return Ok(outcome?.map_or(Waited::Busy, Waited::Granted)),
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

/// `None` if others have the lock. A server in its grace period looks the same, but then nobody is
/// running the job, so that is waited out or is an error.
fn acquire(client: &Client, lock: &Lock, options: &Options) -> Result<Option<Guard>> {
    let wait_ends_at = Instant::now() + options.stated_wait().unwrap_or_default();
    // A wrong address should be told of now, and not at the end of a long wait.
    match lock.is_locked() {
        Err(error @ Error::Unreachable { .. }) if Instant::now() < wait_ends_at => {
            complain(format_args!("{error}; trying until --wait is over"));
        }
        outcome => drop(outcome?),
    }
    if options.stated_wait().or(options.min_time).is_none() {
        return Ok(Some(lock.acquire_unbounded()?));
    }
    let (mut wait, mut is_last) = (wait_ends_at - Instant::now(), false);
    loop {
        match lock.acquire_within(wait) {
            Err(Error::Busy) => {}
            outcome => return Ok(Some(outcome?)),
        }
        if options.is_exclusive() && lock.is_locked()? {
            return Ok(None);
        }
        wait = match grace_left(client, &options.key.0) {
            Ok(Some((left, _))) if options.stated_wait().is_none() => left.min(GRACE_SLICE),
            Ok(Some((left, node))) => {
                let left = span(left.as_millis() as u64);
                return Err(NotGranting(format!(
                    "{node} grants no lock for {left} more, in its grace period; \
                     try again then, or give a longer --wait"
                ))
                .into());
            }
            // The holder or the grace period may have gone just after the refusal.
            _ if !std::mem::replace(&mut is_last, true) => Duration::ZERO,
            Err(error) if !lock.is_locked()? => {
                let problem = "the lock is free but was not granted, and INFO cannot say why";
                return Err(anyhow::Error::from(error).context(problem));
            }
            _ => return Ok(None),
        };
    }
}

fn grace_left(client: &Client, key: &[u8]) -> Result<Option<(Duration, Node)>, Error> {
    let (info, node): (InfoDict, _) = client.query(key, cmd("INFO").arg("lock"))?;
    let left = info.get::<u64>("lock_grace_left_ms").filter(|&ms| ms > 0);
    Ok(left.map(|ms| (Duration::from_millis(ms), node)))
}
