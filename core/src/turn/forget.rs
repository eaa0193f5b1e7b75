//! Clearing up after grants that have ended, or have left this server.

use super::context::{ENTRIES_PER_UNIT, Turn};
use crate::error::{Error, NotHeld};
use crate::host::Host;
use crate::lock::Lock;
use crate::state::{GrantId, KeyId};
use crate::units::Token;

impl<H: Host> Turn<'_, H> {
    pub(super) fn forget_grants(&mut self, key: KeyId, tokens: impl Iterator<Item = Token>) {
        if self.engine.grants_known_at(key).next().is_some() {
            let backlog = self.engine.ended_grants.len();
            let grants = tokens.map(|token| GrantId { key, token });
            self.engine.ended_grants.extend(grants);
            self.batch(|turn| {
                turn.engine.ended_grants.len() > backlog && turn.forget_ended_grants()
            });
        }
    }

    /// For a key whose grants have changed without the engine.
    pub(super) fn forget_grants_not_in(&mut self, key: KeyId, lock: Option<&Lock>) {
        let known = self.engine.grants_known_at(key).map(|grant| grant.token);
        let is_gone = |&token: &Token| lock.is_none_or(|lock| lock.holder_of(token).is_none());
        let gone = Vec::from_iter(known.filter(is_gone));
        self.forget_grants(key, gone.into_iter());
    }

    /// One unit of work, on the newest first. Returns whether there was any.
    pub(super) fn forget_ended_grants(&mut self) -> bool {
        for _ in 0..ENTRIES_PER_UNIT {
            let Some(grant) = self.engine.ended_grants.pop() else {
                self.engine.ended_grants.shrink_to(16);
                return false;
            };
            self.engine.bindings.unbind(grant);
            self.engine.undelivered.remove(grant);
            self.engine.early_ends.take(grant);
            self.engine.untrack_if_unused(grant.key);
            self.fail_dependents(grant);
        }
        self.spend(1);
        true
    }

    /// Fails the waits that were to re-enter this grant.
    pub(super) fn fail_dependents(&mut self, grant: GrantId) {
        let dependents = Vec::from_iter(self.engine.queues.waits().dependents_of(grant));
        if !dependents.is_empty() {
            self.fail_waits(dependents, &Error::NotHeld(NotHeld::LostWhileWaiting));
        }
    }
}
