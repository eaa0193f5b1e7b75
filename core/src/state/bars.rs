//! The owners that `BAR` keeps from acquiring a key.

use ahash::RandomState;

use super::schedule::Schedule;
use crate::name::KeyRef;
use crate::units::{Monotonic, limits};

/// Each is only a hash, so its size does not depend on the key's. A collision would refuse one acquire.
#[derive(Default)]
pub(crate) struct Bars {
    until: Schedule<u64>,
    /// Its random seed keeps callers from choosing owners that collide.
    hasher: RandomState,
}

impl Bars {
    fn hash(&self, name: KeyRef<'_>, owner: &[u8]) -> u64 {
        self.hasher.hash_one((name.db, name.bytes, owner))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.until.len() == 0
    }

    /// A bar is never shortened. When there are too many, the one that would end first gives way.
    pub fn add(&mut self, name: KeyRef<'_>, owner: &[u8], until: Monotonic) {
        let hash = self.hash(name, owner);
        let old = self.until.get(hash);
        if old.is_none() && self.until.len() == limits::BARS {
            self.until.take_due(Monotonic(u64::MAX));
        }
        self.until.set(hash, old.map_or(until, |it| it.max(until)));
    }

    pub fn has(&self, name: KeyRef<'_>, owner: &[u8], now: Monotonic) -> bool {
        self.until.get(self.hash(name, owner)) > Some(now)
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        self.until.next_due()
    }

    pub fn remove_overdue(&mut self, now: Monotonic) -> Option<()> {
        self.until.take_due(now).map(drop)
    }
}
