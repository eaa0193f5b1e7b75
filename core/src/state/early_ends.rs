//! What closed connections have done to grants, until each key can be written.
//!
//! The server reports a close at any time, even in the middle of a script or a pause. So the close
//! is recorded here. Reads take it into account, and the next write to the key applies it.

use std::collections::BTreeMap;

use super::garbage::Garbage;
use super::tracked::{GrantId, KeyId};
use crate::units::UnixMs;

/// Ordered so that the minimum ends the grant soonest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EarlyEnd {
    /// The grant's reply was never sent.
    Undo,
    /// The end of an ephemeral grant's linger.
    At(UnixMs),
}

#[derive(Default)]
pub(crate) struct EarlyEnds(BTreeMap<GrantId, EarlyEnd>);

impl EarlyEnds {
    /// Of two ends of one grant, the sooner stands.
    pub fn add(&mut self, grant: GrantId, end: EarlyEnd) {
        let soonest = self.0.entry(grant).or_insert(end);
        *soonest = end.min(*soonest);
    }

    pub fn get(&self, grant: GrantId) -> Option<EarlyEnd> {
        self.0.get(&grant).copied()
    }

    pub fn take(&mut self, grant: GrantId) -> Option<EarlyEnd> {
        self.0.remove(&grant)
    }

    pub fn of_key(&self, key: KeyId) -> impl Iterator<Item = GrantId> {
        self.0.range(GrantId::all_of(key)).map(|(&grant, _)| grant)
    }

    pub fn grants(&self) -> impl Iterator<Item = GrantId> {
        self.0.keys().copied()
    }

    pub fn discard(self, garbage: &mut Garbage) {
        garbage.add(self.0);
    }
}
