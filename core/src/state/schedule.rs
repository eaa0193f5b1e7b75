//! Items that are each due at one time.

use std::collections::{BTreeMap, BTreeSet};

use super::garbage::Garbage;
use crate::units::Monotonic;

/// Invariant: the two collections hold the same pairs.
pub(super) struct Schedule<T> {
    by_item: BTreeMap<T, Monotonic>,
    by_time: BTreeSet<(Monotonic, T)>,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        Self {
            by_item: BTreeMap::new(),
            by_time: BTreeSet::new(),
        }
    }
}

impl<T: Copy + Ord + Send + 'static> Schedule<T> {
    pub fn set(&mut self, item: T, due: Monotonic) {
        if let Some(old) = self.by_item.insert(item, due) {
            self.by_time.remove(&(old, item));
        }
        self.by_time.insert((due, item));
    }

    /// Leaves an earlier time as it is.
    pub fn set_at_latest(&mut self, item: T, due: Monotonic) {
        if self.by_item.get(&item).is_none_or(|&old| due < old) {
            self.set(item, due);
        }
    }

    pub fn cancel(&mut self, item: T) {
        if let Some(due) = self.by_item.remove(&item) {
            self.by_time.remove(&(due, item));
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.by_item.len()
    }

    pub fn get(&self, item: T) -> Option<Monotonic> {
        self.by_item.get(&item).copied()
    }

    pub fn contains(&self, item: T) -> bool {
        self.by_item.contains_key(&item)
    }

    pub fn items(&self) -> impl Iterator<Item = T> {
        self.by_item.keys().copied()
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        self.by_time.first().map(|&(due, _)| due)
    }

    pub fn take_due(&mut self, now: Monotonic) -> Option<T> {
        let &(_, item) = self.by_time.first().filter(|&&(due, _)| due <= now)?;
        self.cancel(item);
        Some(item)
    }

    pub fn discard(self, garbage: &mut Garbage) {
        garbage.add(self.by_item);
        garbage.add(self.by_time);
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.by_item.len(), self.by_time.len());
        for (due, item) in &self.by_time {
            assert_eq!(self.by_item.get(item), Some(due));
        }
    }
}
