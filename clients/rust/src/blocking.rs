//! The API for threads.

use std::sync::Arc;
use std::time::Duration;

use pollster::block_on;
use redis::{Cmd, FromRedisValue};

use crate::error::{Loss, Result};
use crate::generic;
use crate::generic::client::HasDriver;
use crate::io::blocking::Threads;
use crate::io::driver::Driver;
use crate::locking::call::{Call, Purpose};
use crate::locking::exported::resume;
use crate::locking::holders::{Holder, holders, query};
use crate::locking::terms::{Mode, Terms};
use crate::net::cluster::Member;
use crate::net::members::members;
use crate::net::node::Node;

/// Marks the types whose calls block.
#[derive(Clone, Copy, Debug)]
pub struct Blocking;

impl generic::Api for Blocking {}

impl HasDriver for Blocking {
    fn driver() -> Arc<dyn Driver> {
        Arc::new(Threads)
    }
}

/// A deployment's address, idle connections and watchdog. See [`generic::Client`].
pub type Client = generic::Client<Blocking>;
/// A lock's keys and options. See [`generic::Lock`].
pub type Lock = generic::Lock<Blocking>;
/// One hold of a lock, which is released when this is dropped. See [`generic::Guard`].
pub type Guard = generic::Guard<Blocking>;
/// Follows the oldest holder of a key.
pub type Watcher = generic::Watcher<Blocking>;

impl Client {
    /// Takes over a grant that was [exported](generic::Guard::export), and renews it from now on.
    pub fn resume(&self, text: &str) -> Result<Guard> {
        block_on(resume(&self.session, &self.claims, text)).map(Guard::new)
    }

    /// Who holds `key`, oldest first. A minimum hold has no holder.
    pub fn holders(&self, key: impl AsRef<[u8]>) -> Result<Vec<Holder>> {
        block_on(holders(&self.session, key.as_ref()))
    }

    /// Sends any command that is safe to repeat to the primary of `key`, and tells which that was.
    pub fn query<T: FromRedisValue>(&self, key: &[u8], command: &Cmd) -> Result<(T, Node)> {
        block_on(query(&self.session, key, command, Duration::ZERO))
    }

    /// Every server: a cluster's members, or else the primary and the replicas that follow it.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.members()?.into_iter().map(|it| it.node).collect())
    }

    /// The servers among which the keys are spread.
    pub fn primaries(&self) -> Result<Vec<Node>> {
        let primaries = self.members()?.into_iter().filter(|it| it.has_keys);
        Ok(primaries.map(|it| it.node).collect())
    }

    fn members(&self) -> Result<Vec<Member>> {
        let mut call = Call::new(
            &self.session,
            &Terms::of(vec![Vec::new()]).into(),
            Purpose::Other,
        );
        loop {
            match block_on(members(&self.session.router, call.patience)) {
                Err(error) => block_on(call.prepare_resend(error))?,
                members => return members,
            }
        }
    }
}

impl Lock {
    /// Waits for up to 10 seconds, and then fails with [`Busy`](crate::Error::Busy).
    pub fn acquire(&self) -> Result<Guard> {
        block_on(self.take(Self::DEFAULT_WAIT))
    }

    /// Waits for up to `wait`, and then fails with [`Busy`](crate::Error::Busy).
    pub fn acquire_within(&self, wait: Duration) -> Result<Guard> {
        block_on(self.take(wait))
    }

    /// Waits for as long as it takes.
    pub fn acquire_unbounded(&self) -> Result<Guard> {
        block_on(self.take(Duration::MAX))
    }

    /// Does not wait, and gives `None` if the lock is busy.
    pub fn try_acquire(&self) -> Result<Option<Guard>> {
        block_on(self.take_unless_busy())
    }

    /// Whether any of the keys is taken.
    pub fn is_locked(&self) -> Result<bool> {
        block_on(self.has_holder())
    }
}

impl Guard {
    /// Sleeps for `timeout`, but wakes as soon as the lock is lost.
    pub fn wait_for_loss(&self, timeout: Duration) -> Option<Loss> {
        block_on(self.grant().wait_for_loss(timeout))
    }

    /// Adds a hold to the same grant, in whatever mode that now has. The lock is free once all its
    /// guards are gone, in any order.
    pub fn reenter(&self) -> Result<Self> {
        self.enter(Mode::SHARED)
    }

    /// Like [`reenter`](Self::reenter), for code that writes: a shared grant gets `WRONGMODE`.
    pub fn reenter_exclusive(&self) -> Result<Self> {
        self.enter(Mode::EXCLUSIVE)
    }

    /// Makes the lease last at least `lease` from now.
    pub fn renew(&self, lease: Duration) -> Result<()> {
        block_on(self.grant().renew(Some(lease))).map(drop)
    }

    /// Turns an exclusive grant into a shared one, with the same token.
    pub fn downgrade(&self) -> Result<()> {
        block_on(self.grant().downgrade())
    }

    /// Releases this hold, and tells if the lock had been lost or the server is out of reach.
    pub fn release(self) -> Result<()> {
        self.release_after(Duration::ZERO)
    }

    /// Like [`release`](Self::release), but if this is the last hold, the server keeps the lock for
    /// `delay` more. It returns at once, and the program may exit.
    pub fn release_after(mut self, delay: Duration) -> Result<()> {
        block_on(self.0.release(delay))
    }
}

impl Watcher {
    /// The first call gives the oldest holder, or `None`. Each later one waits for that to change.
    /// After an error, the next call carries on.
    pub fn next_leader(&mut self) -> Result<Option<Holder>> {
        block_on(self.next())
    }
}
