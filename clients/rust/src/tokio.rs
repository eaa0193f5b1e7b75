//! The API for tokio.
//!
//! ```no_run
//! # async fn example() -> holdfast_client::Result<()> {
//! let client = holdfast_client::tokio::Client::open("redis://127.0.0.1")?;
//! let guard = client.lock("lock:report").acquire().await?;
//! guard.release().await
//! # }
//! ```
//!
//! Any future here may be dropped: a wait leaves the queue, and a release goes on. If the runtime
//! shuts down before a release is over, that is sent once more, which can block for a second or two.
//!
//! Renewals run in the runtime in which the client is first used. If that is blocked, locks are lost.

use std::sync::Arc;
use std::time::Duration;

use scopeguard::ScopeGuard;

use crate::error::{Loss, Result};
use crate::generic;
use crate::generic::client::HasDriver;
use crate::io::driver::{Driver, Task};
use crate::io::tokio::Runtime;
use crate::locking::exported::resume;
use crate::locking::holders::{Holder, holders};
use crate::locking::terms::Mode;

/// Marks the types whose calls are async.
#[derive(Clone, Copy, Debug)]
pub struct Tokio;

impl generic::Api for Tokio {}

impl HasDriver for Tokio {
    fn driver() -> Arc<dyn Driver> {
        Arc::new(Runtime::default())
    }
}

/// A deployment's address, idle connections and watchdog. See [`generic::Client`].
pub type Client = generic::Client<Tokio>;
/// A lock's keys and options. See [`generic::Lock`].
pub type Lock = generic::Lock<Tokio>;
/// One hold of a lock, which is released when this is dropped. See [`generic::Guard`].
pub type Guard = generic::Guard<Tokio>;
/// Follows the oldest holder of a key.
pub type Watcher = generic::Watcher<Tokio>;

impl Client {
    /// Takes over a grant that was [exported](generic::Guard::export), and renews it from now on.
    pub async fn resume(&self, text: &str) -> Result<Guard> {
        resume(&self.session, &self.claims, text)
            .await
            .map(Guard::new)
    }

    /// Who holds `key`, oldest first. A minimum hold has no holder.
    pub async fn holders(&self, key: impl AsRef<[u8]>) -> Result<Vec<Holder>> {
        holders(&self.session, key.as_ref()).await
    }
}

impl Lock {
    /// Waits for up to 10 seconds, and then fails with [`Busy`](crate::Error::Busy).
    pub async fn acquire(&self) -> Result<Guard> {
        self.take(Self::DEFAULT_WAIT).await
    }

    /// Waits for up to `wait`, and then fails with [`Busy`](crate::Error::Busy).
    pub async fn acquire_within(&self, wait: Duration) -> Result<Guard> {
        self.take(wait).await
    }

    /// Waits for as long as it takes.
    pub async fn acquire_unbounded(&self) -> Result<Guard> {
        self.take(Duration::MAX).await
    }

    /// Does not wait, and gives `None` if the lock is busy.
    pub async fn try_acquire(&self) -> Result<Option<Guard>> {
        self.take_unless_busy().await
    }

    /// Whether any of the keys is taken.
    pub async fn is_locked(&self) -> Result<bool> {
        self.has_holder().await
    }
}

impl Guard {
    /// Ends once the lock is lost. It is safe to cancel, so it suits `select!`.
    pub async fn lost(&self) -> Loss {
        let loss = self.grant().wait_for_loss(Duration::MAX).await;
        loss.expect("only a loss ends a wait that has no limit")
    }

    /// Adds a hold to the same grant, in whatever mode that now has. The lock is free once all its
    /// guards are gone, in any order.
    pub async fn reenter(&self) -> Result<Self> {
        self.enter(Mode::SHARED)
    }

    /// Like [`reenter`](Self::reenter), for code that writes: a shared grant gets `WRONGMODE`.
    pub async fn reenter_exclusive(&self) -> Result<Self> {
        self.enter(Mode::EXCLUSIVE)
    }

    /// Makes the lease last at least `lease` from now.
    pub async fn renew(&self, lease: Duration) -> Result<()> {
        let grant = Arc::clone(self.grant());
        self.to_the_end(Box::pin(
            async move { grant.renew(Some(lease)).await.map(drop) },
        ))
        .await
    }

    /// Turns an exclusive grant into a shared one, with the same token.
    pub async fn downgrade(&self) -> Result<()> {
        self.grant().downgrade().await
    }

    /// Releases this hold, and tells if the lock had been lost or the server is out of reach.
    pub async fn release(self) -> Result<()> {
        self.release_after(Duration::ZERO).await
    }

    /// Like [`release`](Self::release), but if this is the last hold, the server keeps the lock for
    /// `delay` more. It returns at once, and the program may exit.
    pub async fn release_after(mut self, delay: Duration) -> Result<()> {
        let release = self.0.release(delay);
        self.to_the_end(release).await
    }

    /// Half of `work` would leave a lock taken or close a bound connection, so it outlives its caller.
    async fn to_the_end(&self, work: Task<'static, Result<()>>) -> Result<()> {
        let driver = &self.grant().session.driver;
        let mut work = scopeguard::guard(work, |rest| {
            driver.spawn(Box::pin(async { drop(rest.await) }))
        });
        let outcome = work.as_mut().await;
        drop(ScopeGuard::into_inner(work));
        outcome
    }
}

impl Watcher {
    /// The first call gives the oldest holder, or `None`. Each later one waits for that to change.
    /// After an error or a cancellation, the next call carries on.
    pub async fn next_leader(&mut self) -> Result<Option<Holder>> {
        self.next().await
    }
}
