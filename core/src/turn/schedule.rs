//! Setting a tracked key's alarms.

use super::context::Turn;
use crate::host::Host;
use crate::lock::Lock;
use crate::state::{KeyId, Summary, Urgency};
use crate::units::Monotonic;

impl<H: Host> Turn<'_, H> {
    /// Notes what the key holds, and makes sure that it is visited by the time that it next could
    /// need to be.
    pub(super) fn schedule(&mut self, key: KeyId, lock: Option<&Lock>) {
        self.engine.keys.set_last_seen(key, Some(Summary::of(lock)));
        self.engine.untrack_if_unused(key);

        let (now, is_awaited) = (self.monotonic(), self.engine.queues.is_awaited(key));
        if is_awaited || self.engine.early_ends.of_key(key).next().is_some() {
            self.engine.alarms.recheck_later(key, now);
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

    /// For a key that needs attention, but that this turn may not or cannot write.
    pub(super) fn visit_soon(&mut self, key: KeyId) {
        let (now, is_awaited) = (self.monotonic(), self.engine.queues.is_awaited(key));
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
