//! The tracked keys. A turn looks a key's name up once, here, and the other structures know the key
//! by its id.

use std::collections::BTreeMap;
use std::mem;
use std::ops::RangeInclusive;

use ahash::RandomState;
use hashbrown::HashTable;

use super::garbage::Garbage;
use crate::lock::Lock;
use crate::name::{KeyName, KeyRef};
use crate::units::{Token, UnixMs};

/// No id is given out twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyId(u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GrantId {
    pub key: KeyId,
    pub token: Token,
}

impl GrantId {
    pub const MAX: Self = Self {
        key: KeyId(u64::MAX),
        token: Token::MAX,
    };

    pub fn all_of(key: KeyId) -> RangeInclusive<Self> {
        let grant = |token| Self { key, token };
        grant(Token(0))..=grant(Token::MAX)
    }
}

/// Enough of a lock to notice that another command has deleted or replaced it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    holders: usize,
    pub oldest: Option<Token>,
    last_deadline: Option<UnixMs>,
}

impl Summary {
    pub fn of(lock: Option<&Lock>) -> Self {
        Self {
            holders: lock.map_or(0, Lock::len),
            oldest: lock.and_then(Lock::oldest).map(|it| it.grant.token),
            last_deadline: lock.and_then(Lock::last_deadline),
        }
    }
}

struct KeyState {
    name: KeyName,
    /// The lock as the engine left it. `None` until the engine has looked, and again once a lock has
    /// come or gone without the engine.
    last_seen: Option<Summary>,
}

/// It keeps the hash, so that the table grows without reading any name.
struct NameEntry {
    hash: u64,
    name: KeyName,
    id: KeyId,
}

/// Invariant: `by_id` and `by_name` hold the same keys.
#[derive(Default)]
pub(crate) struct TrackedKeys {
    by_id: BTreeMap<KeyId, KeyState>,
    by_name: HashTable<NameEntry>,
    /// Every command hashes its key while any key is tracked, and SipHash shows in the benchmark.
    /// The random seed keeps callers from choosing names that collide.
    hasher: RandomState,
    last_id: KeyId,
    /// The ids that a sweep has still to reach.
    sweep: Option<RangeInclusive<KeyId>>,
}

impl TrackedKeys {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = KeyId> {
        self.by_id.keys().copied()
    }

    pub fn contains(&self, id: KeyId) -> bool {
        self.by_id.contains_key(&id)
    }

    /// Hashes nothing while no key is tracked.
    #[inline]
    pub fn find(&self, name: KeyRef<'_>) -> Option<KeyId> {
        if self.is_empty() {
            return None;
        }
        self.find_hashed(self.hasher.hash_one(name), name)
    }

    fn find_hashed(&self, hash: u64, name: KeyRef<'_>) -> Option<KeyId> {
        let entry = self.by_name.find(hash, |entry| entry.name.as_ref() == name);
        entry.map(|entry| entry.id)
    }

    pub fn track(&mut self, name: KeyRef<'_>) -> KeyId {
        let hash = self.hasher.hash_one(name);
        if let Some(id) = self.find_hashed(hash, name) {
            return id;
        }
        self.last_id.0 += 1;
        let (id, name) = (self.last_id, KeyName::from(name));
        let state = KeyState {
            name: name.clone(),
            last_seen: None,
        };
        self.by_id.insert(id, state);
        self.by_name
            .insert_unique(hash, NameEntry { hash, name, id }, |entry| entry.hash);
        id
    }

    pub fn untrack(&mut self, id: KeyId) {
        let Some(state) = self.by_id.remove(&id) else {
            return;
        };
        let hash = self.hasher.hash_one(state.name.as_ref());
        if let Ok(entry) = self.by_name.find_entry(hash, |entry| entry.id == id) {
            entry.remove();
        }
        // Give back what a burst took, without reallocating for every contended key.
        if self.by_name.capacity() > 64.max(8 * self.len()) {
            self.by_name.shrink_to(2 * self.len(), |entry| entry.hash);
        }
    }

    pub fn name(&self, id: KeyId) -> &KeyName {
        &self.by_id[&id].name
    }

    pub fn last_seen(&self, id: KeyId) -> Option<Summary> {
        self.by_id[&id].last_seen
    }

    /// Returns what it replaces.
    pub fn set_last_seen(&mut self, id: KeyId, summary: Option<Summary>) -> Option<Summary> {
        let state = self.by_id.get_mut(&id).expect("it is tracked");
        mem::replace(&mut state.last_seen, summary)
    }

    /// `None` is every database.
    pub fn forget_last_seen_in(&mut self, db: Option<i32>) {
        for state in self.by_id.values_mut() {
            if db.is_none_or(|db| db == state.name.as_ref().db) {
                state.last_seen = None;
            }
        }
    }

    /// Whether the lock itself calls for a visit: the engine has not looked at it yet, or it has
    /// several holders, of whose lapses the key's TTL shows only the last.
    pub fn needs_visit(&self, id: KeyId) -> bool {
        let state = self.by_id.get(&id);
        state.is_some_and(|state| state.last_seen.is_none_or(|seen| seen.holders > 1))
    }

    /// Makes [`Self::next_in_sweep`] return each key that is tracked now.
    pub fn start_sweep(&mut self) {
        self.sweep = (!self.is_empty()).then_some(KeyId(0)..=self.last_id);
    }

    pub fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    pub fn next_in_sweep(&mut self) -> Option<KeyId> {
        let left = self.sweep.take()?;
        let (&id, _) = self.by_id.range(left.clone()).next()?;
        self.sweep = Some(KeyId(id.0 + 1)..=*left.end()).filter(|left| !left.is_empty());
        Some(id)
    }

    pub fn clear(&mut self, garbage: &mut Garbage) {
        garbage.add(mem::take(&mut self.by_id));
        garbage.add(mem::take(&mut self.by_name));
        self.sweep = None;
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.by_id.len(), self.by_name.len());
        for (&id, state) in &self.by_id {
            assert_eq!(self.find(state.name.as_ref()), Some(id));
        }
    }
}
