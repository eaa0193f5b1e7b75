//! Joining and leaving queues.
//!
//! A *place* is an owner's position in the queues of the keys that it lacks. A *wait* is one blocked
//! request in a place. A place with no wait is out of the queues, and is kept for a while so that a
//! resent request gets its position back.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::alarms::Alarm;
use super::commit::OpenKey;
use super::{Engine, GrantId, Owner, Turn};
use crate::syntax::{Acquire, Terms};
use crate::{Busy, ClientId, Error, Host, KeyName, KeyRef, Limit, Millis, Monotonic};

const KEEP_PLACE: Millis = Millis(2_000);

/// A position in the one order that all queues share, which is why MACQUIREs cannot block each
/// other in a ring. A place is named by its arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival(u64);

pub(super) struct Place {
    pub owner: Owner,
    pub limit: Limit,
    pub keys: Rc<[KeyName]>,
    pub since: Monotonic,
    pub waits: BTreeMap<Arrival, ClientId>,
    /// Which of `keys` last stood in the way. It probably still does, so it is looked at first.
    pub blocker: usize,
    kept_until: Option<Monotonic>,
}

pub(super) struct Wait {
    pub place: Arrival,
    arrival: Arrival,
    pub owner: Owner,
    /// Every key of the request, in the order of its reply.
    pub keys: Vec<KeyName>,
    /// The grants that the owner already had among them, in the same order.
    pub held: Vec<GrantId>,
    pub terms: Terms,
    pub since: Monotonic,
}

impl<H: Host> Turn<'_, H> {
    /// The owner's place that this request matches, if any. A kept place that does not match ends.
    #[inline(always)]
    pub(super) fn resumable_place(
        &mut self,
        keys: &[OpenKey<H::Key>],
        owner: &[u8],
        limit: Limit,
    ) -> Result<Option<Arrival>, Error> {
        if keys
            .iter()
            .any(|key| self.engine.watches.place_of(key.name, owner).is_some())
        {
            let lacking = keys.iter().filter(|key| key.grant_of(owner).is_none());
            self.engine
                .match_place(lacking.map(|key| key.name).collect(), owner, limit)
        } else {
            Ok(None)
        }
    }

    #[inline(never)]
    pub(super) fn park(
        &mut self,
        keys: &[OpenKey<H::Key>],
        request: &Acquire<'_>,
        place: Option<Arrival>,
        client: ClientId,
    ) {
        let Acquire { owner, terms, .. } = *request;
        let (owner, since) = (Owner::from(owner), self.moment());
        self.engine.last_arrival.0 += 1;
        let arrival = self.engine.last_arrival;
        let place = place.unwrap_or(arrival);

        let (mut names, mut held, mut lacking) = (Vec::new(), Vec::new(), Vec::new());
        for key in keys {
            let watch = self.engine.watches.get_or_add(key.name);
            names.push(watch.name.clone());
            if let Some(grant) = key.grant_of(&owner) {
                watch.dependents.insert((grant.token, client));
                held.push((watch.name.clone(), grant.token));
            } else {
                watch.places.insert(owner.clone(), place);
                watch.queue.insert(place);
                lacking.push(watch.name.clone());
            }
            self.schedule(key.name, key.lock());
        }

        let new_place = || Place {
            owner: owner.clone(),
            limit: terms.limit,
            keys: lacking.into(),
            since,
            waits: BTreeMap::new(),
            blocker: 0,
            kept_until: None,
        };
        self.engine
            .places
            .entry(place)
            .or_insert_with(new_place)
            .waits
            .insert(arrival, client);
        self.engine.waits.insert(
            client,
            Wait {
                place,
                arrival,
                owner,
                keys: names,
                held,
                terms,
                since,
            },
        );
        self.engine
            .alarms
            .set(since + terms.wait, Alarm::Timeout(client));
        if terms.detect {
            self.engine
                .alarms
                .set(since, Alarm::Detect(arrival, client));
        }
    }

    /// Removes a wait without answering it. The last one to go takes its place out of the queues.
    pub(super) fn take_wait(&mut self, client: ClientId) -> Option<Wait> {
        let engine = &mut *self.engine;
        let wait = engine.waits.remove(&client)?;
        engine
            .alarms
            .clear(wait.since + wait.terms.wait, Alarm::Timeout(client));
        if wait.terms.detect {
            engine
                .alarms
                .clear(wait.since, Alarm::Detect(wait.arrival, client));
            engine.detecting.remove(&(wait.owner.clone(), client));
        }
        for (name, token) in &wait.held {
            if let Some(watch) = engine.watches.get_mut(name.as_ref()) {
                watch.dependents.remove(&(*token, client));
            }
            engine.unwatch_if_unneeded(name.as_ref());
        }

        let place = engine
            .places
            .get_mut(&wait.place)
            .expect("a wait has a place");
        place.waits.remove(&wait.arrival);
        if place.waits.is_empty() {
            for name in place.keys.clone().iter() {
                let watch = self
                    .engine
                    .watches
                    .get_mut(name.as_ref())
                    .expect("a place's keys are watched");
                let was_head = watch.queue.first() == Some(&wait.place);
                watch.queue.remove(&wait.place);
                if was_head && !watch.queue.is_empty() && self.serving.as_ref() != Some(name) {
                    self.settle_soon(name.as_ref());
                }
            }
        }
        Some(wait)
    }

    /// Ends a wait that the client may well resend: it timed out, or its connection closed.
    pub(super) fn suspend_wait(&mut self, client: ClientId) -> Option<Wait> {
        let wait = self.take_wait(client)?;
        let until = self.moment() + KEEP_PLACE;
        if let Some(place) = self
            .engine
            .places
            .get_mut(&wait.place)
            .filter(|place| place.waits.is_empty())
        {
            if let Some(earlier) = place.kept_until.replace(until) {
                self.engine.alarms.clear(earlier, Alarm::Forget(wait.place));
            }
            self.engine.alarms.set(until, Alarm::Forget(wait.place));
        }
        Some(wait)
    }

    pub(super) fn time_out(&mut self, client: ClientId) {
        if let Some(wait) = self.suspend_wait(client) {
            let busy = self
                .grace_left()
                .map_or(Busy::TimedOut(wait.terms.wait), Busy::Grace);
            self.spend(wait.keys.len());
            self.engine.stats.timeouts += 1;
            self.host.wake(client, Err(Error::Busy(busy)));
        }
    }

    /// A failed wait leaves its place as it found it: kept if it was kept, and otherwise gone.
    pub(super) fn fail_wait(&mut self, client: ClientId, error: Error) {
        if let Some(wait) = self.take_wait(client) {
            self.engine.remove_place_if_unused(wait.place);
            self.spend(wait.keys.len());
            self.engine.stats.count(&error);
            self.host.wake(client, Err(error));
        }
    }

    pub(super) fn fail_place(&mut self, place: Arrival, error: &Error) {
        for client in self.engine.clients_in(place) {
            self.fail_wait(client, error.clone());
        }
        self.engine.remove_place(place);
    }

    /// Returns whether the owner had a place at this key.
    #[inline(never)]
    pub(super) fn cancel_place(&mut self, name: KeyRef<'_>, owner: &[u8]) -> bool {
        let Some(place) = self.engine.watches.place_of(name, owner) else {
            return false;
        };
        let waited = self.moment().since(self.engine.places[&place].since);
        self.fail_place(place, &Error::Busy(Busy::Cancelled(waited)));
        true
    }
}

impl Engine {
    #[inline(never)]
    fn match_place(
        &mut self,
        lacking: Vec<KeyRef<'_>>,
        owner: &[u8],
        limit: Limit,
    ) -> Result<Option<Arrival>, Error> {
        let found: Vec<_> = lacking
            .iter()
            .filter_map(|&name| self.watches.place_of(name, owner))
            .collect();
        let Some(&first) = found.first() else {
            return Ok(None);
        };
        let place = &self.places[&first];
        let covers_all = found.len() == lacking.len() && found.iter().all(|&other| other == first);
        if covers_all && place.keys.len() == lacking.len() && place.limit == limit {
            return Ok(Some(first));
        }
        if found
            .iter()
            .any(|other| !self.places[other].waits.is_empty())
        {
            return Err(Error::WaitsDifferently);
        }
        found.into_iter().for_each(|kept| self.remove_place(kept));
        Ok(None)
    }

    /// In order of arrival.
    pub(super) fn clients_in(&self, place: Arrival) -> Vec<ClientId> {
        self.places
            .get(&place)
            .map(|place| place.waits.values().copied().collect())
            .unwrap_or_default()
    }

    pub(super) fn stop_keeping(&mut self, id: Arrival) {
        if let Some(place) = self.places.get_mut(&id) {
            place.kept_until = None;
        }
        self.remove_place_if_unused(id);
    }

    pub(super) fn remove_place_if_unused(&mut self, id: Arrival) {
        if self
            .places
            .get(&id)
            .is_some_and(|place| place.waits.is_empty() && place.kept_until.is_none())
        {
            self.remove_place(id);
        }
    }

    /// The place must have no waits left.
    #[inline(never)]
    pub(super) fn remove_place(&mut self, id: Arrival) {
        let Some(place) = self.places.remove(&id) else {
            return;
        };
        debug_assert!(place.waits.is_empty());
        if let Some(until) = place.kept_until {
            self.alarms.clear(until, Alarm::Forget(id));
        }
        for name in place.keys.iter() {
            if let Some(watch) = self.watches.get_mut(name.as_ref()) {
                watch.places.remove(&place.owner);
            }
            self.unwatch_if_unneeded(name.as_ref());
        }
    }
}
