//! From the options to an exit code.

use std::io::ErrorKind;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Context, Result};
use holdfast_client::{Client, Error};
use nix::sys::signal::Signal::SIGINT;

use super::job::{DeadMan, Job};
use super::options::Options;
use super::signals;
use super::supervise::{Event, Status, supervise};
use super::waiting::{Waited, wait_for_lock};
use crate::exit;
use crate::output::complain;
use crate::words::harmless;

pub fn run(client: &Client, options: &Options) -> Result<u8> {
    options.validate()?;
    let (name, words) = (&options.key, options.words());
    let dead_man = DeadMan::start().context("cannot start /bin/sh")?;
    let (sender, events) = mpsc::channel();
    signals::send_to(sender.clone())?;

    let guard = match wait_for_lock(client, options, sender.clone(), &events)? {
        Waited::Granted(guard) => guard,
        Waited::Interrupted(signal) => return die_of(signal as i32),
        Waited::Busy => {
            if options.busy_exit_code != exit::OK {
                let cure = "holdfast show says who has it, and --wait sets how long to wait";
                complain(format_args!("{name} is busy; {cure}"));
            }
            return Ok(options.busy_exit_code);
        }
    };
    let keep_until = Instant::now() + options.min_time.unwrap_or_default();
    if let Some(min_time) = options.min_time.filter(|_| keep_until > guard.safe_until()) {
        // So that the minimum outlasts a crash of this machine, where the server allows such a
        // lease. The release keeps it in any case.
        let _ = guard.renew(min_time);
    }
    guard.on_loss(move |_| drop(sender.send(Event::Lost)));

    guard.check().map_err(Error::Lost)?;
    let job = match Job::start(&words, guard.token(), dead_man) {
        Ok(job) => job,
        Err(error) => {
            let program = harmless(words[0].clone());
            complain(format_args!("cannot run {program}: {error}"));
            return Ok(match error.kind() {
                ErrorKind::NotFound => exit::NOT_FOUND,
                _ => exit::CANNOT_EXECUTE,
            });
        }
    };
    let ending = options.ending().within(guard.notice());
    let status = supervise(job, &guard, &events, &ending)?;
    match status {
        Err(_) if guard.reached_max_hold() => {
            complain(format_args!(
                "ended the command: it had {name} for all of --max-time"
            ));
        }
        Err(ref loss) => complain(format_args!("lost {name} and ended the command: {loss}")),
        Ok(_) => {}
    }
    let released = guard.release_after(keep_until - Instant::now());
    let Ok(status) = status else {
        return Ok(exit::LOST);
    };
    match released {
        Ok(()) => {}
        Err(Error::Lost(loss)) => {
            complain(format_args!("lost {name} while the command ran: {loss}"));
            return Ok(exit::LOST);
        }
        Err(error) => complain(format_args!(
            "{name} may stay held until its lease ends: {error}"
        )),
    }
    match status {
        Status::Exited(code) => Ok(code),
        Status::Killed(signal) => die_of(signal),
    }
}

/// A shell stops its script on Ctrl-C only if the command died of the signal.
fn die_of(signal: i32) -> Result<u8> {
    if signal == SIGINT as i32 {
        signals::suffer(SIGINT)?;
    }
    Ok(128 + signal as u8)
}
