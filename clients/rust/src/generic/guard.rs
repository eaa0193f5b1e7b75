//! One hold of a lock.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::error::{Loss, Result};
use crate::locking::exported::export;
use crate::locking::grant::{End, Grant};
use crate::locking::hold::Hold;
use crate::locking::terms::Mode;

/// One hold of a lock, which is released when this is dropped. Any thread or task may have it.
///
/// Dropping a blocking guard waits for the release: with a silent server, for the client's
/// [timeout](super::Client::timeout). A tokio guard is released in the background.
///
/// The lock is lost when the server says that it is gone, or when nine tenths of the lease pass
/// without a renewal. Nothing interrupts the holder: use [`check`](Self::check) or
/// [`on_loss`](Self::on_loss).
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct Guard<D>(pub(crate) Hold, PhantomData<D>);

impl<D> Guard<D> {
    pub(crate) fn new(hold: Hold) -> Self {
        Self(hold, PhantomData)
    }

    pub(crate) fn grant(&self) -> &Arc<Grant> {
        &self.0.grant
    }

    /// The fencing token, to hand to the resource with each write. With several keys, the first's.
    pub fn token(&self) -> u64 {
        self.grant().tokens[0]
    }

    /// A token for each key, in the order of the keys.
    pub fn tokens(&self) -> &[u64] {
        &self.grant().tokens
    }

    /// The holder's name on the server.
    pub fn owner(&self) -> &[u8] {
        &self.grant().terms.owner
    }

    /// The earliest moment at which the lease can end. Each renewal moves it, and so does a suspend.
    pub fn safe_until(&self) -> Instant {
        self.grant().update(|state| state.lease.end.instant())
    }

    /// [`safe_until`](Self::safe_until) on this machine's calendar clock, for display.
    pub fn expires_at(&self) -> SystemTime {
        let (safe_until, now) = (self.safe_until(), Instant::now());
        SystemTime::now() + (safe_until - now) - (now - safe_until)
    }

    /// Fails once the lock is lost, and for ever after. It never asks the server.
    pub fn check(&self) -> Result<(), Loss> {
        self.grant().check()
    }

    /// How long before [`safe_until`](Self::safe_until) an unrenewed lock counts as lost.
    pub fn notice(&self) -> Duration {
        (self.grant()).update(|state| state.lease.notice(&self.grant().terms))
    }

    /// Whether the lock was lost because its maximum hold is over.
    pub fn reached_max_hold(&self) -> bool {
        self.grant().update(|state| state.end == Some(End::MaxHold))
    }

    /// Calls `handler` on a thread of its own if the lock is lost before its last release.
    pub fn on_loss(&self, handler: impl FnOnce(Loss) + Send + 'static) {
        self.grant()
            .update(|state| state.on_loss.push(Box::new(handler)));
    }

    /// Hands the grant over as text, which a client in any language can resume before the lease
    /// ends. Renewals stop, and this guard no longer holds or releases anything.
    ///
    /// A grant that is ephemeral or has several holds is refused, and stays as it was.
    /// A minimum or maximum hold does not travel.
    pub fn export(&self) -> Result<String> {
        export(self.grant())
    }

    pub(crate) fn enter(&self, mode: Mode) -> Result<Self> {
        Hold::enter(self.grant(), mode).map(Self::new)
    }
}

impl<D> fmt::Debug for Guard<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("owner", &String::from_utf8_lossy(self.owner()))
            .field("tokens", &self.tokens())
            .finish_non_exhaustive()
    }
}
