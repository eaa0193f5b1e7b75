//! Applying what a primary decided, on a replica or from the AOF. Nothing here reads a clock or a
//! queue, so a late replay neither revives a lease nor drops one.

use super::Engine;
use crate::format::FormatError;
use crate::syntax::Release;
use crate::{Change, Error, Key, Token};

impl Engine {
    pub fn replay(&mut self, key: &mut impl Key, change: Change<'_>) -> Result<(), Error> {
        if let Some(holder) = change.holder() {
            self.floor.raise(holder.grant.token);
            // A primary that reloads its data drops expired keys without telling its replicas.
            let through = holder.grant.granted_at;
            if matches!(change, Change::Grant(_))
                && key
                    .lock()
                    .is_some_and(|lock| lock.first_deadline() <= Some(through))
            {
                Change::Lapse { through }.apply(key);
            }
            if key.lock().is_some_and(|lock| !lock.can_store(holder)) {
                return Err(FormatError::Conflict.into());
            }
        }
        change.apply(key);
        // Onwards, to this server's own AOF and replicas.
        key.replicate_command();
        key.announce(&change);
        Ok(())
    }

    /// A release is replicated only if it succeeded, so its token needs no second look.
    pub fn replay_release(
        &mut self,
        key: &mut impl Key,
        request: &Release<'_>,
    ) -> Result<u32, Error> {
        let owner = request.claim.owner;
        let held = key.lock().and_then(|lock| lock.grant_of(owner));
        let holds_left = held.map_or(0, |held| request.holds_left(&held));
        self.replay(key, Change::Release { owner, holds_left })
            .map(|()| holds_left)
    }

    pub fn raise_floor(&mut self, floor: Token) {
        self.floor.raise(floor);
    }
}
