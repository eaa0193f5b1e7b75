//! What to lock, and how.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use uuid::Uuid;

use super::guard::Guard;
use crate::error::{Error, Result};
use crate::io::cancel::Cancel;
use crate::locking::acquisition::acquire;
use crate::locking::claims::Claims;
use crate::locking::grant::Grant;
use crate::locking::holders::is_locked;
use crate::locking::session::Session;
use crate::locking::terms::{FOREVER, Terms};

/// A lock's keys and options. It holds nothing itself, and can be acquired again and again.
///
/// Each acquire is a new contender, even on one thread. Nested code calls the guard's `reenter`.
#[derive(Clone)]
#[must_use = "nothing is locked until it is acquired"]
pub struct Lock<D> {
    pub(super) session: Arc<Session>,
    pub(super) claims: Arc<Claims<Grant>>,
    pub(super) terms: Terms,
    pub(super) cancel: Cancel,
    pub(super) api: PhantomData<D>,
}

impl<D> Lock<D> {
    pub(crate) const DEFAULT_WAIT: Duration = Duration::from_secs(10);

    /// Shares the lock with any number of other sharers: a read lock.
    pub fn shared(mut self) -> Self {
        (self.terms.mode.is_shared, self.terms.mode.limit) = (true, None);
        self
    }

    /// Shares the lock among at most `permits` holders. For one key only.
    pub fn semaphore(mut self, permits: u32) -> Self {
        (self.terms.mode.is_shared, self.terms.mode.limit) = (true, Some(permits));
        self
    }

    /// Takes this many of a [semaphore](Self::semaphore)'s permits, all at once.
    pub fn weight(mut self, weight: u32) -> Self {
        self.terms.mode.weight = Some(weight);
        self
    }

    /// Keeps others out for at least this long from the grant, however soon it is released.
    pub fn min_hold(mut self, hold: Duration) -> Self {
        self.terms.min_hold = hold;
        self
    }

    /// Stops renewing this long after the grant, and tells the holder of a loss.
    pub fn max_hold(mut self, hold: Duration) -> Self {
        self.terms.max_hold = Some(hold.min(FOREVER));
        self
    }

    /// How long the lock outlives its last renewal. The default is 60 seconds, or the server's
    /// `lock.max-lease-ms` if that is less. It can be from 1 ms to 366 days.
    ///
    /// It is renewed at each third. The lock outlasts an outage of up to half the lease.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.terms.chosen_lease = Some(lease);
        self
    }

    /// Names the holder, in place of a fresh one for each acquire.
    ///
    /// An owner is one piece of work, so put a UUID in it: whoever has the same owner is let in too.
    /// It cannot hold a key through two different lists of keys. If the server leaves one of its
    /// acquires unanswered, it is refused those keys for two minutes.
    pub fn owner(mut self, owner: impl AsRef<[u8]>) -> Self {
        (self.terms.owner, self.terms.is_named) = (owner.as_ref().to_vec(), true);
        self
    }

    /// Binds the grant to a connection of its own, and ends it `linger` after that one closes.
    ///
    /// The lock is renewed as if `linger` were its lease, so an outage of over half of it can lose the
    /// lock. Ten seconds outlast a failover of the set-ups in `deploy/`. With zero, the grant can end
    /// at any moment, and only tokens protect the resource.
    pub fn ephemeral(mut self, linger: Duration) -> Self {
        self.terms.linger = Some(linger);
        self
    }

    /// Leaves renewal to the guard's `renew`.
    pub fn without_watchdog(mut self) -> Self {
        self.terms.without_watchdog = true;
        self
    }

    /// Gives the lock up as lost this long before an unrenewed lease can end, to leave time to
    /// stop. The default is a tenth of the lease, and the most is half. If the default lease
    /// shrinks to fit the server, so does this. A long notice makes renewals more frequent.
    pub fn notice(mut self, notice: Duration) -> Self {
        self.terms.chosen_notice = Some(notice);
        self
    }

    /// Fails a wait that would close a cycle of [owners](Self::owner), with the code `DEADLOCK`.
    pub fn detect_deadlocks(mut self) -> Self {
        self.terms.detect = true;
        self
    }

    /// Ends a wait with [`Error::Cancelled`] once another thread has set `flag`.
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancel = Cancel(Some(flag));
        self
    }

    pub(crate) async fn take(&self, wait: Duration) -> Result<Guard<D>> {
        let mut terms = self.terms.clone();
        if !terms.is_named {
            let mut text = Uuid::encode_buffer();
            let id = Uuid::new_v4().hyphenated().encode_lower(&mut text);
            terms.owner = [&self.session.label, ":", id].concat().into_bytes();
        }
        let hold = acquire(
            &self.session,
            &self.claims,
            terms,
            wait.min(FOREVER),
            self.cancel.clone(),
        );
        // Boxed, so that callers' futures stay small and quick to compile.
        Box::pin(hold).await.map(Guard::new)
    }

    pub(crate) async fn take_unless_busy(&self) -> Result<Option<Guard<D>>> {
        match self.take(Duration::ZERO).await {
            Err(Error::Busy) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub(crate) async fn has_holder(&self) -> Result<bool> {
        is_locked(&self.session, &self.terms.keys).await
    }
}

impl<D> fmt::Debug for Lock<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self
            .terms
            .keys
            .iter()
            .map(|key| String::from_utf8_lossy(key));
        f.debug_struct("Lock")
            .field("keys", &Vec::from_iter(keys))
            .field("mode", &self.terms.mode)
            .finish_non_exhaustive()
    }
}
