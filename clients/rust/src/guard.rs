//! One hold of a lock.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

use crate::grant::Grant;
use crate::lease::End;
use crate::lock::Mode;
use crate::{Loss, Result};

/// One hold of a lock, which is released when this is dropped. It may move between threads.
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct Guard {
    grant: Arc<Grant>,
    released: bool,
}

impl Guard {
    pub(crate) fn first(grant: Arc<Grant>) -> Result<Self> {
        let released = false;
        let guard = Self { grant, released };
        // The reply may have been so slow that nothing is left of the lease.
        guard.check()?;
        if guard.grant.lock.watchdog {
            let grant = Arc::clone(&guard.grant);
            thread::spawn(move || grant.keep_alive());
        }
        Ok(guard)
    }

    pub(crate) fn enter(grant: Arc<Grant>, mode: Mode) -> Result<Self> {
        grant.enter(mode)?;
        let released = false;
        Ok(Self { grant, released })
    }

    /// The fencing token, to hand to the resource with each write. With several keys, the first's.
    pub fn token(&self) -> u64 {
        self.grant.tokens[0]
    }

    /// A token for each key, in the order of the keys.
    pub fn tokens(&self) -> &[u64] {
        &self.grant.tokens
    }

    /// The holder's name on the server.
    pub fn owner(&self) -> &[u8] {
        &self.grant.owner
    }

    /// The earliest moment at which the lease can end. Each renewal moves it.
    pub fn safe_until(&self) -> Instant {
        self.grant.lease.safe_until()
    }

    /// [`safe_until`](Self::safe_until) on this machine's calendar clock, for display.
    pub fn expires_at(&self) -> SystemTime {
        let (safe_until, now) = (self.safe_until(), Instant::now());
        SystemTime::now() + (safe_until - now) - (now - safe_until)
    }

    /// Fails once the lock is lost, and for ever after. It never asks the server.
    pub fn check(&self) -> Result<(), Loss> {
        self.grant.lease.check()
    }

    /// Sleeps for `timeout`, but wakes as soon as the lock is lost.
    pub fn wait_for_loss(&self, timeout: Duration) -> Option<Loss> {
        let limit = Instant::now().checked_add(timeout);
        self.grant.lease.wait_for_end(limit);
        self.check().err()
    }

    /// Calls `handler` on a thread of its own if the lock is lost before its last release.
    pub fn on_loss(&self, handler: impl FnOnce(Loss) + Send + 'static) {
        let grant = Arc::clone(&self.grant);
        thread::spawn(move || {
            if let Some(End::Lost(loss)) = grant.lease.wait_for_end(None) {
                handler(loss);
            }
        });
    }

    /// Adds a hold to the same grant. The lock is free once all its guards are gone, in any order.
    pub fn reenter(&self) -> Result<Self> {
        Self::enter(Arc::clone(&self.grant), Mode::Shared)
    }

    /// Makes the lease last at least `lease` from now.
    pub fn renew(&self, lease: Duration) -> Result<()> {
        self.grant.renew(lease)
    }

    /// Turns an exclusive grant into a shared one, with the same token.
    pub fn downgrade(&self) -> Result<()> {
        self.grant.downgrade()
    }

    /// Releases this hold, and tells if the lock had been lost or the server is out of reach.
    pub fn release(self) -> Result<()> {
        self.release_after(Duration::ZERO)
    }

    /// Like [`release`](Self::release), but if this is the last hold, the server keeps the lock for
    /// `delay` more. It returns at once, and the program may exit.
    pub fn release_after(mut self, delay: Duration) -> Result<()> {
        self.released = true;
        self.grant.leave(delay)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if !self.released {
            // Renewals have stopped, so the lease frees what this cannot.
            let _ = self.grant.leave(Duration::ZERO);
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("owner", &String::from_utf8_lossy(self.owner()))
            .field("tokens", &self.tokens())
            .finish_non_exhaustive()
    }
}
