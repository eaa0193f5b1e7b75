//! The clients that are blocked in LOCK.OBSERVE.

use std::collections::{BTreeMap, BTreeSet};

use super::schedule::Schedule;
use super::tracked::{GrantId, KeyId};
use crate::units::{ClientId, Monotonic, Token};

/// Invariants: `by_client` and `timeouts` hold the same clients, and `by_seen` those that have a key.
#[derive(Default)]
pub(crate) struct Observers {
    /// Each one's key, and the token that it has seen there. `None` once it has been sent away.
    by_client: BTreeMap<ClientId, Option<GrantId>>,
    by_seen: BTreeSet<(GrantId, ClientId)>,
    timeouts: Schedule<ClientId>,
}

impl Observers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_client.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_client.len()
    }

    pub fn add(&mut self, client: ClientId, key: KeyId, seen: Token, until: Monotonic) {
        let seen = GrantId { key, token: seen };
        self.by_client.insert(client, Some(seen));
        self.by_seen.insert((seen, client));
        self.timeouts.set(client, until);
    }

    /// Returns the client's key, unless it was no observer or had been sent away.
    pub fn remove(&mut self, client: ClientId) -> Option<KeyId> {
        self.timeouts.cancel(client);
        let seen = self.by_client.remove(&client)??;
        self.by_seen.remove(&(seen, client));
        Some(seen.key)
    }

    pub fn first_at(&self, key: KeyId) -> Option<ClientId> {
        self.at(key).next().map(|&(_, client)| client)
    }

    /// An observer of the key that has seen something other than `token`.
    pub fn first_behind(&self, key: KeyId, token: Token) -> Option<ClientId> {
        let mut ends = [self.at(key).next(), self.at(key).next_back()]
            .into_iter()
            .flatten();
        let behind = ends.find(|(seen, _)| seen.token != token);
        behind.map(|&(_, client)| client)
    }

    fn at(&self, key: KeyId) -> impl DoubleEndedIterator<Item = &(GrantId, ClientId)> {
        let (first, last) = GrantId::all_of(key).into_inner();
        self.by_seen
            .range((first, ClientId::MIN)..=(last, ClientId::MAX))
    }

    /// The caller must then remove the observer.
    pub fn take_overdue(&mut self, now: Monotonic) -> Option<ClientId> {
        self.timeouts.take_due(now)
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        self.timeouts.next_due()
    }

    /// Takes every observer's key from it, and makes it overdue.
    pub fn send_all_away(&mut self) {
        self.by_seen.clear();
        for (&client, seen) in &mut self.by_client {
            *seen = None;
            self.timeouts.set(client, Monotonic::AT_ONCE);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        self.by_seen.iter().map(|(seen, _)| seen.key)
    }

    pub fn check_invariants(&self) {
        self.timeouts.check_invariants();
        assert!(self.timeouts.items().eq(self.by_client.keys().copied()));
        assert_eq!(
            self.by_seen.len(),
            self.by_client.values().flatten().count()
        );
        for (seen, client) in &self.by_seen {
            assert_eq!(self.by_client[client], Some(*seen));
        }
    }
}
