//! Signals as messages.
//!
//! They are blocked and waited for, never handled, so one that `nohup` ignores stays ignored.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, raise};

const WATCHED: [Signal; 12] = [
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1,
    SIGUSR2, SIGWINCH,
];

/// Call this before any thread is started: each inherits the blocking from its parent.
pub fn send_to<T: From<Signal> + Send + 'static>(events: Sender<T>) -> io::Result<()> {
    // Any handler will do. If our parent left SIGCHLD ignored, the job's end would send none.
    signal_hook::flag::register(SIGCHLD as i32, Arc::default())?;
    let watched = SigSet::from_iter(WATCHED);
    watched.thread_block()?;
    thread::spawn(move || {
        while let Ok(signal) = watched.wait()
            && events.send(signal.into()).is_ok()
        {}
    });
    Ok(())
}

/// Lets `signal` do to this process what it would have done if it were not watched.
pub fn suffer(signal: Signal) -> nix::Result<()> {
    let only = SigSet::from(signal);
    raise(signal)?;
    only.thread_unblock()?;
    only.thread_block()
}
