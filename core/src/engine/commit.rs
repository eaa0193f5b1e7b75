//! Opening a key and changing it. Every write that the engine decides goes through here.

use std::mem;

use super::Turn;
use super::watch::Cut;
use crate::{
    Change, ClientId, Error, Grant, Holder, Host, Key, KeyRef, Lock, NotHeld, Token, WrongType,
};

/// A key whose every holder is live, so that a decision never has to ask.
pub(super) struct OpenKey<'n, K> {
    pub name: KeyRef<'n>,
    key: K,
}

impl<K: Key> OpenKey<'_, K> {
    #[inline(always)]
    pub fn lock(&self) -> Option<&Lock> {
        self.key.lock()
    }

    #[inline(always)]
    pub fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        self.lock()?.grant_of(owner)
    }

    /// The owner's grant, which must have this token if one is given.
    #[inline(always)]
    pub fn claim(&self, owner: &[u8], token: Option<Token>) -> Result<Grant, NotHeld> {
        let grant = self
            .lock()
            .ok_or(NotHeld::Free)?
            .grant_of(owner)
            .ok_or(NotHeld::Others)?;
        if token.is_some_and(|token| token != grant.token) {
            return Err(NotHeld::OtherToken);
        }
        Ok(grant)
    }
}

/// What replicas and the AOF receive.
#[derive(Clone, Copy)]
pub(super) enum Replicate {
    Record,
    Command,
}

impl<H: Host> Turn<'_, H> {
    /// Opens a key, applies what closed connections did to it, and drops its lapsed holders.
    #[inline(always)]
    pub(super) fn open<'n>(&mut self, name: KeyRef<'n>) -> Result<OpenKey<'n, H::Key>, WrongType> {
        let mut key = OpenKey {
            name,
            key: self.host.open(name)?,
        };
        if self.engine.watches.get(name).is_some() {
            self.apply_cuts(&mut key);
        }
        if key
            .lock()
            .and_then(Lock::first_deadline)
            .is_some_and(|first| first <= self.now)
        {
            self.drop_lapsed(&mut key);
        }
        Ok(key)
    }

    #[inline(always)]
    pub(super) fn commit(&mut self, key: &mut OpenKey<H::Key>, change: Change<'_>) {
        self.commit_as(key, change, Replicate::Record);
    }

    #[inline(always)]
    pub(super) fn commit_as(
        &mut self,
        key: &mut OpenKey<H::Key>,
        change: Change<'_>,
        how: Replicate,
    ) {
        let watched = self.engine.watches.get(key.name).is_some();
        if watched {
            self.before_change(key, &change);
        }
        change.apply(&mut key.key);
        match how {
            Replicate::Record => key.key.replicate(&change),
            Replicate::Command => key.key.replicate_command(),
        }
        key.key.announce(&change);
        if watched || key.lock().is_some_and(|lock| lock.len() > 1) {
            self.schedule(key.name, key.lock());
        }
    }

    #[inline(never)]
    fn drop_lapsed(&mut self, key: &mut OpenKey<H::Key>) {
        let holders = |key: &OpenKey<H::Key>| key.lock().map_or(0, Lock::len);
        let before = holders(key);
        self.commit(key, Change::Lapse { through: self.now });
        self.engine.stats.lapses += (before - holders(key)) as u64;
    }

    #[inline(never)]
    fn apply_cuts(&mut self, key: &mut OpenKey<H::Key>) {
        if key.lock().is_none() {
            return self.forget_grants(key.name);
        }
        let cuts = self
            .engine
            .watches
            .get_mut(key.name)
            .map(|watch| mem::take(&mut watch.cuts));
        for (token, cut) in cuts.into_iter().flatten() {
            let Some(holder) = key.lock().and_then(|lock| lock.holder_of(token)) else {
                continue;
            };
            let (owner, grant) = (&*holder.owner.to_vec(), holder.grant);
            let change = match cut {
                Cut::Undo => Change::Release {
                    owner,
                    holds_left: 0,
                },
                Cut::Deadline(deadline) if deadline < grant.deadline => Change::Update(Holder {
                    owner,
                    grant: Grant { deadline, ..grant },
                }),
                Cut::Deadline(_) => continue,
            };
            self.commit(key, change);
        }
    }

    /// Keeps what the watch says about grants in step with the lock.
    #[inline(never)]
    fn before_change(&mut self, key: &OpenKey<H::Key>, change: &Change<'_>) {
        let name = key.name;
        let (Some(lock), Some(watch)) = (key.lock(), self.engine.watches.get_mut(name)) else {
            return;
        };
        if watch.tokens().next().is_none() {
            return;
        }
        let old = lock.grant_of(change.owner());
        if let Some(old) = old {
            // Whoever touches a grant knows of it, so it is too late to undo.
            watch.undelivered.remove(&old.token);
        }
        match (*change, old) {
            (Change::Release { holds_left: 0, .. } | Change::Break { .. }, Some(old)) => {
                self.forget_grant(name, old.token);
            }
            (Change::Downgrade(new), Some(old)) if new.grant.limit != old.limit => {
                self.fail_dependents(name, old.token);
            }
            (Change::Lapse { through }, _) => {
                lock.lapsed(through)
                    .for_each(|holder| self.forget_grant(name, holder.grant.token));
            }
            (Change::BreakAll, _) => self.forget_grants(name),
            _ => {}
        }
    }

    /// For a key whose grants have all ended, or left this server.
    pub(super) fn forget_grants(&mut self, name: KeyRef<'_>) {
        let Some(watch) = self.engine.watches.get_mut(name) else {
            return;
        };
        watch.cuts.clear();
        for token in watch.tokens().collect::<Vec<_>>() {
            self.forget_grant(name, token);
        }
        self.engine.unwatch_if_unneeded(name);
    }

    fn forget_grant(&mut self, name: KeyRef<'_>, token: Token) {
        self.engine.unbind(name, token);
        if let Some(watch) = self.engine.watches.get_mut(name) {
            watch.undelivered.remove(&token);
        }
        self.fail_dependents(name, token);
    }

    fn fail_dependents(&mut self, name: KeyRef<'_>, token: Token) {
        let Some(watch) = self.engine.watches.get(name) else {
            return;
        };
        let dependents = watch
            .dependents
            .range((token, ClientId(0))..=(token, ClientId(u64::MAX)));
        for (_, client) in dependents.copied().collect::<Vec<_>>() {
            self.fail_wait(client, Error::NotHeld(NotHeld::LostWhileWaiting));
        }
    }
}
