//! Setting a tracked key's alarms, and ending its grants' ties to connections.

use super::context::{ENTRIES_PER_UNIT, Turn};
use crate::host::Host;
use crate::lock::Lock;
use crate::state::{Bindings, EarlyEnd, GrantId, KeyId, Summary, Urgency};
use crate::units::{ClientId, Monotonic, UnixMs};

/// A name costs one more unit of work for each this many bytes, since it is hashed and copied.
const NAME_BYTES_PER_UNIT: usize = 256;

impl<H: Host> Turn<'_, H> {
    /// Notes what the key holds, and makes sure that it is visited by the time that it next could
    /// need to be.
    pub(super) fn schedule(&mut self, key: KeyId, lock: Option<&Lock>) {
        let seen = Some(Summary::of(lock));
        if self.engine.keys.set_last_seen(key, seen).is_none() {
            // The lock may have been away, and its grants bound to other connections meanwhile.
            self.detach(&Vec::from_iter(self.engine.grants_known_at(key)));
        }
        self.engine.untrack_if_unused(key);
        self.set_alarms(key, lock);
    }

    pub(super) fn set_alarms(&mut self, key: KeyId, lock: Option<&Lock>) {
        self.engine.may_have_changed = true;
        let (now, is_awaited) = (self.monotonic, self.engine.is_awaited(key));
        self.note_arrears(key);
        if is_awaited || self.engine.early_ends.of_key(key).next().is_some() {
            self.recheck_later(key);
        }
        if is_awaited && self.engine.trust.gate().is_err() {
            self.engine.alarms.set_for_open_gate(key);
        }
        let grace_end = self
            .grace_left()
            .filter(|_| is_awaited)
            .map(|left| now + left);
        let lapse = lock.and_then(Lock::first_deadline).map(|deadline| {
            let micros_left = (deadline.0 * 1000).saturating_sub(self.now_us.0);
            Monotonic(now.0 + micros_left)
        });
        if let Some(due) = grace_end.into_iter().chain(lapse).min() {
            self.engine.alarms.set(key, urgency(is_awaited), due);
        }
    }

    /// After this, no connection's close has any effect on these grants.
    pub(super) fn detach(&mut self, grants: &[GrantId]) {
        for &grant in grants {
            self.engine.bindings.unbind(grant);
            self.engine.undelivered.remove(grant);
            self.engine.early_ends.take(grant);
        }
        self.spend(grants.len() / ENTRIES_PER_UNIT);
    }

    /// Ends a grant sooner than it says, as soon as its key can be written.
    fn end_early(&mut self, grant: GrantId, end: EarlyEnd) {
        self.engine.early_ends.add(grant, end);
        self.visit_soon(grant.key);
    }

    /// One batch of the bindings that `take` finds closed.
    pub(super) fn end_bindings(
        &mut self,
        take: impl Fn(&mut Bindings) -> Option<(GrantId, UnixMs)>,
    ) {
        self.batch(|turn| {
            let Some((grant, linger_end)) = take(&mut turn.engine.bindings) else {
                return false;
            };
            turn.end_early(grant, EarlyEnd::At(linger_end));
            turn.spend(1);
            true
        });
    }

    /// For a client that will never be told of its new grants.
    pub(super) fn undo_undelivered(&mut self, client: ClientId) {
        while let Some(grant) = self.engine.undelivered.take_next(client) {
            self.end_early(grant, EarlyEnd::Undo);
        }
    }

    /// For a key that needs attention, but that this turn may not or cannot write.
    pub(super) fn visit_soon(&mut self, key: KeyId) {
        let (now, is_awaited) = (self.monotonic, self.engine.is_awaited(key));
        self.note_arrears(key);
        self.engine.alarms.set(key, urgency(is_awaited), now);
    }

    /// For a key that no write can reach now, or that may change unannounced.
    pub(super) fn recheck_later(&mut self, key: KeyId) {
        let (now, is_awaited) = (self.monotonic, self.engine.is_awaited(key));
        (self.engine.alarms).recheck_later(key, urgency(is_awaited), now);
    }

    pub(super) fn cost_of_visit(&self, key: KeyId) -> usize {
        1 + self.engine.keys.name(key).as_ref().bytes.len() / NAME_BYTES_PER_UNIT
    }

    /// Only work that arrives while a tick is due counts. So a tick never makes up for more than the
    /// server has just done, however long ago the last tick was.
    fn note_arrears(&mut self, key: KeyId) {
        let now = self.monotonic;
        if self.engine.next_alarm().is_some_and(|due| due <= now) {
            self.engine.arrears += self.cost_of_visit(key);
        }
    }
}

fn urgency(is_awaited: bool) -> Urgency {
    if is_awaited {
        Urgency::HandOff
    } else {
        Urgency::Housekeeping
    }
}
