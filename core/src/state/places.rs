//! The queue of each key, and the places that stand in them.
//!
//! A place is an owner's position in the queues of the keys that it lacks. It is in those queues
//! while it has a wait. After its last wait has timed out or disconnected, it is kept for a while,
//! outside the queues, so that a resent request gets its position back. After a timeout with `KEEP`,
//! it is first *reserved*: it stays in the queues, with no wait that could be granted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::RandomState;

use super::garbage::Garbage;
use super::id_map::IdMap;
use super::line::{Arrival, Line};
use super::schedule::Schedule;
use super::tracked::KeyId;
use crate::units::{ClientId, Monotonic, Share};

pub(crate) type Owner = Arc<[u8]>;

pub(crate) struct Place {
    pub owner: Owner,
    pub share: Share,
    pub keys: Arc<[KeyId]>,
    pub since: Monotonic,
    /// Which of `keys` last stood in the way. It probably still does, so it is looked at first.
    pub blocker: usize,
    owner_hash: u64,
    /// Its earliest wait. Invariant: it has no `later_waits` without one.
    first_wait: Option<(Arrival, ClientId)>,
    later_waits: BTreeMap<Arrival, ClientId>,
    /// The connection that has reserved it. Invariant: it then has no wait.
    reserver: Option<ClientId>,
}

impl Place {
    /// In order of arrival.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> {
        let later = self.later_waits.values().copied();
        self.first_client().into_iter().chain(later)
    }

    pub fn first_client(&self) -> Option<ClientId> {
        self.first_wait.map(|(_, client)| client)
    }

    pub fn has_wait(&self) -> bool {
        self.first_wait.is_some()
    }

    /// The connection for which it is in the queues, if it is.
    pub fn queued_by(&self) -> Option<ClientId> {
        self.first_client().or(self.reserver)
    }

    fn remove_wait(&mut self, arrival: Arrival) {
        if self.first_wait.is_some_and(|(first, _)| first == arrival) {
            self.first_wait = self.later_waits.pop_first();
        } else {
            self.later_waits.remove(&arrival);
        }
    }
}

/// A place has left these keys' queues, or has ended. Each key may have a new head, or nobody left.
#[must_use]
pub(crate) struct Departure {
    pub place: Arrival,
    pub keys: Arc<[KeyId]>,
}

/// What becomes of a place that loses its last wait.
#[derive(Clone, Copy)]
pub(crate) struct Keeping {
    pub until: Monotonic,
    pub reservation: Option<(ClientId, Monotonic)>,
}

/// Invariants: a place is listed under each of its keys, and no others, and is in their queues
/// while it has a wait or is reserved. It has a wait or is kept. No line is empty.
#[derive(Default)]
pub(crate) struct Places {
    by_arrival: IdMap<Arrival, Place>,
    by_key: BTreeMap<KeyId, Line>,
    /// Its random seed keeps callers from choosing owners that collide.
    hasher: RandomState,
    /// A kept place that is resumed stays here, so that a wait which fails leaves it as it was.
    kept_until: Schedule<Arrival>,
    reserved_until: Schedule<Arrival>,
    by_reserver: BTreeSet<(ClientId, Arrival)>,
}

impl Places {
    pub fn get(&self, id: Arrival) -> Option<&Place> {
        self.by_arrival.get(&id)
    }

    /// The owner's place at this key, whether it is queued or only kept.
    pub fn of_owner(&self, key: KeyId, owner: &[u8]) -> Option<Arrival> {
        let is_owners = |id| *self.by_arrival[&id].owner == *owner;
        (self.by_key.get(&key)?).find(self.hasher.hash_one(owner), is_owners)
    }

    pub fn any_at(&self, key: KeyId) -> bool {
        self.by_key.contains_key(&key)
    }

    /// Head first.
    pub fn queue(&self, key: KeyId) -> impl Iterator<Item = (Arrival, &Owner)> {
        let queue = self.by_key.get(&key).into_iter().flat_map(Line::queue);
        queue.map(|id| (*id, &self.by_arrival[id].owner))
    }

    /// The queue, without its reserved places.
    pub fn waiting(&self, key: KeyId) -> impl Iterator<Item = (Arrival, &Owner)> {
        self.queue(key)
            .filter(|(id, _)| self.by_arrival[id].has_wait())
    }

    pub fn head(&self, key: KeyId) -> Option<Arrival> {
        self.by_key.get(&key)?.queue().front().copied()
    }

    pub fn queue_len(&self, key: KeyId) -> usize {
        self.by_key.get(&key).map_or(0, |it| it.queue().len())
    }

    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        self.by_key.keys().copied()
    }

    pub(super) fn clients(&self) -> impl Iterator<Item = (Arrival, ClientId)> {
        let places = self.by_arrival.iter();
        places.flat_map(|(&id, place)| place.clients().map(move |client| (id, client)))
    }

    pub(super) fn set_blocker(&mut self, id: Arrival, blocker: usize) {
        if let Some(place) = self.by_arrival.get_mut(&id) {
            place.blocker = blocker;
        }
    }

    /// Makes a place, which a wait must then join.
    pub(super) fn add(
        &mut self,
        id: Arrival,
        owner: Owner,
        share: Share,
        keys: Arc<[KeyId]>,
        since: Monotonic,
    ) {
        let owner_hash = self.hasher.hash_one(&*owner);
        for &key in keys.iter() {
            self.by_key.entry(key).or_default().add(id, owner_hash);
        }
        let place = Place {
            owner,
            share,
            keys,
            since,
            blocker: 0,
            owner_hash,
            first_wait: None,
            later_waits: BTreeMap::new(),
            reserver: None,
        };
        self.by_arrival.insert(id, place);
    }

    pub(super) fn join(&mut self, id: Arrival, arrival: Arrival, client: ClientId) {
        self.forget_reservation(id);
        let place = self.by_arrival.get_mut(&id).expect("the place exists");
        if place.has_wait() {
            place.later_waits.insert(arrival, client);
            return;
        }
        place.first_wait = Some((arrival, client));
        for key in place.keys.iter() {
            self.by_key.get_mut(key).expect("it is listed").enqueue(id);
        }
    }

    /// Takes a wait out of its place, unless the place has ended.
    pub(super) fn leave(
        &mut self,
        id: Arrival,
        arrival: Arrival,
        keeping: Option<Keeping>,
    ) -> Option<Departure> {
        let place = self.by_arrival.get_mut(&id)?;
        place.remove_wait(arrival);
        if place.has_wait() {
            return None;
        }
        match keeping {
            Some(keeping) => self.kept_until.set(id, keeping.until),
            None if self.kept_until.contains(id) => {}
            None => return self.remove(id).map(|(_, departure)| departure),
        }
        let Some((client, until)) = keeping.and_then(|it| it.reservation) else {
            return Some(self.dequeue(id));
        };
        place.reserver = Some(client);
        self.by_reserver.insert((client, id));
        self.reserved_until.set(id, until);
        None
    }

    fn dequeue(&mut self, id: Arrival) -> Departure {
        let keys = self.by_arrival[&id].keys.clone();
        for key in keys.iter() {
            self.by_key.get_mut(key).expect("it is listed").dequeue(id);
        }
        Departure { place: id, keys }
    }

    fn forget_reservation(&mut self, id: Arrival) {
        let place = self.by_arrival.get_mut(&id);
        if let Some(client) = place.and_then(|place| place.reserver.take()) {
            self.by_reserver.remove(&(client, id));
            self.reserved_until.cancel(id);
        }
    }

    /// Makes them due, since ending them all could be too much for one turn.
    pub(super) fn cut_reservations_of(&mut self, client: ClientId) {
        let all = (client, Arrival(0))..=(client, Arrival(u64::MAX));
        for &(_, id) in self.by_reserver.range(all) {
            self.reserved_until.set(id, Monotonic::AT_ONCE);
        }
    }

    /// The place is still kept.
    pub(super) fn end_overdue_reservation(&mut self, now: Monotonic) -> Option<Departure> {
        let id = self.reserved_until.take_due(now)?;
        self.forget_reservation(id);
        Some(self.dequeue(id))
    }

    pub(super) fn remove(&mut self, id: Arrival) -> Option<(Place, Departure)> {
        self.forget_reservation(id);
        let place = self.by_arrival.remove(&id)?;
        self.kept_until.cancel(id);
        for key in place.keys.iter() {
            let line = self.by_key.get_mut(key).expect("it is listed");
            line.remove(id, place.owner_hash);
            if line.len() == 0 {
                self.by_key.remove(key);
            }
        }
        let keys = place.keys.clone();
        Some((place, Departure { place: id, keys }))
    }

    pub(super) fn next_due(&self) -> Option<Monotonic> {
        let all = [self.kept_until.next_due(), self.reserved_until.next_due()];
        all.into_iter().flatten().min()
    }

    /// Removes a place that has been kept for long enough.
    pub(super) fn remove_overdue(&mut self, now: Monotonic) -> Option<Departure> {
        loop {
            let id = self.kept_until.take_due(now)?;
            if !self.by_arrival[&id].has_wait() {
                return self.remove(id).map(|(_, departure)| departure);
            }
        }
    }

    pub(super) fn discard(self, garbage: &mut Garbage) {
        garbage.add(self.by_arrival.into_values());
        garbage.add(self.by_key);
        garbage.add(self.by_reserver);
        self.kept_until.discard(garbage);
        self.reserved_until.discard(garbage);
    }

    pub(super) fn check_invariants(&self) {
        self.kept_until.check_invariants();
        assert!(self.kept_until.items().all(|id| self.get(id).is_some()));
        self.reserved_until.check_invariants();
        assert_eq!(self.reserved_until.items().count(), self.by_reserver.len());
        for &(client, id) in &self.by_reserver {
            let place = &self.by_arrival[&id];
            assert!(place.reserver == Some(client) && !place.has_wait());
        }
        let (mut listed, mut queued) = (0, 0);
        for (&id, place) in self.by_arrival.iter() {
            assert!(place.has_wait() || self.kept_until.contains(id));
            assert_eq!(place.reserver.is_some(), self.reserved_until.contains(id));
            for &key in place.keys.iter() {
                assert_eq!(self.of_owner(key, &place.owner), Some(id));
                let position = self.by_key[&key].queue().binary_search(&id);
                assert_eq!(position.is_ok(), place.queued_by().is_some());
                listed += 1;
                queued += usize::from(place.queued_by().is_some());
            }
        }
        let at_keys = || self.by_key.values();
        assert!(at_keys().all(|it| it.len() > 0 && it.queue().iter().is_sorted()));
        assert_eq!(at_keys().map(Line::len).sum::<usize>(), listed);
        assert_eq!(at_keys().map(|it| it.queue().len()).sum::<usize>(), queued);
    }
}
