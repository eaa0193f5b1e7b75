//! When each tracked key is next to be visited.

use std::collections::BTreeSet;

use super::garbage::Garbage;
use super::schedule::Schedule;
use super::tracked::KeyId;
use crate::units::{Millis, Monotonic};

const RECHECK_INTERVAL: Millis = Millis(100);

/// The rest after each recheck. Past 2,000 keys the interval stretches, and the cost stays flat.
const RECHECK_REST_US: u64 = 50;

#[derive(Clone, Copy)]
pub(crate) enum Urgency {
    /// Somebody waits for the key.
    HandOff,
    Housekeeping,
}

/// An alarm only moves earlier. One that rings too soon finds nothing to do, and is set again.
///
/// A recheck looks for what the server does not announce: a shortened TTL, a value of another type,
/// a slot that left, the end of a pause, a step of the wall clock. It nearly always finds nothing.
#[derive(Default)]
pub(crate) struct Alarms {
    hand_offs: Schedule<KeyId>,
    housekeeping: Schedule<KeyId>,
    rechecks: Schedule<KeyId>,
    no_recheck_before: Monotonic,
    /// Awaited keys that could not be served, because the gate was shut.
    behind_gate: BTreeSet<KeyId>,
    /// As last seen. `None` if time alone will not open it.
    gate_opens: Option<Monotonic>,
}

impl Alarms {
    pub fn set(&mut self, key: KeyId, urgency: Urgency, due: Monotonic) {
        self.schedule(urgency).set_at_latest(key, due);
    }

    pub fn take_due(&mut self, urgency: Urgency, now: Monotonic) -> Option<KeyId> {
        self.schedule(urgency).take_due(now)
    }

    fn schedule(&mut self, urgency: Urgency) -> &mut Schedule<KeyId> {
        match urgency {
            Urgency::HandOff => &mut self.hand_offs,
            Urgency::Housekeeping => &mut self.housekeeping,
        }
    }

    pub fn recheck_later(&mut self, key: KeyId, now: Monotonic) {
        self.rechecks.set_at_latest(key, now + RECHECK_INTERVAL);
    }

    pub fn take_due_recheck(&mut self, now: Monotonic) -> Option<KeyId> {
        if now < self.no_recheck_before {
            return None;
        }
        self.rechecks.take_due(now)
    }

    pub fn rest_after_rechecks(&mut self, work: usize, now: Monotonic) {
        let rest_ends = Monotonic(now.0 + work as u64 * RECHECK_REST_US);
        self.no_recheck_before = self.no_recheck_before.max(rest_ends);
    }

    pub fn set_for_open_gate(&mut self, key: KeyId) {
        self.behind_gate.insert(key);
    }

    pub fn note_gate_opens(&mut self, at: Option<Monotonic>) {
        self.gate_opens = at;
    }

    pub fn take_due_at_gate(&mut self, now: Monotonic) -> Option<KeyId> {
        self.gate_opens.filter(|&at| at <= now)?;
        self.behind_gate.pop_first()
    }

    pub fn cancel_all(&mut self, key: KeyId) {
        self.behind_gate.remove(&key);
        self.hand_offs.cancel(key);
        self.housekeeping.cancel(key);
        self.rechecks.cancel(key);
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        let recheck = self.rechecks.next_due();
        let recheck = recheck.map(|due| due.max(self.no_recheck_before));
        let all = [
            self.hand_offs.next_due(),
            self.housekeeping.next_due(),
            recheck,
            self.gate_opens.filter(|_| !self.behind_gate.is_empty()),
        ];
        all.into_iter().flatten().min()
    }

    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        let scheduled = self.all().into_iter().flat_map(Schedule::items);
        scheduled.chain(self.behind_gate.iter().copied())
    }

    fn all(&self) -> [&Schedule<KeyId>; 3] {
        [&self.hand_offs, &self.housekeeping, &self.rechecks]
    }

    pub fn discard(self, garbage: &mut Garbage) {
        self.hand_offs.discard(garbage);
        self.housekeeping.discard(garbage);
        self.rechecks.discard(garbage);
        garbage.add(self.behind_gate);
    }

    pub fn check_invariants(&self) {
        self.all().into_iter().for_each(Schedule::check_invariants);
    }
}
