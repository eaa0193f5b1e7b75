//! What to lock, and how.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use redis::{Value, cmd};

use crate::{Client, Error, Guard, Result, acquire};

/// The longest lease, wait and linger that the server takes.
pub(crate) const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Exclusive,
    Shared,
    Semaphore(u32),
}

/// A lock's keys and options. It holds nothing itself, and can be acquired again and again.
#[derive(Clone, Debug)]
#[must_use = "nothing is locked until it is acquired"]
pub struct Lock {
    pub(crate) client: Client,
    pub(crate) keys: Vec<Vec<u8>>,
    pub(crate) mode: Mode,
    pub(crate) owner: Option<Vec<u8>>,
    pub(crate) lease: Duration,
    pub(crate) linger: Option<Duration>,
    pub(crate) replicas: u32,
    pub(crate) watchdog: bool,
    pub(crate) detect: bool,
    pub(crate) cancel: Option<Arc<AtomicBool>>,
    notice: Option<Duration>,
}

impl Lock {
    pub(crate) fn new(client: Client, keys: Vec<Vec<u8>>) -> Self {
        Self {
            client,
            keys,
            mode: Mode::Exclusive,
            owner: None,
            lease: Duration::from_secs(60),
            linger: None,
            replicas: 0,
            watchdog: true,
            detect: false,
            cancel: None,
            notice: None,
        }
    }

    /// Shares the lock with any number of other sharers: a read lock.
    pub fn shared(mut self) -> Self {
        self.mode = Mode::Shared;
        self
    }

    /// Shares the lock among at most `permits` holders. For one key only.
    pub fn semaphore(mut self, permits: u32) -> Self {
        self.mode = Mode::Semaphore(permits);
        self
    }

    /// How long the lock outlives its last renewal. The default is 60 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Names the holder, in place of a fresh UUID for each acquire.
    ///
    /// An owner is one piece of work: whoever acquires with the same owner is let in too. Do not
    /// use it again after one of its calls went unanswered.
    pub fn owner(mut self, owner: impl AsRef<[u8]>) -> Self {
        self.owner = Some(owner.as_ref().to_vec());
        self
    }

    /// Binds the grant to a connection of its own, and ends it `linger` after that one closes.
    ///
    /// The holder is safe for only `linger` after each renewal, so renewals come that much more
    /// often. With zero, the grant can end at any moment, and only tokens protect the resource.
    pub fn ephemeral(mut self, linger: Duration) -> Self {
        self.linger = Some(linger);
        self
    }

    /// Counts on a grant, a re-entry or a renewal only once this many replicas have it.
    pub fn confirm(mut self, replicas: u32) -> Self {
        self.replicas = replicas;
        self
    }

    /// Leaves renewal to [`Guard::renew`].
    pub fn without_watchdog(mut self) -> Self {
        self.watchdog = false;
        self
    }

    /// Gives the lock up as lost this long before an unrenewed lease can end, to leave time to
    /// stop. The default is a tenth of the lease, and the most is half.
    pub fn notice(mut self, notice: Duration) -> Self {
        self.notice = Some(notice);
        self
    }

    /// Fails a wait that would close a cycle of [owners](Self::owner), with the code `DEADLOCK`.
    pub fn detect_deadlocks(mut self) -> Self {
        self.detect = true;
        self
    }

    /// Ends a wait with [`Error::Cancelled`] once another thread has set `flag`.
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancel = Some(flag);
        self
    }

    /// Waits for up to 10 seconds, and then fails with [`Error::Busy`].
    pub fn acquire(&self) -> Result<Guard> {
        self.acquire_within(Duration::from_secs(10))
    }

    /// Waits for up to `wait`, and then fails with [`Error::Busy`].
    pub fn acquire_within(&self, wait: Duration) -> Result<Guard> {
        self.validate()?;
        acquire::acquire(self, wait.min(LONGEST))
    }

    /// Waits for as long as it takes.
    pub fn acquire_unbounded(&self) -> Result<Guard> {
        loop {
            if let Some(guard) = unless_busy(self.acquire_within(LONGEST))? {
                return Ok(guard);
            }
        }
    }

    /// Does not wait, and gives `None` if the lock is busy.
    pub fn try_acquire(&self) -> Result<Option<Guard>> {
        unless_busy(self.acquire_within(Duration::ZERO))
    }

    /// Whether anybody holds any of the keys.
    pub fn is_locked(&self) -> Result<bool> {
        for key in &self.keys {
            let (info, _): (HashMap<String, Value>, _) = self
                .client
                .query(key, cmd("LOCK.INFO").arg(key).arg("COUNT").arg(1))?;
            if info.get("holder-count") != Some(&Value::Int(0)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The part of `ttl` that the holder can count on, given that its connection may close.
    pub(crate) fn safe_part(&self, ttl: Duration) -> Duration {
        let linger = self.linger.filter(|linger| !linger.is_zero());
        linger.map_or(ttl, |linger| ttl.min(linger))
    }

    pub(crate) fn notice_period(&self) -> Duration {
        self.notice.unwrap_or(self.safe_part(self.lease) / 10)
    }

    fn validate(&self) -> Result<()> {
        let problem = if self.keys.is_empty() {
            "a lock needs at least one key"
        } else if self.keys.len() > 1 && matches!(self.mode, Mode::Semaphore(_)) {
            "a semaphore has one key"
        } else if !(Duration::from_millis(1)..=LONGEST).contains(&self.lease) {
            "the lease must be from 1 ms to 366 days"
        } else if self.notice_period() > self.safe_part(self.lease) / 2 {
            "the notice must be at most half of the lease, and of any linger"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem.to_owned()))
    }
}

fn unless_busy(outcome: Result<Guard>) -> Result<Option<Guard>> {
    match outcome {
        Err(Error::Busy) => Ok(None),
        outcome => outcome.map(Some),
    }
}
