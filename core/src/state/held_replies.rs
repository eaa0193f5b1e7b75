//! The clients whose replies wait to be confirmed, by the entry that each reports.

use std::collections::BTreeSet;

use super::id_map::IdMap;
use crate::units::{ClientId, Monotonic};

/// Invariant: the two collections hold the same. Entries are made in order, so the first is due first.
#[derive(Default)]
pub(crate) struct HeldReplies {
    in_order: BTreeSet<(Held, ClientId)>,
    by_client: IdMap<ClientId, Held>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Held {
    pub seq: u64,
    pub since: Monotonic,
    pub due: Monotonic,
}

impl HeldReplies {
    pub fn add(&mut self, client: ClientId, held: Held) {
        self.in_order.insert((held, client));
        self.by_client.insert(client, held);
    }

    pub fn take_first_if(
        &mut self,
        is_over: impl FnOnce(Held) -> bool,
    ) -> Option<(Held, ClientId)> {
        let &(_, client) = self.in_order.first().filter(|it| is_over(it.0))?;
        self.by_client.remove(&client);
        self.in_order.pop_first()
    }

    pub fn remove_client(&mut self, client: ClientId) {
        if let Some(held) = self.by_client.remove(&client) {
            self.in_order.remove(&(held, client));
        }
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        self.in_order.first().map(|(held, _)| held.due)
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.in_order.len(), self.by_client.len());
        for (held, client) in &self.in_order {
            assert_eq!(self.by_client.get(client), Some(held));
        }
    }
}
