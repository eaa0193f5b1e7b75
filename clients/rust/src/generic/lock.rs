//! What to lock, and how.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use uuid::Uuid;

use super::guard::Guard;
use crate::error::{Error, Result};
use crate::flow::acquire::Acquirer;
use crate::flow::holders::is_locked;
use crate::flow::session::Session;
use crate::rules::commands::Subject;
use crate::rules::terms::{LONGEST, Mode, Terms};

/// A lock's keys and options. It holds nothing itself, and can be acquired again and again.
#[derive(Clone)]
#[must_use = "nothing is locked until it is acquired"]
pub struct Lock<D> {
    session: Session,
    acquirer: Arc<Acquirer>,
    label: Option<Arc<str>>,
    keys: Vec<Vec<u8>>,
    owner: Option<Vec<u8>>,
    terms: Terms,
    cancel: Option<Arc<AtomicBool>>,
    driver: PhantomData<D>,
}

impl<D> Lock<D> {
    pub(crate) const DEFAULT_WAIT: Duration = Duration::from_secs(10);

    pub(super) fn new(
        session: Session,
        acquirer: Arc<Acquirer>,
        label: Option<Arc<str>>,
        keys: Vec<Vec<u8>>,
    ) -> Self {
        let (owner, terms, cancel, driver) = Default::default();
        Self {
            session,
            acquirer,
            label,
            keys,
            owner,
            terms,
            cancel,
            driver,
        }
    }

    /// Shares the lock with any number of other sharers: a read lock.
    pub fn shared(mut self) -> Self {
        self.terms.mode = Mode::Shared;
        self
    }

    /// Shares the lock among at most `permits` holders. For one key only.
    pub fn semaphore(mut self, permits: u32) -> Self {
        self.terms.mode = Mode::Semaphore(permits);
        self
    }

    /// Takes this many of a [semaphore](Self::semaphore)'s permits, all at once.
    pub fn weight(mut self, weight: u32) -> Self {
        self.terms.weight = Some(weight);
        self
    }

    /// Keeps others out for at least this long from the grant, however soon it is released.
    pub fn min_hold(mut self, hold: Duration) -> Self {
        self.terms.min_hold = hold;
        self
    }

    /// Stops renewing this long after the grant, and tells the holder of a loss.
    pub fn max_hold(mut self, hold: Duration) -> Self {
        self.terms.max_hold = Some(hold);
        self
    }

    /// How long the lock outlives its last renewal. The default is 60 seconds, or the server's
    /// `lock.max-lease-ms` if that is less.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.terms.chosen_lease = Some(lease);
        self
    }

    /// Names the holder, in place of a fresh one for each acquire.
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
    /// shrinks to fit the server, so does this.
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
        self.cancel = Some(flag);
        self
    }

    pub(crate) async fn take(&self, wait: Duration) -> Result<Guard<D>> {
        let fresh_owner = || match &self.label {
            Some(label) => format!("{label}:{}", Uuid::new_v4()).into_bytes(),
            None => Uuid::new_v4().to_string().into_bytes(),
        };
        let owner = self.owner.clone().unwrap_or_else(fresh_owner);
        let subject = Subject {
            keys: self.keys.clone(),
            owner,
        };
        let (wait, cancel) = (wait.min(LONGEST), self.cancel.clone());
        let hold = (self.acquirer).acquire(&self.session, subject, self.terms, wait, cancel);
        // Boxed, so that callers' futures stay small and quick to compile.
        Box::pin(hold).await.map(Guard::new)
    }

    pub(crate) async fn take_unless_busy(&self, wait: Duration) -> Result<Option<Guard<D>>> {
        match self.take(wait).await {
            Err(Error::Busy) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub(crate) async fn take_whenever(&self) -> Result<Guard<D>> {
        loop {
            if let Some(guard) = self.take_unless_busy(LONGEST).await? {
                return Ok(guard);
            }
        }
    }

    pub(crate) async fn has_holder(&self) -> Result<bool> {
        is_locked(&self.session, &self.keys).await
    }
}

impl<D> fmt::Debug for Lock<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.keys.iter().map(|key| String::from_utf8_lossy(key));
        f.debug_struct("Lock")
            .field("keys", &Vec::from_iter(keys))
            .field("terms", &self.terms)
            .finish_non_exhaustive()
    }
}
