//! New grants whose reply has not gone out. No client knows of them, so they can still be undone.

use super::by_client::GrantsByClient;
use super::garbage::Garbage;
use super::tracked::{GrantId, KeyId};
use crate::units::ClientId;

/// Invariant: no request has touched one of these grants since it was made.
#[derive(Default)]
pub(crate) struct Undelivered(GrantsByClient<()>);

impl Undelivered {
    pub fn add(&mut self, grant: GrantId, client: ClientId) {
        self.0.insert(grant, client, ());
    }

    pub fn remove(&mut self, grant: GrantId) {
        self.0.remove(grant);
    }

    /// Takes out one of the grants that were made for this client.
    pub fn take_next(&mut self, client: ClientId) -> Option<GrantId> {
        let grant = self.0.first_of(client)?;
        self.remove(grant);
        Some(grant)
    }

    pub fn of_key(&self, key: KeyId) -> impl Iterator<Item = GrantId> {
        self.0.of_key(key)
    }

    pub fn grants(&self) -> impl Iterator<Item = GrantId> {
        self.0.grants()
    }

    pub fn discard(self, garbage: &mut Garbage) {
        self.0.discard(garbage);
    }

    pub fn check_invariants(&self) {
        self.0.check_invariants();
    }
}
