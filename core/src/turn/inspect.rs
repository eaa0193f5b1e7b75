//! CHECK, INFO and SCAN. They may not write, so they look past lapsed holders and early ends
//! instead of applying them.

use std::iter;

use super::context::Turn;
use crate::error::{Error, WrongType};
use crate::host::{Host, ReadKey};
use crate::lock::{Grant, Holder, Lock};
use crate::name::KeyRef;
use crate::outcome::{Answer, Response};
use crate::state::{Arrival, EarlyEnd, GrantId, KeyId};
use crate::syntax::{Info, Scan};
use crate::units::{ClientId, Limit, Millis, Share, Token};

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
    pub share: Share,
    pub waited: Millis,
    pub client: Option<ClientId>,
}

/// A key that reads as free if its lock is void.
pub(super) struct Peeked<K>(K, bool);

impl<K: ReadKey> ReadKey for Peeked<K> {
    fn lock(&self) -> Option<&Lock> {
        self.0.lock().filter(|_| !self.1)
    }
}

impl<H: Host> Turn<'_, H> {
    pub(super) fn peek(&mut self, name: KeyRef<'_>) -> Result<Peeked<H::ReadKey>, WrongType> {
        let key = self.host.peek(name)?;
        let oldest = key.lock().and_then(Lock::oldest);
        let is_void = oldest.is_some_and(|it| self.engine.walk.is_void(name, it.grant.token));
        Ok(Peeked(key, is_void))
    }

    /// How long the grant has left; zero if it has ended.
    pub fn check(
        &mut self,
        name: KeyRef<'_>,
        token: Token,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        if self.must_wait(client)? {
            return Ok(Response::PutOff);
        }
        let (key, id) = (self.peek(name)?, self.engine.keys.find(name));
        let holder = key.lock().and_then(|lock| lock.holder_of(token));
        let active = holder.filter(|holder| !holder.grant.is_remainder());
        let live = active.and_then(|holder| self.if_live(id, holder));
        let left = live.map_or(Millis(0), |holder| self.time_left(holder.grant.deadline));
        let response = self.respond_idly(client, Answer::TimeLeft(left));
        self.counted(response)
    }

    pub fn info(
        &mut self,
        name: KeyRef<'_>,
        Info { count, owner }: Info<'_>,
    ) -> Result<LockView, Error> {
        let (key, now) = (self.peek(name)?, self.monotonic);
        let (id, places) = (self.engine.keys.find(name), self.engine.queues.places());
        let live = || {
            key.lock()
                .into_iter()
                .flat_map(|it| self.live(id, it.holders()))
        };
        let listed: Box<dyn Iterator<Item = Holder<'_>>> = match (key.lock(), owner) {
            (Some(lock), Some(owner)) => Box::new(self.live(id, lock.all_of(owner))),
            _ => Box::new(live()),
        };
        let holders = listed.take(count).map(|Holder { owner, grant }| {
            let token = grant.token;
            HolderView {
                owner: owner.to_vec(),
                grant,
                ttl: if grant.is_remainder() {
                    grant.deadline.since(self.now)
                } else {
                    self.time_left(grant.deadline)
                },
                age: self.now.since(grant.granted_at),
                ephemeral: id
                    .is_some_and(|key| self.engine.bindings.is_bound(GrantId { key, token })),
            }
        });
        let queue: Box<dyn Iterator<Item = Arrival>> = match (id, owner) {
            (None, _) => Box::new(iter::empty()),
            (Some(id), Some(owner)) => Box::new(places.of_owner(id, owner).into_iter()),
            (Some(id), None) => Box::new(places.queue(id).map(|(place, _)| place)),
        };
        let queue = queue.filter_map(|place| places.get(place));
        let queue = queue.filter(|place| place.queued_by().is_some());
        let waiters = queue.take(count).map(|place| WaiterView {
            owner: place.owner.to_vec(),
            share: place.share,
            waited: now.since(place.since),
            client: place.queued_by(),
        });
        Ok(LockView {
            mode: match live().next() {
                None => Mode::Free,
                Some(holder) if holder.grant.limit == Limit::EXCLUSIVE => Mode::Exclusive,
                Some(_) => Mode::Shared,
            },
            holder_count: key.lock().map_or(0, |lock| self.count_live(id, lock)),
            waiter_count: self.waiter_count(id),
            holders: holders.collect(),
            waiters: waiters.collect(),
        })
    }

    /// Whether the key is a held lock that passes the scan's filters.
    pub fn matches(&mut self, name: KeyRef<'_>, scan: &Scan<'_>) -> bool {
        let (key, id) = (self.peek(name).ok(), self.engine.keys.find(name));
        let Some(lock) = key.as_ref().and_then(ReadKey::lock) else {
            return false;
        };
        let holder = match scan.owner {
            Some(owner) => lock
                .grant_of(owner)
                .and_then(|grant| self.if_live(id, Holder { owner, grant })),
            None => self.live(id, lock.holders()).next(),
        };
        holder.is_some_and(|holder| self.now.since(holder.grant.granted_at) >= scan.min_age)
            && self.waiter_count(id) >= scan.min_waiters
    }

    pub(super) fn live<'l>(
        &self,
        key: Option<KeyId>,
        holders: impl Iterator<Item = Holder<'l>>,
    ) -> impl Iterator<Item = Holder<'l>> {
        holders.filter_map(move |holder| self.if_live(key, holder))
    }

    /// The holder as the next write will find it.
    fn if_live<'l>(&self, key: Option<KeyId>, mut holder: Holder<'l>) -> Option<Holder<'l>> {
        let Grant {
            token, deadline, ..
        } = holder.grant;
        match key.and_then(|key| self.engine.early_ends.get(GrantId { key, token })) {
            Some(EarlyEnd::Undo) => return None,
            Some(EarlyEnd::At(end)) => holder.grant.deadline = end.min(deadline),
            None => {}
        }
        (self.now < holder.grant.deadline).then_some(holder)
    }

    /// Costs as much as there are dead holders, however many are live.
    fn count_live(&self, key: Option<KeyId>, lock: &Lock) -> usize {
        let ending = key
            .into_iter()
            .flat_map(|key| self.engine.early_ends.of_key(key));
        let ended_early = ending
            .filter_map(|grant| lock.holder_of(grant.token))
            .filter(|&it| self.now < it.grant.deadline && self.if_live(key, it).is_none());
        lock.live_count(self.now) - ended_early.count()
    }

    fn waiter_count(&self, key: Option<KeyId>) -> usize {
        key.map_or(0, |key| self.engine.queues.places().queue_len(key))
    }
}
