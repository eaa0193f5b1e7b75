//! Serving a queue. Whoever makes room grants to the head, so a waiter never asks twice and a
//! newcomer never slips in between.

use super::queue::Wait;
use super::{Arrival, Outcome, Turn};
use crate::{Access, ClientId, Error, Host, KeyName, KeyRef, Limit, NotHeld};

impl<H: Host> Turn<'_, H> {
    /// The caller vouches that this key may be written, and has no key open.
    #[inline(always)]
    pub(super) fn serve_queue(&mut self, name: KeyRef<'_>) {
        if let Some(watch) = self
            .engine
            .watches
            .get(name)
            .filter(|watch| !watch.queue.is_empty())
        {
            self.serve_heads(watch.name.clone());
        }
    }

    #[inline(never)]
    fn serve_heads(&mut self, name: KeyName) {
        self.serving = Some(name.clone());
        while let Some(head) = self.head_within_budget(name.as_ref()) {
            match self.is_ready(head, &name) {
                Ok(true) => self.hand_over(head),
                Err(error) => self.fail_place(head, &error),
                Ok(false) => break,
            }
        }
        self.serving = None;
    }

    /// When the turn has done its share of work, the next one carries on.
    pub(super) fn head_within_budget(&mut self, name: KeyRef<'_>) -> Option<Arrival> {
        let head = self.engine.watches.head(name)?;
        if self.work_left == 0 {
            self.settle_soon(name);
            return None;
        }
        Some(head)
    }

    /// Whether the place is at the head of all its queues, and all their locks admit it.
    fn is_ready(&mut self, id: Arrival, served: &KeyName) -> Result<bool, Error> {
        let place = &self.engine.places[&id];
        let (owner, limit, keys, blocker) = (
            place.owner.clone(),
            place.limit,
            place.keys.clone(),
            place.blocker,
        );
        if !self.admits(served.as_ref(), &owner, limit)? || self.grace_left().is_some() {
            return Ok(false);
        }
        for index in (blocker..keys.len())
            .chain(0..blocker)
            .filter(|&index| keys[index] != *served)
        {
            let name = keys[index].as_ref();
            let is_head = self.engine.watches.head(name) == Some(id);
            if !(is_head && self.may_write(name)? && self.admits(name, &owner, limit)?) {
                self.engine
                    .places
                    .entry(id)
                    .and_modify(|place| place.blocker = index);
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn admits(&mut self, name: KeyRef<'_>, owner: &[u8], limit: Limit) -> Result<bool, Error> {
        let key = self.open(name)?;
        match key.grant_of(owner) {
            // Only RENAME and its like can make a waiter a holder.
            Some(_) => Err(Error::Moved),
            None => Ok(key.lock().is_none_or(|lock| lock.admits(limit))),
        }
    }

    fn may_write(&mut self, name: KeyRef<'_>) -> Result<bool, Error> {
        match self.host.access(name) {
            Access::Writable => Ok(true),
            Access::NotNow => Ok(false),
            Access::Moved => Err(Error::Moved),
        }
    }

    /// The first request that is still valid gets the grant, and those that joined it re-enter.
    fn hand_over(&mut self, place: Arrival) {
        let mut granted = false;
        for client in self.engine.clients_in(place) {
            let Some(wait) = self.take_wait(client) else {
                continue;
            };
            let outcome = self
                .fulfil(&wait, client)
                .inspect_err(|error| self.engine.stats.count(error));
            self.spend(wait.keys.len());
            granted |= outcome.is_ok();
            self.host.wake(client, outcome);
        }
        if granted {
            self.engine.remove_place(place);
        } else {
            self.engine.remove_place_if_unused(place);
        }
    }

    fn fulfil(&mut self, wait: &Wait, client: ClientId) -> Outcome {
        let Wait { owner, terms, .. } = wait;
        for (name, _) in &wait.held {
            if !self.may_write(name.as_ref())? {
                return Err(Error::Moved);
            }
        }
        let mut keys = wait
            .keys
            .iter()
            .map(|name| self.open(name.as_ref()))
            .collect::<Result<Vec<_>, _>>()?;
        // Checked on the very handles that are granted: on Redis 7.0 a key can expire between two opens.
        let mut in_order = keys.iter();
        for (name, token) in &wait.held {
            let key = in_order.find(|key| key.name == name.as_ref());
            if key.is_none_or(|key| key.claim(owner, Some(*token)).is_err()) {
                return Err(Error::NotHeld(NotHeld::LostWhileWaiting));
            }
        }
        self.vet(&keys, owner, terms)?;

        let floor_before = self.engine.floor();
        let now = self.moment();
        let grants = self.grant(&mut keys, owner, terms, Some(client), now.since(wait.since));
        self.engine.stats.record_wait(now.micros_since(wait.since));
        for (key, granted) in keys
            .iter()
            .zip(&grants)
            .filter(|(_, granted)| granted.token > floor_before)
        {
            self.engine.await_delivery(key.name, granted.token, client);
        }
        Ok(grants)
    }
}
