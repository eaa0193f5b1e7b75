//! ACQUIRE and MACQUIRE: re-enter, grant, refuse or wait. One key is the case of several where
//! there is one, and a hand-off runs the same checks and the same grant.

use smallvec::SmallVec;

use super::commit::OpenKey;
use super::{Arrival, Turn};
use crate::syntax::{Acquire, Terms};
use crate::{
    Busy, Change, ClientId, Error, Grant, Holder, Host, KeyRef, Limit, Lock, Millis, Token, limits,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Granted {
    pub token: Token,
    pub holds: u32,
    pub ttl: Millis,
    pub waited: Millis,
}

/// One for each key, in the order asked.
pub type Grants = SmallVec<[Granted; 1]>;

/// How a wait ends.
pub type Outcome = Result<Grants, Error>;

#[derive(Debug)]
pub enum Acquired {
    Granted(Grants),
    /// The host must block the client until [`Host::wake`].
    Parked,
}

impl<H: Host> Turn<'_, H> {
    /// `client` is `None` in a script.
    #[inline(always)]
    pub fn acquire(
        &mut self,
        name: KeyRef<'_>,
        request: &Acquire<'_>,
        client: Option<ClientId>,
    ) -> Result<Acquired, Error> {
        self.serve_queue(name);
        let key = self.open(name)?;
        self.decide(&mut [key], request, client)
            .inspect_err(|error| self.engine.stats.count(error))
    }

    /// The names must be distinct.
    pub fn acquire_all(
        &mut self,
        names: &[KeyRef<'_>],
        request: &Acquire<'_>,
        client: Option<ClientId>,
    ) -> Result<Acquired, Error> {
        names.iter().for_each(|&name| self.serve_queue(name));
        let mut keys = names
            .iter()
            .map(|&name| self.open(name))
            .collect::<Result<Vec<_>, _>>()?;
        self.decide(&mut keys, request, client)
            .inspect_err(|error| self.engine.stats.count(error))
    }

    #[inline(always)]
    fn decide(
        &mut self,
        keys: &mut [OpenKey<H::Key>],
        request: &Acquire<'_>,
        client: Option<ClientId>,
    ) -> Result<Acquired, Error> {
        let Acquire { owner, terms, .. } = request;
        if terms.linger.is_some() && client.is_none() {
            return Err(Error::EphemeralInScript);
        }
        self.vet(keys, owner, terms)?;
        let place = self.resumable_place(keys, owner, terms.limit)?;

        if let Some(busy) = self.obstacle(keys, owner, terms.limit, place) {
            let client = client.filter(|_| terms.wait > Millis(0) && self.host.may_block());
            self.park(keys, request, place, client.ok_or(Error::Busy(busy))?);
            return Ok(Acquired::Parked);
        }
        let grants = self.grant(keys, owner, terms, client, Millis(0));
        if let Some(place) = place {
            self.engine.remove_place(place);
        }
        Ok(Acquired::Granted(grants))
    }

    /// Everything that makes a request wrong, whether or not the lock is busy.
    #[inline(always)]
    pub(super) fn vet(
        &mut self,
        keys: &[OpenKey<H::Key>],
        owner: &[u8],
        terms: &Terms,
    ) -> Result<(), Error> {
        self.vet_lease(terms.lease)?;
        for key in keys {
            match key.claim(owner, terms.token) {
                Ok(held) => self.vet_reentry(&held, terms)?,
                Err(why) if terms.only_reenters() => return Err(Error::NotHeld(why)),
                Err(_) => self.vet_newcomer(key.lock(), terms.limit, keys.len())?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn vet_lease(&self, lease: Millis) -> Result<(), Error> {
        let max = self.host.policy().max_lease;
        if lease > max {
            Err(Error::LeaseTooLong(max))
        } else {
            Ok(())
        }
    }

    fn vet_reentry(&mut self, held: &Grant, terms: &Terms) -> Result<(), Error> {
        if terms.limit < held.limit {
            return Err(Error::Upgrade);
        }
        if terms.holds.is_none() && held.holds == limits::HOLDS {
            return Err(Error::TooManyHolds);
        }
        // This server may have missed the owner's release, and the grant to another that followed.
        match self.grace_left() {
            Some(left) if !terms.only_reenters() => Err(Error::MaybeStale(left)),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn vet_newcomer(&self, lock: Option<&Lock>, limit: Limit, tokens: usize) -> Result<(), Error> {
        let is_full =
            |lock: &Lock| lock.len() >= limits::HOLDERS && lock.strictest_limit() == Limit::SHARED;
        if self.host.policy().eviction_risk {
            Err(Error::MayEvict)
        } else if limit == Limit::SHARED && lock.is_some_and(is_full) {
            Err(Error::TooManyHolders)
        } else if !self.engine.floor.can_issue(tokens, self.now_us) {
            Err(Error::TokensExhausted)
        } else {
            Ok(())
        }
    }

    /// Why the keys that the owner lacks cannot all be granted now.
    #[inline(always)]
    fn obstacle(
        &mut self,
        keys: &[OpenKey<H::Key>],
        owner: &[u8],
        limit: Limit,
        place: Option<Arrival>,
    ) -> Option<Busy> {
        for key in keys.iter().filter(|key| key.grant_of(owner).is_none()) {
            if let Some(left) = self.grace_left() {
                return Some(Busy::Grace(left));
            }
            if let Some(lock) = key.lock().filter(|lock| !lock.admits(limit)) {
                let end = lock.last_deadline().unwrap_or(self.now);
                return Some(Busy::Held(end.since(self.now)));
            }
            // A place that is already in the queue is granted only by `serve_queue`, hence `<=`.
            if let Some(watch) = self.engine.watches.get(key.name)
                && watch
                    .queue
                    .first()
                    .is_some_and(|&head| place.is_none_or(|place| head <= place))
            {
                return Some(Busy::Queued(watch.queue.len()));
            }
        }
        None
    }

    /// Cannot fail, so several keys are taken whole or not at all.
    #[inline(always)]
    pub(super) fn grant(
        &mut self,
        keys: &mut [OpenKey<H::Key>],
        owner: &[u8],
        terms: &Terms,
        client: Option<ClientId>,
        waited: Millis,
    ) -> Grants {
        let mut grants = Grants::new();
        for key in keys {
            let grant = match key.grant_of(owner) {
                Some(held) => self.reenter(key, Holder { owner, grant: held }, terms, client),
                None => self.admit(key, owner, terms, client),
            };
            if let (Some(linger), Some(client)) = (terms.linger, client) {
                self.engine.bind(key.name, grant.token, client, linger);
            }
            let ttl = grant.deadline.since(self.now);
            grants.push(Granted {
                token: grant.token,
                holds: grant.holds,
                ttl,
                waited,
            });
        }
        grants
    }

    #[inline(always)]
    fn admit(
        &mut self,
        key: &mut OpenKey<H::Key>,
        owner: &[u8],
        terms: &Terms,
        client: Option<ClientId>,
    ) -> Grant {
        let grant = Grant {
            token: self.engine.floor.issue(self.now_us),
            deadline: self.now + terms.lease,
            granted_at: self.now,
            holds: 1,
            limit: terms.limit,
            client,
        };
        self.commit(key, Change::Grant(Holder { owner, grant }));
        self.engine.stats.grants += 1;
        grant
    }

    /// Commits even when nothing differs: the server's WAIT confirms a resent acquire only if that
    /// acquire was itself replicated.
    #[inline(never)]
    fn reenter(
        &mut self,
        key: &mut OpenKey<H::Key>,
        held: Holder<'_>,
        terms: &Terms,
        client: Option<ClientId>,
    ) -> Grant {
        let Holder { owner, mut grant } = held;
        grant.extend(self.now, terms.lease);
        grant.holds = terms
            .holds
            .map_or(grant.holds + 1, |holds| holds.max(grant.holds));
        grant.client = client.or(grant.client);
        self.commit(key, Change::Update(Holder { owner, grant }));
        self.engine.stats.reentries += 1;
        grant
    }
}
