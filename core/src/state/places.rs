//! The queue of each key, and the places that stand in them.
//!
//! A place is an owner's position in the queues of the keys that it lacks. It is in those queues
//! while it has a wait. After its last wait has timed out or disconnected, it is kept for a while,
//! outside the queues, so that a resent request gets its position back.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::garbage::Garbage;
use super::schedule::Schedule;
use super::tracked::KeyId;
use crate::units::{ClientId, Monotonic, Share};

pub(crate) type Owner = Rc<[u8]>;

/// A position in the one order that all queues share, which is why MACQUIREs cannot block each
/// other in a ring. A place is named by the arrival of its first wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Arrival(pub(super) u64);

pub(crate) struct Place {
    pub owner: Owner,
    pub share: Share,
    pub keys: Rc<[KeyId]>,
    pub since: Monotonic,
    /// Which of `keys` last stood in the way. It probably still does, so it is looked at first.
    pub blocker: usize,
    waits: BTreeMap<Arrival, ClientId>,
}

impl Place {
    pub(super) fn new(owner: Owner, share: Share, keys: Rc<[KeyId]>, since: Monotonic) -> Self {
        Self {
            owner,
            share,
            keys,
            since,
            blocker: 0,
            waits: BTreeMap::new(),
        }
    }

    /// In order of arrival.
    pub fn clients(&self) -> impl Iterator<Item = ClientId> {
        self.waits.values().copied()
    }

    pub fn is_queued(&self) -> bool {
        !self.waits.is_empty()
    }
}

/// A place has left these keys' queues, or has ended. Each key may have a new head, or nobody left.
#[must_use]
pub(crate) struct Departure {
    pub place: Arrival,
    pub keys: Rc<[KeyId]>,
}

#[derive(Default)]
struct KeyPlaces {
    /// Invariant: exactly those places of `by_owner` that have a wait.
    queue: BTreeMap<Arrival, Owner>,
    /// Invariant: never empty.
    by_owner: BTreeMap<Owner, Arrival>,
}

/// Invariants: a place is listed under each of its keys, and no others. It has a wait or is kept.
#[derive(Default)]
pub(crate) struct Places {
    by_arrival: BTreeMap<Arrival, Place>,
    by_key: BTreeMap<KeyId, KeyPlaces>,
    /// A kept place that is resumed stays here, so that a wait which fails leaves it as it was.
    kept_until: Schedule<Arrival>,
}

impl Places {
    pub fn get(&self, id: Arrival) -> Option<&Place> {
        self.by_arrival.get(&id)
    }

    /// The owner's place at this key, whether it is queued or only kept.
    pub fn of_owner(&self, key: KeyId, owner: &[u8]) -> Option<Arrival> {
        self.by_key.get(&key)?.by_owner.get(owner).copied()
    }

    pub fn any_at(&self, key: KeyId) -> bool {
        self.by_key.contains_key(&key)
    }

    /// Head first.
    pub fn queue(&self, key: KeyId) -> impl Iterator<Item = (Arrival, &Owner)> {
        let queue = self.by_key.get(&key).into_iter().flat_map(|it| &it.queue);
        queue.map(|(&id, owner)| (id, owner))
    }

    pub fn head(&self, key: KeyId) -> Option<Arrival> {
        self.by_key.get(&key)?.queue.keys().next().copied()
    }

    pub fn queue_len(&self, key: KeyId) -> usize {
        self.by_key.get(&key).map_or(0, |it| it.queue.len())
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

    /// Adds a wait to the place `id`, which `new_place` makes if it does not exist.
    pub(super) fn join(
        &mut self,
        id: Arrival,
        (arrival, client): (Arrival, ClientId),
        new_place: impl FnOnce() -> Place,
    ) {
        let place = self.by_arrival.entry(id).or_insert_with(new_place);
        if !place.is_queued() {
            for &key in place.keys.iter() {
                let at_key = self.by_key.entry(key).or_default();
                at_key.by_owner.insert(place.owner.clone(), id);
                at_key.queue.insert(id, place.owner.clone());
            }
        }
        place.waits.insert(arrival, client);
    }

    /// Takes a wait out of its place, unless the place has ended.
    pub(super) fn leave(
        &mut self,
        id: Arrival,
        arrival: Arrival,
        keep_until: Option<Monotonic>,
    ) -> Option<Departure> {
        let place = self.by_arrival.get_mut(&id)?;
        place.waits.remove(&arrival);
        if place.is_queued() {
            return None;
        }
        match keep_until {
            Some(until) => self.kept_until.set(id, until),
            None if self.kept_until.contains(id) => {}
            None => return self.remove(id).map(|(_, departure)| departure),
        }
        for key in place.keys.iter() {
            let at_key = self.by_key.get_mut(key).expect("the place is listed");
            at_key.queue.remove(&id);
        }
        let keys = place.keys.clone();
        Some(Departure { place: id, keys })
    }

    pub(super) fn remove(&mut self, id: Arrival) -> Option<(Place, Departure)> {
        let place = self.by_arrival.remove(&id)?;
        self.kept_until.cancel(id);
        for key in place.keys.iter() {
            let at_key = self.by_key.get_mut(key).expect("the place is listed");
            at_key.queue.remove(&id);
            at_key.by_owner.remove(&place.owner);
            if at_key.by_owner.is_empty() {
                self.by_key.remove(key);
            }
        }
        let keys = place.keys.clone();
        Some((place, Departure { place: id, keys }))
    }

    pub(super) fn next_due(&self) -> Option<Monotonic> {
        self.kept_until.next_due()
    }

    /// Removes a place that has been kept for long enough.
    pub(super) fn remove_overdue(&mut self, now: Monotonic) -> Option<Departure> {
        loop {
            let id = self.kept_until.take_due(now)?;
            if !self.by_arrival[&id].is_queued() {
                return self.remove(id).map(|(_, departure)| departure);
            }
        }
    }

    pub(super) fn discard(self, garbage: &mut Garbage) {
        garbage.add(self.by_arrival);
        garbage.add(self.by_key);
        self.kept_until.discard(garbage);
    }

    pub(super) fn check_invariants(&self) {
        self.kept_until.check_invariants();
        assert!(self.kept_until.items().all(|id| self.get(id).is_some()));
        let (mut listed, mut queued) = (0, 0);
        for (&id, place) in &self.by_arrival {
            assert!(place.is_queued() || self.kept_until.contains(id));
            for &key in place.keys.iter() {
                assert_eq!(self.of_owner(key, &place.owner), Some(id));
                assert_eq!(self.by_key[&key].queue.contains_key(&id), place.is_queued());
                listed += 1;
                queued += usize::from(place.is_queued());
            }
        }
        let at_keys = || self.by_key.values();
        assert!(at_keys().all(|it| !it.by_owner.is_empty()));
        assert_eq!(at_keys().map(|it| it.by_owner.len()).sum::<usize>(), listed);
        assert_eq!(at_keys().map(|it| it.queue.len()).sum::<usize>(), queued);
    }
}
