//! Taking waits out of the queues, and ending them without a grant.

use super::context::{ENTRIES_PER_UNIT, Turn};
use crate::error::{Busy, Error};
use crate::host::Host;
use crate::state::{Arrival, Departure, Keeping, KeyId, Wait, WaitState};
use crate::units::{ClientId, Millis};

const KEEP_PLACE: Millis = Millis(2_000);

impl<H: Host> Turn<'_, H> {
    /// Every wait ends by passing through here, so none ends twice. It is not answered yet.
    pub(super) fn take_wait(&mut self, client: ClientId, keeping: Option<Keeping>) -> Option<Wait> {
        let (wait, departure) = self.engine.queues.remove(client, keeping)?;
        for held in &wait.held {
            self.engine.untrack_if_unused(held.grant.key);
        }
        self.spend(1 + wait.held.len() / ENTRIES_PER_UNIT);
        if let Some(departure) = departure {
            self.note_departure(departure);
        }
        Some(wait)
    }

    /// Sees to it that whoever stood behind a place is served.
    pub(super) fn note_departure(&mut self, Departure { place, keys }: Departure) {
        for &key in keys.iter() {
            let head = self.engine.queues.places().head(key);
            if head.is_none() {
                self.engine.untrack_if_unused(key);
            } else if head > Some(place) && self.serving != Some(key) {
                self.visit_soon(key);
            }
        }
        self.spend(keys.len() / ENTRIES_PER_UNIT);
    }

    /// Takes out a wait that the client may well resend: it timed out, or its connection closed.
    pub(super) fn suspend_wait(&mut self, client: ClientId, reserve_for: Millis) -> Option<Wait> {
        let keeping = Keeping {
            until: self.monotonic + KEEP_PLACE,
            reservation: (reserve_for > Millis(0)).then(|| (client, self.monotonic + reserve_for)),
        };
        self.take_wait(client, Some(keeping))
    }

    pub(super) fn time_out(&mut self, client: ClientId) {
        let wait = self.engine.queues.waits().get(client);
        let keep = wait.map_or(Millis(0), |wait| wait.terms.keep);
        if let Some(wait) = self.suspend_wait(client, keep) {
            self.engine.stats.timeouts += 1;
            if let Err(shut) = self.gate() {
                return self.refuse(client, shut.into());
            }
            let busy = self
                .grace_left()
                .map_or(Busy::TimedOut(wait.terms.wait), Busy::Grace);
            self.host.wake(client, Err(Error::Busy(busy)));
        }
    }

    pub(super) fn refuse(&mut self, client: ClientId, error: Error) {
        self.engine.stats.count(&error);
        self.host.wake(client, Err(error));
    }

    /// Answers as many as a batch allows, and leaves the rest to the next ticks.
    pub(super) fn fail_waits(&mut self, clients: Vec<ClientId>, error: &Error) {
        for &client in &clients {
            self.engine.queues.fail(client, error.clone());
        }
        let mut clients = clients.into_iter();
        self.batch(|turn| {
            let Some(client) = clients.next() else {
                return false;
            };
            if turn.take_wait(client, None).is_some() {
                turn.refuse(client, error.clone());
            }
            true
        });
    }

    /// Ends a place, even a kept one, and returns the clients whose waits are now in `state`.
    pub(super) fn end_place(&mut self, place: Arrival, state: &WaitState) -> Vec<ClientId> {
        let Some((clients, departure)) = self.engine.queues.end_place(place, state) else {
            return Vec::new();
        };
        self.note_departure(departure);
        clients
    }

    pub(super) fn fail_place(&mut self, place: Arrival, error: &Error) {
        let clients = self.end_place(place, &WaitState::Failed(error.clone()));
        self.fail_waits(clients, error);
    }

    /// Returns whether the owner had a place at this key.
    pub(super) fn cancel_place(&mut self, key: KeyId, owner: &[u8]) -> bool {
        let now = self.monotonic;
        let places = self.engine.queues.places();
        let Some(id) = places.of_owner(key, owner) else {
            return false;
        };
        let waited = now.since(places.get(id).expect("it is listed").since);
        self.fail_place(id, &Error::Busy(Busy::Cancelled(waited)));
        true
    }
}
