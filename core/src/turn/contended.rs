//! CONTENDED: the keys that are fought over most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::context::Turn;
use crate::host::Host;
use crate::name::KeyName;

/// The most queues that one call looks at. Those that have been tracked longest come first.
const MOST_QUEUES: usize = 2_000;

#[derive(Debug)]
pub struct Contended {
    pub name: KeyName,
    pub waiter_count: usize,
    /// The acquires that found it busy in the last whole second.
    pub conflicts: u64,
}

impl<H: Host> Turn<'_, H> {
    /// The database's `count` keys with the most waiters and conflicts together, worst first.
    pub fn contended(&mut self, db: i32, count: usize) -> Vec<Contended> {
        let engine = &mut *self.engine;
        let (keys, places) = (&engine.keys, engine.queues.places());
        let mut awaited: BTreeMap<_, u64> =
            places.keys().take(MOST_QUEUES).map(|id| (id, 0)).collect();
        let mut rows = Vec::new();
        for (name, conflicts) in engine.contention.last_second(self.now) {
            match keys.find(name.as_ref()) {
                Some(id) => _ = awaited.insert(id, *conflicts),
                None => rows.push((name, 0, *conflicts)),
            }
        }
        let row = |(id, conflicts)| (keys.name(id), places.queue_len(id), conflicts);
        rows.extend(awaited.into_iter().map(row));

        let weight = |&(_, waiters, conflicts): &(_, usize, u64)| waiters as u64 + conflicts;
        rows.retain(|row| row.0.as_ref().db == db && weight(row) > 0);
        rows.sort_by_key(|row| (Reverse(weight(row)), row.0.as_ref().bytes));
        let listed = rows.into_iter().take(count);
        let listed = listed.map(|(name, waiter_count, conflicts)| Contended {
            name: name.clone(),
            waiter_count,
            conflicts,
        });
        listed.collect()
    }
}
