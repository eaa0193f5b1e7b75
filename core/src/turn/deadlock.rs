//! `DETECT`: failing the one wait that closes a cycle of owners.
//!
//! The search runs from a tick that is due as soon as the wait begins, not from its command: in a
//! cluster, a command sees only the keys of its own slot.

use std::collections::{BTreeSet, VecDeque};

use super::context::{ENTRIES_PER_UNIT, Turn};
use crate::error::Error;
use crate::host::{Host, ReadKey};
use crate::state::{Arrival, Owner};
use crate::units::{ClientId, Limit, limits};

/// A search gives up once it has gone from a place to an owner this many times,
const MOST_STEPS: usize = 1_000;
/// or has read this many keys.
const MOST_KEYS: usize = 3 * limits::KEYS;
/// Passing over this many remainders costs as much as reading a key.
const REMAINDERS_PER_KEY: usize = 64;

impl<H: Host> Turn<'_, H> {
    pub(super) fn detect_deadlock(&mut self, client: ClientId) {
        let wait = self.engine.queues.waits().get(client).expect("it waits");
        let (owner, place) = (wait.owner.clone(), wait.place);
        if self.leads_back_to(&owner, place) {
            self.fail_waits(vec![client], &Error::Deadlock);
        } else {
            self.engine.queues.mark_searched(client);
        }
    }

    /// Breadth first, so that a long queue does not hide a short cycle.
    fn leads_back_to(&mut self, origin: &Owner, start: Arrival) -> bool {
        let (mut steps, mut keys) = (0, 0);
        let (mut places, mut seen) = (vec![start], BTreeSet::from([start]));
        let mut owners = VecDeque::new();
        while steps < MOST_STEPS && keys < MOST_KEYS {
            if let Some(place) = places.pop() {
                let (blockers, keys_read) = self.blockers(place, MOST_STEPS - steps);
                self.spend(keys_read + blockers.len() / ENTRIES_PER_UNIT / 4 + 1);
                if blockers.contains(origin) {
                    return true;
                }
                steps += blockers.len();
                keys += keys_read.max(1);
                owners.extend(blockers);
            } else if let Some(owner) = owners.pop_front() {
                let waiting_in = self.engine.queues.waits().detecting_places(&owner);
                places.extend(waiting_in.filter(|&place| seen.insert(place)));
            } else {
                break;
            }
        }
        false
    }

    /// Up to `most` of the owners that must all act before this place can be granted, and how many
    /// keys were read to find them. A semaphore's waiter has none, since any one of several holders
    /// could let it in.
    fn blockers(&mut self, id: Arrival, most: usize) -> (Vec<Owner>, usize) {
        let mut owners = Vec::new();
        let places = self.engine.queues.places();
        let place = places.get(id).expect("an undecided wait has a place");
        let exclusive = place.share.limit == Limit::EXCLUSIVE;
        if !exclusive && place.share.limit != Limit::SHARED {
            return (owners, 0);
        }
        let mut keys_read = place.keys.len();
        for &key in place.keys.iter() {
            let handle = self.host.peek(self.engine.keys.name(key).as_ref()).ok();
            if let Some(lock) = handle.as_ref().and_then(ReadKey::lock)
                && (exclusive || lock.strictest_limit() == Limit::EXCLUSIVE)
            {
                keys_read += (lock.len() - lock.active_count()) / REMAINDERS_PER_KEY;
                let holders = self
                    .live(Some(key), lock.active())
                    .take(most - owners.len());
                owners.extend(holders.map(|holder| Owner::from(holder.owner)));
            }
            let ahead = places.queue(key).take_while(|&(other, _)| other < id);
            let ahead = ahead.map(|(_, owner)| owner.clone());
            owners.extend(ahead.take(most - owners.len()));
        }
        (owners, keys_read)
    }
}
