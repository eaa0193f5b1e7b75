//! What can be done to a grant that exists: RENEW, RELEASE, DOWNGRADE and BREAK.

use super::Turn;
use super::commit::{OpenKey, Replicate};
use crate::syntax::{Break, Claim, Release, Renew};
use crate::{Change, Error, Grant, Holder, Host, KeyRef, Limit, Millis, Token};

impl Release<'_> {
    /// `HOLDS` never raises the count, so that a late duplicate does no harm.
    #[inline]
    pub(super) fn holds_left(&self, held: &Grant) -> u32 {
        self.holds
            .map_or(held.holds - 1, |holds| holds.min(held.holds))
    }
}

impl<H: Host> Turn<'_, H> {
    /// Returns how long the grant has left.
    #[inline(always)]
    pub fn renew(&mut self, name: KeyRef<'_>, request: &Renew<'_>) -> Result<Millis, Error> {
        self.vet_lease(request.lease)?;
        self.with_key(name, |turn, key| {
            let Claim { owner, token } = request.claim;
            let mut grant = key.claim(owner, token).map_err(Error::NotHeld)?;
            grant.extend(turn.now, request.lease);
            turn.commit(key, Change::Update(Holder { owner, grant }));
            turn.engine.stats.renewals += 1;
            Ok(grant.deadline.since(turn.now))
        })
    }

    /// Returns how many holds the owner has left.
    #[inline(always)]
    pub fn release(&mut self, name: KeyRef<'_>, request: &Release<'_>) -> Result<u32, Error> {
        self.with_key(name, |turn, key| {
            let Claim { owner, token } = request.claim;
            let held = match key.claim(owner, token) {
                Ok(held) => held,
                Err(_) if token.is_none() && turn.cancel_place(name, owner) => return Ok(0),
                Err(why) => return Err(Error::NotHeld(why)),
            };
            let holds_left = request.holds_left(&held);
            turn.commit_as(
                key,
                Change::Release { owner, holds_left },
                Replicate::Command,
            );
            turn.engine.stats.releases += u64::from(holds_left == 0);
            Ok(holds_left)
        })
    }

    pub fn downgrade(
        &mut self,
        name: KeyRef<'_>,
        Claim { owner, token }: Claim<'_>,
    ) -> Result<(), Error> {
        self.with_key(name, |turn, key| {
            let held = key.claim(owner, token).map_err(Error::NotHeld)?;
            let grant = Grant {
                limit: Limit::SHARED,
                ..held
            };
            turn.commit(key, Change::Downgrade(Holder { owner, grant }));
            Ok(())
        })
    }

    /// Returns the owner and token of each holder removed.
    pub fn break_lock(
        &mut self,
        name: KeyRef<'_>,
        target: Break<'_>,
    ) -> Result<Vec<(Vec<u8>, Token)>, Error> {
        self.with_key(name, |turn, key| {
            let Some(lock) = key.lock() else {
                return Ok(Vec::new());
            };
            let entry = |holder: Holder<'_>| (holder.owner.to_vec(), holder.grant.token);
            let broken = match target {
                Break::Token(token) => Vec::from_iter(lock.holder_of(token).map(entry)),
                Break::Owner(owner) => Vec::from_iter(
                    lock.grant_of(owner)
                        .map(|grant| entry(Holder { owner, grant })),
                ),
                Break::All => lock.holders().map(entry).collect(),
            };
            match broken.as_slice() {
                [] => {}
                [(owner, _)] => turn.commit(key, Change::Break { owner }),
                _ => turn.commit(key, Change::BreakAll),
            }
            turn.engine.stats.breaks += broken.len() as u64;
            Ok(broken)
        })
    }

    /// Whatever `decide` makes room for goes straight to the waiters.
    #[inline(always)]
    fn with_key<T>(
        &mut self,
        name: KeyRef<'_>,
        decide: impl FnOnce(&mut Self, &mut OpenKey<H::Key>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut key = self.open(name)?;
        let result = decide(self, &mut key);
        drop(key);
        self.serve_queue(name);
        result.inspect_err(|error| self.engine.stats.count(error))
    }
}
