//! Applying what a primary decided, on a replica or from the AOF. Nothing here reads a clock or a
//! queue, so a late replay neither revives a lease nor drops one.

use crate::change::Change;
use crate::host::Key;
use crate::lock::Holder;
use crate::state::Engine;
use crate::syntax::Release;

impl Engine {
    pub fn replay(&mut self, key: &mut impl Key, change: Change<'_>) {
        if let Some(holder) = change.holder() {
            self.floor.raise(holder.grant.token);
            let through = holder.grant.granted_at;
            let any_lapsed = key
                .lock()
                .is_some_and(|it| it.first_deadline() <= Some(through));
            if matches!(change, Change::Grant(_)) && any_lapsed {
                key.apply(&Change::Lapse { through });
            }
            make_room(key, holder);
        }
        let event = change.event(key.lock());
        key.apply(&change);
        // Onwards, to this server's own AOF and replicas.
        key.replicate_command(&change);
        key.announce(event);
    }

    /// Returns the holds left. Only a release that succeeded is replicated, so its token is not checked.
    pub fn replay_release(&mut self, key: &mut impl Key, request: &Release<'_>) -> u32 {
        let owner = request.claim.owner;
        let held = key.lock().and_then(|lock| lock.grant_of(owner));
        let holds_left = held.map_or(0, |held| request.holds_left(held.holds));
        self.replay(key, Change::Release { owner, holds_left });
        holds_left
    }
}

/// A record always wins. A primary that reloads its data drops expired keys without telling anyone,
/// so a holder that is in the record's way is one that the primary no longer had.
fn make_room(key: &mut impl Key, holder: Holder<'_>) {
    while let Some(stale) = key.lock().and_then(|lock| lock.in_the_way_of(holder)) {
        key.apply(&Change::BreakToken(stale));
    }
}
