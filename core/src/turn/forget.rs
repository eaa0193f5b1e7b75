//! Clearing up after grants that have ended, or have left this server.
//!
//! It is done at once, so none of it can pile up. The limit on a lock's holders bounds the work.

use super::context::Turn;
use crate::error::{Error, NotHeld};
use crate::host::Host;
use crate::lock::Lock;
use crate::state::{GrantId, KeyId};
use crate::units::Token;

impl<H: Host> Turn<'_, H> {
    pub(super) fn forget_grants(&mut self, key: KeyId, tokens: impl Iterator<Item = Token>) {
        if self.engine.grants_known_at(key).next().is_some() {
            let mut grants = Vec::from_iter(tokens.map(|token| GrantId { key, token }));
            // A grant can be named once for each of its waits, and each time would list them all.
            grants.sort_unstable();
            grants.dedup();
            self.detach(&grants);
            self.fail_dependents(&grants);
            self.engine.untrack_if_unused(key);
        }
    }

    /// For a key whose grants have changed without the engine.
    pub(super) fn forget_grants_not_in(&mut self, key: KeyId, lock: Option<&Lock>) {
        let known = self.engine.grants_known_at(key).map(|grant| grant.token);
        let is_gone = |&token: &Token| lock.is_none_or(|lock| lock.holder_of(token).is_none());
        let gone = Vec::from_iter(known.filter(is_gone));
        self.forget_grants(key, gone.into_iter());
    }

    /// Fails the waits that were to re-enter these grants.
    pub(super) fn fail_dependents(&mut self, grants: &[GrantId]) {
        let waits = self.engine.queues.waits();
        let dependents = Vec::from_iter(grants.iter().flat_map(|&it| waits.dependents_of(it)));
        debug_assert!(dependents.len() <= waits.len());
        if !dependents.is_empty() {
            self.fail_waits(dependents, &Error::NotHeld(NotHeld::LostWhileWaiting));
        }
    }
}
