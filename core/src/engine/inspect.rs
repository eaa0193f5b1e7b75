//! CHECK, INFO and SCAN. They may not write, so they look past lapsed holders and pending cuts
//! instead of applying them.

use super::Turn;
use super::watch::Cut;
use crate::syntax::{Info, Scan};
use crate::{ClientId, Error, Grant, Holder, Host, KeyRef, Limit, Lock, Millis, ReadKey, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Free,
    Exclusive,
    Shared,
}

#[derive(Debug)]
pub struct LockView {
    pub mode: Mode,
    pub holder_count: usize,
    pub waiter_count: usize,
    pub holders: Vec<HolderView>,
    pub waiters: Vec<WaiterView>,
}

#[derive(Debug)]
pub struct HolderView {
    pub owner: Vec<u8>,
    pub grant: Grant,
    pub ttl: Millis,
    pub age: Millis,
    pub ephemeral: bool,
}

#[derive(Debug)]
pub struct WaiterView {
    pub owner: Vec<u8>,
    pub limit: Limit,
    pub waited: Millis,
    pub client: Option<ClientId>,
}

impl<H: Host> Turn<'_, H> {
    /// How long the grant has left; zero if it has ended.
    pub fn check(&mut self, name: KeyRef<'_>, token: Token) -> Result<Millis, Error> {
        let key = self.host.peek(name)?;
        let holder = key.lock().and_then(|lock| lock.holder_of(token));
        let live = holder.and_then(|holder| self.if_live(name, holder));
        Ok(live.map_or(Millis(0), |holder| holder.grant.deadline.since(self.now)))
    }

    pub fn info(&mut self, name: KeyRef<'_>, Info { count }: Info) -> Result<LockView, Error> {
        let (key, now) = (self.host.peek(name)?, self.moment());
        let watch = self.engine.watches.get(name);
        let live = || {
            key.lock()
                .into_iter()
                .flat_map(|lock| self.live_holders(name, lock))
        };
        let holders = live()
            .take(count)
            .map(|Holder { owner, grant }| HolderView {
                owner: owner.to_vec(),
                grant,
                ttl: grant.deadline.since(self.now),
                age: self.now.since(grant.granted_at),
                ephemeral: watch.is_some_and(|watch| watch.bindings.contains_key(&grant.token)),
            });
        let places = watch
            .into_iter()
            .flat_map(|watch| &watch.queue)
            .map(|id| &self.engine.places[id]);
        let waiters = places.take(count).map(|place| WaiterView {
            owner: place.owner.to_vec(),
            limit: place.limit,
            waited: now.since(place.since),
            client: place.waits.values().next().copied(),
        });
        Ok(LockView {
            mode: match live().next() {
                None => Mode::Free,
                Some(holder) if holder.grant.limit == Limit::EXCLUSIVE => Mode::Exclusive,
                Some(_) => Mode::Shared,
            },
            holder_count: key.lock().map_or(0, |lock| self.count_live(name, lock)),
            waiter_count: self.waiter_count(name),
            holders: holders.collect(),
            waiters: waiters.collect(),
        })
    }

    /// Whether the key is a held lock that passes the scan's filters.
    pub fn matches(&mut self, name: KeyRef<'_>, scan: &Scan<'_>) -> bool {
        let key = self.host.peek(name).ok();
        let Some(lock) = key.as_ref().and_then(ReadKey::lock) else {
            return false;
        };
        let holder = match scan.owner {
            Some(owner) => lock
                .grant_of(owner)
                .and_then(|grant| self.if_live(name, Holder { owner, grant })),
            None => self.live_holders(name, lock).next(),
        };
        holder.is_some_and(|holder| self.now.since(holder.grant.granted_at) >= scan.min_age)
            && self.waiter_count(name) >= scan.min_waiters
    }

    /// Oldest first.
    pub(super) fn live_holders<'l>(
        &self,
        name: KeyRef<'_>,
        lock: &'l Lock,
    ) -> impl Iterator<Item = Holder<'l>> {
        lock.holders()
            .filter_map(move |holder| self.if_live(name, holder))
    }

    /// The holder as the next write will find it.
    fn if_live<'l>(
        &self,
        name: KeyRef<'_>,
        Holder { owner, grant }: Holder<'l>,
    ) -> Option<Holder<'l>> {
        if grant.deadline <= self.now {
            return None;
        }
        let deadline = match self
            .engine
            .watches
            .get(name)
            .and_then(|watch| watch.cuts.get(&grant.token))
        {
            Some(Cut::Undo) => return None,
            Some(&Cut::Deadline(cut)) => cut.min(grant.deadline),
            None => grant.deadline,
        };
        (self.now < deadline).then_some(Holder {
            owner,
            grant: Grant { deadline, ..grant },
        })
    }

    /// Costs as much as there are dead holders, however many are live.
    fn count_live(&self, name: KeyRef<'_>, lock: &Lock) -> usize {
        let cut = self
            .engine
            .watches
            .get(name)
            .into_iter()
            .flat_map(|watch| watch.cuts.keys());
        let cut = cut.filter_map(|&token| lock.holder_of(token));
        let dead_by_cut = cut.filter(|&holder| {
            self.now < holder.grant.deadline && self.if_live(name, holder).is_none()
        });
        lock.len() - lock.lapsed(self.now).count() - dead_by_cut.count()
    }

    fn waiter_count(&self, name: KeyRef<'_>) -> usize {
        self.engine
            .watches
            .get(name)
            .map_or(0, |watch| watch.queue.len())
    }
}
