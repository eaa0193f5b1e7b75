//! The clients whose replies wait for a majority, by the write that each reports.

use std::collections::BTreeMap;

use crate::quorum::WriteId;
use crate::units::ClientId;

/// Invariant: the two maps hold the same pairs.
#[derive(Default)]
pub(crate) struct HeldReplies {
    by_write: BTreeMap<WriteId, ClientId>,
    by_client: BTreeMap<ClientId, WriteId>,
}

impl HeldReplies {
    pub fn add(&mut self, write: WriteId, client: ClientId) {
        self.by_write.insert(write, client);
        self.by_client.insert(client, write);
    }

    /// `None` if the write's client has gone.
    pub fn take(&mut self, write: WriteId) -> Option<ClientId> {
        let client = self.by_write.remove(&write)?;
        self.by_client.remove(&client);
        Some(client)
    }

    pub fn remove_client(&mut self, client: ClientId) {
        if let Some(write) = self.by_client.remove(&client) {
            self.by_write.remove(&write);
        }
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.by_write.len(), self.by_client.len());
        for (write, client) in &self.by_write {
            assert_eq!(self.by_client.get(client), Some(write));
        }
    }
}
