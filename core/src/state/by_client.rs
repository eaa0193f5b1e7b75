//! Grants that each belong to one connection, found from either side.

use std::collections::{BTreeMap, BTreeSet};

use super::garbage::Garbage;
use super::tracked::{GrantId, KeyId};
use crate::units::ClientId;

/// Invariant: the two collections hold the same pairs of grant and client.
#[derive(Default)]
pub(super) struct GrantsByClient<V> {
    by_grant: BTreeMap<GrantId, (ClientId, V)>,
    by_client: BTreeSet<(ClientId, GrantId)>,
}

impl<V: Copy + Send + 'static> GrantsByClient<V> {
    /// The grant must not be here already.
    pub fn insert(&mut self, grant: GrantId, client: ClientId, value: V) {
        self.by_grant.insert(grant, (client, value));
        self.by_client.insert((client, grant));
    }

    pub fn get(&self, grant: GrantId) -> Option<(ClientId, V)> {
        self.by_grant.get(&grant).copied()
    }

    pub fn remove(&mut self, grant: GrantId) -> Option<(ClientId, V)> {
        let (client, value) = self.by_grant.remove(&grant)?;
        self.by_client.remove(&(client, grant));
        Some((client, value))
    }

    pub fn first_of(&self, client: ClientId) -> Option<GrantId> {
        let all = (client, GrantId::default())..=(client, GrantId::MAX);
        self.by_client.range(all).next().map(|&(_, grant)| grant)
    }

    pub fn first_at(&self, client: ClientId, key: KeyId) -> Option<GrantId> {
        let (first, last) = GrantId::all_of(key).into_inner();
        let mut entries = self.by_client.range((client, first)..=(client, last));
        entries.next().map(|&(_, grant)| grant)
    }

    pub fn of_key(&self, key: KeyId) -> impl Iterator<Item = GrantId> {
        let entries = self.by_grant.range(GrantId::all_of(key));
        entries.map(|(&grant, _)| grant)
    }

    pub fn grants(&self) -> impl Iterator<Item = GrantId> {
        self.by_grant.keys().copied()
    }

    pub fn discard(self, garbage: &mut Garbage) {
        garbage.add(self.by_grant);
        garbage.add(self.by_client);
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.by_grant.len(), self.by_client.len());
        for &(client, grant) in &self.by_client {
            assert_eq!(self.by_grant[&grant].0, client);
        }
    }
}
