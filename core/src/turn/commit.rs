//! Changing an open key. Every write that the engine decides goes through here.

use super::context::{BUDGET, Turn};
use crate::change::Change;
use crate::error::NotHeld;
use crate::host::{Host, Key};
use crate::journal::history::Ending;
use crate::lock::{Grant, Lock};
use crate::name::KeyRef;
use crate::state::{GrantId, KeyId, TrackedKeys};
use crate::units::Token;

/// A key whose every holder is live, so that a decision never has to ask.
pub(super) struct OpenKey<'n, K> {
    pub(super) identity: Identity<'n>,
    pub(super) handle: K,
}

#[derive(Clone, Copy)]
pub(super) enum Identity<'n> {
    Tracked(KeyId),
    Untracked(KeyRef<'n>),
}

impl<'n> Identity<'n> {
    pub fn name(self, keys: &'n TrackedKeys) -> KeyRef<'n> {
        match self {
            Self::Tracked(id) => keys.name(id).as_ref(),
            Self::Untracked(name) => name,
        }
    }
}

impl<K: Key> OpenKey<'_, K> {
    #[inline]
    pub fn id(&self) -> Option<KeyId> {
        match self.identity {
            Identity::Tracked(id) => Some(id),
            Identity::Untracked(_) => None,
        }
    }

    #[inline]
    pub fn lock(&self) -> Option<&Lock> {
        self.handle.lock().filter(|lock| !lock.is_empty())
    }

    #[inline]
    pub fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        self.lock()?.grant_of(owner)
    }

    /// The owner's grant, which must have this token if one is given.
    #[inline(always)]
    pub fn claim(&self, owner: &[u8], token: Option<Token>) -> Result<Grant, NotHeld> {
        let lock = self.lock().ok_or(NotHeld::Free)?;
        let grant = lock.grant_of(owner).ok_or_else(|| {
            let has_remainder = lock.remainders_of(owner).next().is_some();
            if has_remainder {
                NotHeld::Released
            } else {
                NotHeld::Others
            }
        })?;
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
    pub(super) fn track(&mut self, key: &mut OpenKey<H::Key>) -> KeyId {
        match key.identity {
            Identity::Tracked(id) => id,
            Identity::Untracked(name) => {
                let id = self.engine.keys.track(name);
                key.identity = Identity::Tracked(id);
                self.schedule(id, key.lock());
                id
            }
        }
    }

    #[inline]
    pub(super) fn commit(&mut self, key: &mut OpenKey<H::Key>, change: Change<'_>) {
        self.commit_because(key, change, &Ending::Released);
    }

    pub(super) fn commit_because(
        &mut self,
        key: &mut OpenKey<H::Key>,
        change: Change<'_>,
        why: &Ending,
    ) {
        self.commit_as(key, change, Replicate::Record, why);
    }

    /// `why` is why it ends grants that have not lapsed, if it does.
    #[inline(always)]
    pub(super) fn commit_as(
        &mut self,
        key: &mut OpenKey<H::Key>,
        change: Change<'_>,
        how: Replicate,
        why: &Ending,
    ) {
        if let (Some(id), Some(lock)) = (key.id(), key.lock()) {
            self.before_change(id, lock, &change);
        }
        let event = change.event(key.lock());
        if let Some(removed) = key.handle.apply(&change)
            && removed.len() > BUDGET
        {
            self.engine.may_have_changed = true;
            self.engine.garbage.add(removed.into_pieces());
        }
        match how {
            Replicate::Record => key.handle.replicate(&change),
            Replicate::Command => key.handle.replicate_command(&change),
        }
        let name = key.identity.name(&self.engine.keys);
        (self.engine.entry).add_change(name, &change, key.lock(), why);
        key.handle.announce(event);
        if let Some(id) = key.id() {
            self.schedule(id, key.lock());
            self.visit_for_observers(id, key.lock());
        } else if key.lock().is_some_and(|lock| lock.len() > 1) {
            self.track(key);
        }
    }

    /// Observers are told by a visit, so that they see no state in the middle of a command.
    fn visit_for_observers(&mut self, key: KeyId, lock: Option<&Lock>) {
        if self.engine.observers.first_at(key).is_some() {
            let oldest = lock.and_then(|lock| lock.active().next());
            let token = oldest.map_or(Token(0), |holder| holder.grant.token);
            if self.engine.observers.first_behind(key, token).is_some() {
                self.visit_soon(key);
            }
        }
    }

    /// Keeps what the engine remembers of the key's grants in step with its lock.
    fn before_change(&mut self, key: KeyId, lock: &Lock, change: &Change<'_>) {
        let old = lock.grant_of(change.owner());
        if let Some(Grant { token, .. }) = old {
            // Whoever touches a grant knows of it, so it is too late to undo.
            self.engine.undelivered.remove(GrantId { key, token });
        }
        match (*change, old) {
            (
                Change::Release { holds_left: 0, .. }
                | Change::ReleaseAfter(_)
                | Change::Break { .. },
                Some(Grant { token, .. }),
            )
            | (Change::BreakToken(token), _) => self.forget_grants(key, [token].into_iter()),
            (Change::Downgrade(new), Some(Grant { token, limit, .. }))
                if new.grant.limit != limit =>
            {
                self.fail_dependents(&[GrantId { key, token }]);
            }
            (Change::Lapse { through }, _) => {
                self.forget_grants(key, lock.lapsed(through).map(|it| it.grant.token));
            }
            (Change::BreakAll, _) => self.forget_grants_not_in(key, None),
            _ => {}
        }
    }
}
