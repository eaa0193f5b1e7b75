//! The ephemeral grants, and the connections that they are bound to.
//!
//! A connection can have any number of them, so its close is only noted here. Later turns take its
//! grants out, a few at a time.

use std::collections::BTreeMap;

use super::by_client::GrantsByClient;
use super::garbage::Garbage;
use super::tracked::{GrantId, KeyId};
use crate::units::{ClientId, Millis, UnixMs};

#[derive(Default)]
pub(crate) struct Bindings {
    lingers: GrantsByClient<Millis>,
    /// When each closed connection closed. Invariant: it still has a grant in `lingers`.
    closed: BTreeMap<ClientId, UnixMs>,
}

impl Bindings {
    /// Replaces any earlier binding of the grant.
    pub fn bind(&mut self, grant: GrantId, client: ClientId, linger: Millis) {
        self.unbind(grant);
        self.lingers.insert(grant, client, linger);
    }

    pub fn unbind(&mut self, grant: GrantId) {
        if let Some((client, _)) = self.lingers.remove(grant)
            && self.closed.contains_key(&client)
            && self.lingers.first_of(client).is_none()
        {
            self.closed.remove(&client);
        }
    }

    pub fn is_bound(&self, grant: GrantId) -> bool {
        let binding = self.lingers.get(grant);
        binding.is_some_and(|(client, _)| !self.closed.contains_key(&client))
    }

    pub fn note_closed(&mut self, client: ClientId, now: UnixMs) {
        if self.lingers.first_of(client).is_some() {
            self.closed.entry(client).or_insert(now);
        }
    }

    /// A closed connection that still has grants here.
    pub fn first_closed(&self) -> Option<ClientId> {
        self.closed.keys().next().copied()
    }

    /// If the grant's connection has closed, unbinds the grant and returns when its linger ends.
    pub fn take_if_closed(&mut self, grant: GrantId) -> Option<UnixMs> {
        let (client, linger) = self.lingers.get(grant)?;
        let closed_at = *self.closed.get(&client)?;
        self.unbind(grant);
        Some(closed_at + linger)
    }

    /// The same, for any one of this connection's grants.
    pub fn take_next_of(&mut self, client: ClientId) -> Option<(GrantId, UnixMs)> {
        let grant = self.lingers.first_of(client)?;
        Some((grant, self.take_if_closed(grant)?))
    }

    /// The same, for a grant at this key. It looks at only `most` of the closed connections.
    pub fn take_closed_at(&mut self, key: KeyId, most: usize) -> Option<(GrantId, UnixMs)> {
        let mut closed = self.closed.keys().take(most);
        let grant = closed.find_map(|&client| self.lingers.first_at(client, key))?;
        Some((grant, self.take_if_closed(grant)?))
    }

    pub fn of_key(&self, key: KeyId) -> impl Iterator<Item = GrantId> {
        self.lingers.of_key(key)
    }

    pub fn grants(&self) -> impl Iterator<Item = GrantId> {
        self.lingers.grants()
    }

    pub fn discard(self, garbage: &mut Garbage) {
        self.lingers.discard(garbage);
    }

    pub fn check_invariants(&self) {
        self.lingers.check_invariants();
        for &client in self.closed.keys() {
            assert!(self.lingers.first_of(client).is_some());
        }
    }
}
