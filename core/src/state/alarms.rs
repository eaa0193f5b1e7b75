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

/// The alarms of one urgency.
#[derive(Default)]
struct Lane {
    visits: Schedule<KeyId>,
    rechecks: Schedule<KeyId>,
    no_recheck_before: Monotonic,
}

/// An alarm only moves earlier. One that rings too soon finds nothing to do, and is set again.
///
/// A recheck looks for what the server does not announce: a shortened TTL, a value of another type,
/// a slot that left, the end of a pause, a step of the wall clock. It nearly always finds nothing.
#[derive(Default)]
pub(crate) struct Alarms {
    /// One for each urgency, so that no amount of housekeeping delays an awaited key.
    lanes: [Lane; 2],
    /// Awaited keys that could not be served, because the gate was shut.
    behind_gate: BTreeSet<KeyId>,
    is_gate_open: bool,
}

impl Alarms {
    pub fn set(&mut self, key: KeyId, urgency: Urgency, due: Monotonic) {
        self.lane(urgency).visits.set_at_latest(key, due);
    }

    pub fn take_due(&mut self, urgency: Urgency, now: Monotonic) -> Option<KeyId> {
        self.lane(urgency).visits.take_due(now)
    }

    fn lane(&mut self, urgency: Urgency) -> &mut Lane {
        &mut self.lanes[urgency as usize]
    }

    pub fn recheck_later(&mut self, key: KeyId, urgency: Urgency, now: Monotonic) {
        let rechecks = &mut self.lane(urgency).rechecks;
        rechecks.set_at_latest(key, now + RECHECK_INTERVAL);
    }

    pub fn take_due_recheck(&mut self, urgency: Urgency, now: Monotonic) -> Option<KeyId> {
        let lane = self.lane(urgency);
        if now < lane.no_recheck_before {
            return None;
        }
        lane.rechecks.take_due(now)
    }

    pub fn rest_after_rechecks(&mut self, urgency: Urgency, work: usize, now: Monotonic) {
        let rest_ends = Monotonic(now.0 + work as u64 * RECHECK_REST_US);
        let lane = self.lane(urgency);
        lane.no_recheck_before = lane.no_recheck_before.max(rest_ends);
    }

    pub fn set_for_open_gate(&mut self, key: KeyId) {
        self.behind_gate.insert(key);
    }

    pub fn note_gate(&mut self, is_open: bool) {
        self.is_gate_open = is_open;
    }

    pub fn take_due_at_gate(&mut self) -> Option<KeyId> {
        self.is_gate_open.then(|| self.behind_gate.pop_first())?
    }

    pub fn cancel_all(&mut self, key: KeyId) {
        self.behind_gate.remove(&key);
        for lane in &mut self.lanes {
            lane.visits.cancel(key);
            lane.rechecks.cancel(key);
        }
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        let of_lanes = self.lanes.iter().flat_map(|lane| {
            let recheck = lane.rechecks.next_due();
            let recheck = recheck.map(|due| due.max(lane.no_recheck_before));
            [lane.visits.next_due(), recheck]
        });
        let gate =
            (self.is_gate_open && !self.behind_gate.is_empty()).then_some(Monotonic::AT_ONCE);
        of_lanes.flatten().chain(gate).min()
    }

    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        let scheduled = self.schedules().flat_map(Schedule::items);
        scheduled.chain(self.behind_gate.iter().copied())
    }

    fn schedules(&self) -> impl Iterator<Item = &Schedule<KeyId>> {
        (self.lanes.iter()).flat_map(|lane| [&lane.visits, &lane.rechecks])
    }

    pub fn discard(self, garbage: &mut Garbage) {
        for lane in self.lanes {
            lane.visits.discard(garbage);
            lane.rechecks.discard(garbage);
        }
        garbage.add(self.behind_gate);
    }

    pub fn check_invariants(&self) {
        self.schedules().for_each(Schedule::check_invariants);
    }
}
