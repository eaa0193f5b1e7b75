//! Looking at awaited keys again, for what the server does not announce: a shortened TTL, a value of
//! another type, a slot that left, the end of a pause, a step of the wall clock.
//!
//! A recheck nearly always finds nothing, so rechecks yield to alarms and have a budget of their own.

use std::collections::BTreeSet;

use super::Turn;
use crate::{Host, KeyName, KeyRef, Millis, Monotonic};

const INTERVAL: Millis = Millis(100);

/// The rest that follows each key. Past 2,000 keys the interval stretches, and the cost stays flat.
const REST_US: u64 = 50;

/// A name counts as one more key for each this many bytes, since it is hashed and copied.
const BYTES_PER_KEY: usize = 256;

#[derive(Default)]
pub(super) struct Rechecks {
    due: BTreeSet<(Monotonic, KeyName)>,
    resting_until: Option<Monotonic>,
}

impl Rechecks {
    #[inline]
    pub fn next(&self) -> Option<Monotonic> {
        if self.due.is_empty() {
            return None;
        }
        self.due
            .first()
            .map(|&(due, _)| due)
            .max(self.resting_until)
    }

    pub fn clear(&mut self, due: Monotonic, name: KeyName) {
        self.due.remove(&(due, name));
    }
}

impl<H: Host> Turn<'_, H> {
    pub(super) fn recheck_later(&mut self, name: KeyRef<'_>) {
        let due = self.moment() + INTERVAL;
        if let Some(watch) = self
            .engine
            .watches
            .get_mut(name)
            .filter(|watch| watch.recheck.is_none())
        {
            watch.recheck = Some(due);
            self.engine.rechecks.due.insert((due, watch.name.clone()));
        }
    }

    pub(super) fn run_rechecks(&mut self) {
        let now = self.moment();
        let mut keys = 0;
        while self.work_left > 0
            && self.engine.rechecks.next().is_some_and(|due| due <= now)
            && let Some((_, name)) = self.engine.rechecks.due.pop_first()
        {
            let name = name.as_ref();
            if let Some(watch) = self.engine.watches.get_mut(name) {
                watch.recheck = None;
            }
            self.settle(name);
            let weight = 1 + name.bytes.len() / BYTES_PER_KEY;
            self.spend(weight);
            keys += weight as u64;
        }
        if keys > 0 {
            self.engine.rechecks.resting_until = Some(Monotonic(now.0 + keys * REST_US));
        }
    }
}
