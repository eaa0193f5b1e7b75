//! The clients whose replies wait to be confirmed, by the entry that each reports.

use std::collections::BTreeMap;

use super::id_map::IdMap;
use crate::units::{ClientId, Monotonic};

/// Invariant: the two maps hold the same pairs. Entries are made in order, so the first is due first.
#[derive(Default)]
pub(crate) struct HeldReplies {
    by_seq: BTreeMap<(u64, ClientId), Held>,
    by_client: IdMap<ClientId, u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Held {
    pub since: Monotonic,
    pub due: Monotonic,
}

impl HeldReplies {
    pub fn add(&mut self, seq: u64, client: ClientId, held: Held) {
        self.by_seq.insert((seq, client), held);
        self.by_client.insert(client, seq);
    }

    pub fn take_first_if(
        &mut self,
        is_over: impl FnOnce(u64, Held) -> bool,
    ) -> Option<(u64, ClientId, Held)> {
        let first = self.by_seq.first_entry();
        let first = first.filter(|it| is_over(it.key().0, *it.get()))?;
        let ((seq, client), held) = first.remove_entry();
        self.by_client.remove(&client);
        Some((seq, client, held))
    }

    pub fn remove_client(&mut self, client: ClientId) {
        if let Some(seq) = self.by_client.remove(&client) {
            self.by_seq.remove(&(seq, client));
        }
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        self.by_seq.values().next().map(|held| held.due)
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.by_seq.len(), self.by_client.len());
        for (seq, client) in self.by_seq.keys() {
            assert_eq!(self.by_client.get(client), Some(seq));
        }
    }
}
