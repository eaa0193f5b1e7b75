//! `DETECT`: failing the one wait that closes a cycle of owners.
//!
//! The search runs from an alarm that is due as soon as the wait begins, not from its command: in a
//! cluster, a command sees only the keys of its own slot.

use std::collections::{BTreeSet, VecDeque};

use super::{Arrival, Owner, Turn};
use crate::{ClientId, Error, Host, Limit, ReadKey};

const MAX_EDGES: usize = 1_000;

impl<H: Host> Turn<'_, H> {
    pub(super) fn detect_deadlock(&mut self, client: ClientId) {
        let Some(wait) = self.engine.waits.get(&client) else {
            return;
        };
        let (owner, place) = (wait.owner.clone(), wait.place);
        if self.leads_back_to(&owner, place) {
            self.fail_wait(client, Error::Deadlock);
        } else {
            self.engine.detecting.insert((owner, client));
        }
    }

    /// Breadth first, so that a long queue does not hide a short cycle.
    fn leads_back_to(&mut self, origin: &Owner, start: Arrival) -> bool {
        let mut edges_left = MAX_EDGES;
        let (mut seen_places, mut seen_owners) = (BTreeSet::from([start]), BTreeSet::new());
        let mut frontier = VecDeque::from([start]);
        while edges_left > 0
            && let Some(place) = frontier.pop_front()
        {
            let blockers = self.blockers(place, edges_left);
            edges_left -= blockers.len();
            self.spend(self.engine.places[&place].keys.len() + blockers.len() / 10);
            for owner in blockers {
                if owner == *origin {
                    return true;
                }
                if !seen_owners.insert(owner.clone()) {
                    continue;
                }
                let waits = self
                    .engine
                    .detecting
                    .range((owner.clone(), ClientId(0))..=(owner, ClientId(u64::MAX)));
                let places = waits.map(|(_, client)| self.engine.waits[client].place);
                frontier.extend(places.filter(|&place| seen_places.insert(place)));
            }
        }
        false
    }

    /// Up to `most` of the owners that must all act before this place can be granted. A semaphore's
    /// waiter has none, since any one of several holders could let it in.
    fn blockers(&mut self, id: Arrival, most: usize) -> Vec<Owner> {
        let mut owners = Vec::new();
        let place = &self.engine.places[&id];
        let exclusive = place.limit == Limit::EXCLUSIVE;
        if !exclusive && place.limit != Limit::SHARED {
            return owners;
        }
        for name in place.keys.iter().map(|name| name.as_ref()) {
            let key = self.host.peek(name).ok();
            let lock = key.as_ref().and_then(ReadKey::lock);
            if let Some(lock) =
                lock.filter(|lock| exclusive || lock.strictest_limit() == Limit::EXCLUSIVE)
            {
                let holders = self
                    .live_holders(name, lock)
                    .map(|holder| Owner::from(holder.owner));
                owners.extend(holders.take(most - owners.len()));
            }
            let ahead = self
                .engine
                .watches
                .get(name)
                .into_iter()
                .flat_map(|watch| watch.queue.range(..id));
            owners.extend(
                ahead
                    .map(|other| self.engine.places[other].owner.clone())
                    .take(most - owners.len()),
            );
        }
        owners
    }
}
