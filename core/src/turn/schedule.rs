//! Setting a tracked key's alarms.

use super::context::Turn;
use crate::host::Host;
use crate::lock::Lock;
use crate::state::{EarlyEnd, GrantId, KeyId, Summary, Urgency};
use crate::units::{ClientId, Monotonic};

impl<H: Host> Turn<'_, H> {
    /// Notes what the key holds, and makes sure that it is visited by the time that it next could
    /// need to be.
    pub(super) fn schedule(&mut self, key: KeyId, lock: Option<&Lock>) {
        self.engine.keys.set_last_seen(key, Some(Summary::of(lock)));
        self.engine.untrack_if_unused(key);
        self.set_alarms(key, lock);
    }

    pub(super) fn set_alarms(&mut self, key: KeyId, lock: Option<&Lock>) {
        self.engine.may_have_changed = true;
        let (now, is_awaited) = (self.monotonic(), self.engine.is_awaited(key));
        if is_awaited || self.engine.early_ends.of_key(key).next().is_some() {
            self.engine.alarms.recheck_later(key, now);
        }
        if is_awaited && self.gate().is_err() {
            self.engine.alarms.set_for_open_gate(key);
        }
        let grace_end = self.grace_end().filter(|_| is_awaited);
        let lapse = lock.and_then(Lock::first_deadline).map(|deadline| {
            let micros_left = (deadline.0 * 1000).saturating_sub(self.now_us.0);
            Monotonic(now.0 + micros_left)
        });
        if let Some(due) = grace_end.into_iter().chain(lapse).min() {
            self.engine.alarms.set(key, urgency(is_awaited), due);
        }
    }

    /// Ends a grant sooner than it says, as soon as its key can be written.
    pub(super) fn end_early(&mut self, grant: GrantId, end: EarlyEnd) {
        self.engine.early_ends.add(grant, end);
        self.visit_soon(grant.key);
    }

    /// For a client that will never be told of its new grants.
    pub(super) fn undo_undelivered(&mut self, client: ClientId) {
        while let Some(grant) = self.engine.undelivered.take_next(client) {
            self.end_early(grant, EarlyEnd::Undo);
        }
    }

    /// For a key that needs attention, but that this turn may not or cannot write.
    pub(super) fn visit_soon(&mut self, key: KeyId) {
        let (now, is_awaited) = (self.monotonic(), self.engine.is_awaited(key));
        self.engine.alarms.set(key, urgency(is_awaited), now);
    }
}

fn urgency(is_awaited: bool) -> Urgency {
    if is_awaited {
        Urgency::HandOff
    } else {
        Urgency::Housekeeping
    }
}
