//! The alarms of all of a client's grants.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

/// At most one alarm for each id.
///
/// Invariant: the two maps hold the same pairs of time and id.
pub struct Schedule<T> {
    by_time: BTreeMap<(Instant, u64), T>,
    by_id: HashMap<u64, Instant>,
}

impl<T> Schedule<T> {
    pub fn new() -> Self {
        let (by_time, by_id) = Default::default();
        Self { by_time, by_id }
    }

    pub fn set(&mut self, id: u64, at: Instant, alarm: T) {
        self.cancel(id);
        self.by_id.insert(id, at);
        self.by_time.insert((at, id), alarm);
    }

    pub fn cancel(&mut self, id: u64) -> Option<T> {
        self.by_time.remove(&(self.by_id.remove(&id)?, id))
    }

    pub fn earliest(&self) -> Option<Instant> {
        self.by_time.keys().next().map(|&(at, _)| at)
    }

    pub fn take_due(&mut self, now: Instant) -> Option<T> {
        let &(_, id) = self.by_time.keys().next().filter(|(at, _)| *at <= now)?;
        self.cancel(id)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn alarms_come_in_order_once_each_and_a_new_one_replaces_the_old() {
        let (start, mut schedule) = (Instant::now(), Schedule::new());
        let at = |seconds| start + Duration::from_secs(seconds);
        for (id, second) in [(1, 1), (2, 2), (3, 2), (4, 3), (1, 9)] {
            schedule.set(id, at(second), id);
        }
        schedule.cancel(4);
        let due: Vec<_> = std::iter::from_fn(|| schedule.take_due(at(8))).collect();
        assert_eq!((due, schedule.earliest()), (vec![2, 3], Some(at(9))));
    }
}
