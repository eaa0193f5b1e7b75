//! All that the engine knows of the server. The module implements it on Redis, and the simulation
//! on a map.

use crate::change::{Change, KeyEvent};
use crate::error::WrongType;
use crate::group::Receipt;
use crate::journal::Entry;
use crate::lock::{Holder, Lock, Removed};
use crate::name::KeyRef;
use crate::outcome::{Answer, Outcome};
use crate::units::{ClientId, Millis, Monotonic, UnixMs, UnixUs};

pub trait Host {
    type Key: Key;
    type ReadKey: ReadKey;

    /// Opens a key to change it. The engine never has one key open twice.
    fn open(&mut self, name: KeyRef<'_>) -> Result<Self::Key, WrongType>;

    /// Opens a key only to read it, which is allowed at any time.
    fn peek(&mut self, name: KeyRef<'_>) -> Result<Self::ReadKey, WrongType>;

    /// The guard on every write to a key that the running command did not name.
    fn access(&mut self, name: KeyRef<'_>) -> Access;

    /// The guard on a recovery's writes, which go ahead where a client's would be refused.
    fn home(&mut self, name: KeyRef<'_>) -> Access;

    /// Shows `visit` the locks among about `count` more keys, with their TTLs, in one database after
    /// another. Returns true after the last.
    fn scan(
        &mut self,
        restarts: bool,
        count: usize,
        visit: impl FnMut(KeyRef<'_>, &Lock, Option<UnixMs>),
    ) -> bool;

    /// False in MULTI and in a script.
    fn may_block(&self) -> bool;

    /// The same, and false too for a request that has been put off for long enough.
    fn may_put_off(&self) -> bool;

    /// Gives the entry to the [`Node`](crate::group::Node). If that only needs a sync, it syncs.
    fn journal(&mut self, entry: &Entry, now: Monotonic) -> Receipt;

    /// Has the node recover.
    fn recover(&mut self);

    /// Gives the node the locks that it [wanted](crate::group::News::wants_keyspace).
    fn give_keyspace(&mut self, number: u64, locks: Entry);

    /// Ends a blocked request, in place of any answer that is held for it. A
    /// [`Notice`](crate::Notice) later says whether the reply went out.
    fn wake(&mut self, client: ClientId, outcome: Outcome);

    /// Keeps a blocked request's answer back, until the write that it reports is confirmed.
    fn hold(&mut self, client: ClientId, answer: Answer);

    /// Wakes the client with the answer that is held for it.
    fn confirm(&mut self, client: ClientId);

    /// For the log: the engine has dropped `count` grants that ran out, of which `first` is one.
    fn report_lapse(&mut self, name: KeyRef<'_>, first: Holder<'_>, count: usize);

    /// For the log. A step back is negative.
    fn report_clock_step(&mut self, millis: i64);

    /// For the history: who this is, in words. `None` is a script.
    fn describe(&self, client: Option<ClientId>) -> String;

    fn wall_clock(&self) -> UnixUs;

    fn monotonic_clock(&self) -> Monotonic;

    fn policy(&self) -> Policy;
}

/// An open key, which holds a lock or nothing.
pub trait ReadKey {
    fn lock(&self) -> Option<&Lock>;
}

/// An open key that may be written.
///
/// A free lock has no key, so a key whose lock is empty is deleted as it closes. Until then a waiter
/// can take the place of the holder that left.
pub trait Key: ReadKey {
    /// `None` if the key holds no lock.
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Lock) -> T) -> Option<T>;

    fn create(&mut self, lock: Lock);

    fn expire_at(&mut self, deadline: UnixMs);

    /// `None` if the key has no TTL.
    fn expiry(&self) -> Option<UnixMs>;

    /// Sends the change to replicas and the AOF, as a record.
    fn replicate(&mut self, change: &Change<'_>);

    /// Sends the running command instead, if there is one. That is cheaper, and right only if its replay
    /// depends on neither the clock nor the queue.
    fn replicate_command(&mut self, change: &Change<'_>);

    /// Tells WATCH and client-side caches that the key has changed, and subscribers of any event.
    fn announce(&mut self, event: Option<KeyEvent>);

    /// A held lock's key expires with its last holder.
    #[inline]
    fn apply(&mut self, change: &Change<'_>) -> Option<Removed> {
        let edited = self.edit(|lock| change.apply_to(lock));
        if edited.is_none() {
            self.create(Lock::new(change.holder()?));
        }
        if let Some(deadline) = self.lock().and_then(Lock::last_deadline) {
            self.expire_at(deadline);
        }
        edited.flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Writable,
    /// The server is paused, loading, a replica, short of replicas or in a cluster that is down.
    NotNow,
    /// The key now belongs to another node.
    Moved,
}

/// The operator's settings, as they bear on a grant.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub max_lease: Millis,
    /// The group's safety rests on no lease being longer than that, whatever deadline is stored.
    pub caps_time_left: bool,
    /// How long a reply waits to be confirmed.
    pub timeout: Millis,
    /// The server may evict keys, and the operator has not accepted that.
    pub eviction_risk: bool,
}
