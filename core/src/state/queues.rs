//! Who waits for what: the places and the waits, changed only together.

use std::collections::BTreeSet;
use std::mem;

use smallvec::SmallVec;

use super::garbage::Garbage;
use super::line::Arrival;
use super::places::{Departure, Keeping, Owner, Places};
use super::tracked::KeyId;
use super::waits::{HeldGrant, Wait, WaitState, Waits};
use crate::error::Error;
use crate::name::KeyName;
use crate::syntax::Terms;
use crate::units::{ClientId, Monotonic};

pub(crate) struct NewWait {
    pub client: ClientId,
    pub owner: Owner,
    pub terms: Terms,
    pub keys: SmallVec<[KeyName; 1]>,
    pub held: Vec<HeldGrant>,
    /// The keys that are not in `held`.
    pub lacking: SmallVec<[KeyId; 1]>,
    /// The place to join or resume, if the owner has one.
    pub place: Option<Arrival>,
}

/// Invariants: each client in a place has a wait that names the place. Each undecided wait is in its
/// place. A decided wait may outlast its place.
#[derive(Default)]
pub(crate) struct Queues {
    places: Places,
    waits: Waits,
    last_arrival: Arrival,
}

impl Queues {
    #[inline]
    pub fn places(&self) -> &Places {
        &self.places
    }

    #[inline]
    pub fn waits(&self) -> &Waits {
        &self.waits
    }

    /// Whether a wait would end if the key were freed, or one of its grants lost.
    pub fn is_awaited(&self, key: KeyId) -> bool {
        self.places.head(key).is_some() || self.waits.dependents_at(key).next().is_some()
    }

    pub fn add(&mut self, new: NewWait, now: Monotonic) {
        self.last_arrival.0 += 1;
        let arrival = self.last_arrival;
        let place = new.place.unwrap_or_else(|| {
            let (owner, keys) = (new.owner.clone(), new.lacking.as_slice().into());
            self.places.add(arrival, owner, new.terms.share, keys, now);
            arrival
        });
        self.places.join(place, arrival, new.client);
        let wait = Wait {
            place,
            arrival,
            owner: new.owner,
            keys: new.keys,
            held: new.held,
            terms: new.terms,
            since: now,
            state: WaitState::Undecided,
        };
        self.waits.insert(new.client, wait);
    }

    /// A place that loses its last wait is kept as `keeping` says. Without that, it stays kept if it
    /// was kept, and otherwise ends.
    pub fn remove(
        &mut self,
        client: ClientId,
        keeping: Option<Keeping>,
    ) -> Option<(Wait, Option<Departure>)> {
        let wait = self.waits.remove(client)?;
        let departure = self.places.leave(wait.place, wait.arrival, keeping);
        Some((wait, departure))
    }

    /// Ends a place, and decides its waits. Returns their clients, in order of arrival.
    pub fn end_place(
        &mut self,
        id: Arrival,
        state: &WaitState,
    ) -> Option<(Vec<ClientId>, Departure)> {
        let (place, departure) = self.places.remove(id)?;
        for client in place.clients() {
            self.waits.decide(client, state.clone());
        }
        Some((place.clients().collect(), departure))
    }

    /// The wait stays in its place until it is removed.
    pub fn fail(&mut self, client: ClientId, error: Error) {
        self.waits.decide(client, WaitState::Failed(error));
    }

    /// Ends every place, and fails every wait.
    pub fn fail_all(&mut self, error: &Error, garbage: &mut Garbage) {
        mem::take(&mut self.places).discard(garbage);
        self.waits.fail_all(error, garbage);
    }

    pub fn mark_searched(&mut self, client: ClientId) {
        self.waits.mark_searched(client);
    }

    pub fn set_blocker(&mut self, place: Arrival, blocker: usize) {
        self.places.set_blocker(place, blocker);
    }

    /// A wait whose time is up. The caller must then remove it.
    pub fn take_overdue_wait(&mut self, now: Monotonic) -> Option<ClientId> {
        self.waits.take_overdue(now)
    }

    pub fn remove_overdue_place(&mut self, now: Monotonic) -> Option<Departure> {
        self.places.remove_overdue(now)
    }

    pub fn cut_reservations_of(&mut self, client: ClientId) {
        self.places.cut_reservations_of(client);
    }

    pub fn end_overdue_reservation(&mut self, now: Monotonic) -> Option<Departure> {
        self.places.end_overdue_reservation(now)
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        let all = [self.waits.next_due(), self.places.next_due()];
        all.into_iter().flatten().min()
    }

    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        let held = self.waits.iter().flat_map(|(_, wait)| &wait.held);
        self.places.keys().chain(held.map(|held| held.grant.key))
    }

    pub fn check_invariants(&self) {
        self.places.check_invariants();
        self.waits.check_invariants();
        let in_places = BTreeSet::from_iter(self.places.clients());
        for &(place, client) in &in_places {
            assert_eq!(self.waits.get(client).map(|wait| wait.place), Some(place));
        }
        for (client, wait) in self.waits.iter() {
            let is_in_place = in_places.contains(&(wait.place, client));
            assert!(is_in_place || wait.state != WaitState::Undecided);
        }
    }
}
