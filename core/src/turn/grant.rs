//! Checking a request against its open keys, and granting it. A command and a hand-off do both in
//! the same way, and one key is the case of several where there is one.

use super::commit::OpenKey;
use super::context::Turn;
use crate::change::Change;
use crate::error::Error;
use crate::host::Host;
use crate::lock::{Grant, Holder, Lock};
use crate::outcome::{Granted, Grants};
use crate::state::GrantId;
use crate::syntax::Terms;
use crate::units::{ClientId, Limit, Millis, Token, limits};

impl<H: Host> Turn<'_, H> {
    /// Finds what makes a request wrong for these keys, whether or not they are busy.
    #[inline(always)]
    pub(super) fn validate(
        &mut self,
        keys: &[&mut OpenKey<H::Key>],
        owner: &[u8],
        terms: &Terms,
    ) -> Result<(), Error> {
        for key in keys {
            match key.claim(owner, terms.token) {
                Ok(held) => self.validate_reentry(&held, terms)?,
                Err(why) if terms.only_reenters() => return Err(Error::NotHeld(why)),
                Err(_) => self.validate_newcomer(key.lock(), terms.share.limit, keys.len())?,
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn validate_lease(&self, lease: Millis, clamp: bool) -> Result<(), Error> {
        if clamp || self.clamped(lease) == lease {
            Ok(())
        } else {
            Err(Error::LeaseTooLong(self.clamped(lease)))
        }
    }

    #[inline]
    pub(super) fn clamped(&self, lease: Millis) -> Millis {
        lease.min(self.host.policy().max_lease)
    }

    fn validate_reentry(&mut self, held: &Grant, terms: &Terms) -> Result<(), Error> {
        if terms.share.limit < held.limit {
            return Err(Error::Upgrade);
        }
        if terms.share.weight > held.weight && held.limit != Limit::EXCLUSIVE {
            return Err(Error::Heavier(held.weight));
        }
        if terms.holds.is_none() && held.holds == limits::HOLDS {
            return Err(Error::TooManyHolds);
        }
        // This server may have missed the owner's release, and the grant to another that followed.
        if held.token <= self.engine.trust.doubted_through && !terms.only_reenters() {
            return Err(Error::MaybeStale);
        }
        Ok(())
    }

    #[inline]
    fn validate_newcomer(
        &self,
        lock: Option<&Lock>,
        limit: Limit,
        tokens: usize,
    ) -> Result<(), Error> {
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

    /// Cannot fail, so several keys are taken whole or not at all.
    #[inline(always)]
    pub(super) fn grant(
        &mut self,
        keys: &mut [&mut OpenKey<H::Key>],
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
                let (key, token) = (self.track(key), grant.token);
                let id = GrantId { key, token };
                self.engine.bindings.bind(id, client, linger);
            }
            grants.push(Granted {
                token: grant.token,
                holds: grant.holds,
                ttl: self.time_left(grant.deadline),
                waited,
            });
        }
        grants
    }

    /// Remembers the new grants among these until their reply goes out, to undo them if it cannot.
    pub(super) fn await_delivery(
        &mut self,
        keys: &mut [&mut OpenKey<H::Key>],
        grants: &[Granted],
        floor_before: Token,
        client: ClientId,
    ) {
        for (key, &Granted { token, .. }) in keys.iter_mut().zip(grants) {
            if token > floor_before {
                let key = self.track(key);
                self.engine.undelivered.add(GrantId { key, token }, client);
            }
        }
    }

    #[inline]
    fn admit(
        &mut self,
        key: &mut OpenKey<H::Key>,
        owner: &[u8],
        terms: &Terms,
        client: Option<ClientId>,
    ) -> Grant {
        debug_assert!(key.lock().is_none_or(|lock| lock.admits(terms.share)));
        let grant = Grant {
            token: self.engine.floor.issue(self.now_us),
            deadline: self.now + self.clamped(terms.lease),
            granted_at: self.now,
            holds: 1,
            limit: terms.share.limit,
            weight: terms.share.weight,
            client,
        };
        self.commit(key, Change::Grant(Holder { owner, grant }));
        self.engine.stats.grants += 1;
        grant
    }

    /// Commits even when nothing differs, since the acquire that this repeats may be unconfirmed.
    #[inline(never)]
    fn reenter(
        &mut self,
        key: &mut OpenKey<H::Key>,
        held: Holder<'_>,
        terms: &Terms,
        client: Option<ClientId>,
    ) -> Grant {
        let Holder { owner, mut grant } = held;
        grant.extend(self.now, self.clamped(terms.lease));
        grant.holds = terms
            .holds
            .map_or(grant.holds + 1, |holds| holds.max(grant.holds));
        grant.client = client.or(grant.client);
        self.commit(key, Change::Update(Holder { owner, grant }));
        self.engine.stats.reentries += 1;
        // That is how clients renew an ephemeral grant. They count on no more than its linger.
        if terms.token.is_some() && terms.linger.is_some() {
            let linger = terms.linger.filter(|linger| linger.0 > 0);
            self.note_renewal(linger.map_or(terms.lease, |linger| linger.min(terms.lease)));
        }
        grant
    }

    #[inline]
    pub(super) fn note_renewal(&mut self, lease: Millis) {
        let lease = self.clamped(lease);
        self.engine.shortest_lease.note(lease, self.monotonic);
    }
}
