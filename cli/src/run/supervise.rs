//! Lets a job run for as long as its lock is held, and no longer.

use std::sync::mpsc::Receiver;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_client::{Guard, Loss};
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::killpg;
use nix::unistd::getpgrp;

use super::job::Job;
use super::signals;

const EXIT_POLL: Duration = Duration::from_millis(5);
const GROUP_POLL: Duration = Duration::from_millis(100);

pub enum Event {
    Signal(Signal),
    Acquired(Result<Option<Guard>>),
    Lost,
}

impl From<Signal> for Event {
    fn from(signal: Signal) -> Self {
        Self::Signal(signal)
    }
}

pub enum Status {
    Exited(u8),
    /// By a number, since real-time signals have no name.
    Killed(i32),
}

/// How a job is ended when its lock is lost.
pub struct Ending {
    /// From SIGTERM to SIGKILL.
    pub kill_after: Duration,
    /// From SIGKILL, at the latest, to the end of the lease.
    pub margin: Duration,
}

impl Ending {
    pub fn notice(&self) -> Duration {
        self.kill_after + self.margin
    }

    /// Both times shrink with the notice, when the default lease has had to.
    pub fn within(&self, notice: Duration) -> Self {
        let margin = (self.margin).mul_f64(notice.div_duration_f64(self.notice()).min(1.0));
        let kill_after = notice.saturating_sub(margin);
        Self { kill_after, margin }
    }
}

/// Returns how the command ended by itself, or the loss for which it was ended.
pub fn supervise(
    job: Job,
    guard: &Guard,
    events: &Receiver<Event>,
    ending: &Ending,
) -> Result<Result<Status, Loss>> {
    let (mut stopped, mut signalled, mut status) = (false, false, None);
    let outcome = loop {
        if let Err(loss) = guard.check() {
            let kill_at = Instant::now() + ending.kill_after;
            end(&job, kill_at.min(guard.safe_until() - ending.margin));
            break Err(loss);
        }
        // Only now, since the lease may have ended while we were stopped too.
        if std::mem::take(&mut stopped) {
            job.signal(SIGCONT);
        }
        // After a signal, a shell may be gone while its children are still cleaning up.
        if let Some(status) = status.take_if(|_| !signalled || job.is_gone()) {
            break Ok(status);
        }
        let event = match status {
            // Not every member's end sends us a signal.
            Some(_) => events.recv_timeout(GROUP_POLL).unwrap_or(SIGCHLD.into()),
            None => events.recv()?,
        };
        match event {
            Event::Signal(SIGCHLD) => {
                let Some(change) = job.poll() else { continue };
                if let Some(code) = change.exit_status() {
                    status = Some(Status::Exited(code as u8));
                } else if let Some(number) = change.terminating_signal() {
                    // The terminal sends these to the whole group, past us.
                    signalled |= matches!(Signal::try_from(number), Ok(SIGHUP | SIGINT | SIGQUIT));
                    status = Some(Status::Killed(number));
                } else if let Some(Ok(signal @ (SIGTSTP | SIGTTIN | SIGTTOU))) =
                    change.stopping_signal().map(Signal::try_from)
                {
                    follow_stop(&job, signal, events)?;
                    stopped = true;
                }
            }
            // Another program of our pipeline wants the terminal back.
            Event::Signal(SIGTTIN | SIGTTOU) if job.reclaim_terminal() => {
                killpg(getpgrp(), SIGCONT)?;
            }
            Event::Signal(SIGTTIN | SIGTTOU) => job.signal(SIGTSTP),
            Event::Signal(signal) => {
                signalled |= !matches!(signal, SIGTSTP | SIGWINCH);
                job.signal(signal);
            }
            Event::Acquired(_) | Event::Lost => {}
        }
    };
    job.dismiss();
    Ok(outcome)
}

/// Gives the job the terminal if that is what it stopped for, or else stops with it.
///
/// Lending it only on demand leaves it to a pager, and lets Ctrl-C reach the calling script.
fn follow_stop(job: &Job, signal: Signal, events: &Receiver<Event>) -> Result<()> {
    if signal != SIGTSTP && job.lend_terminal() {
        return Ok(());
    }
    // Nobody renews while we are stopped, so no part of the job may run on.
    job.signal(SIGSTOP);
    if job.reclaim_terminal() {
        // Ctrl-Z reached the job alone. Pass it to our own group, and swallow our copy.
        killpg(getpgrp(), SIGTSTP)?;
        drop(events.recv_timeout(Duration::from_secs(1)));
    }
    Ok(signals::suffer(signal)?)
}

fn end(job: &Job, kill_at: Instant) {
    if Instant::now() < kill_at {
        job.signal(SIGTERM);
        job.signal(SIGCONT);
    }
    while Instant::now() < kill_at {
        // The leader counts as a member until it is reaped.
        job.poll();
        if job.is_gone() {
            return;
        }
        sleep(EXIT_POLL.min(kill_at - Instant::now()));
    }
    job.signal(SIGKILL);
}
