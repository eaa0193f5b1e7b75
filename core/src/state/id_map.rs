//! A hash map for numbers that the server or the engine gives out.

use std::hash::Hash;
use std::ops::Deref;

use ahash::RandomState;
use hashbrown::HashMap;

/// It gives back the memory that a burst took. A look-up costs a fraction of a B-tree's, but growing
/// moves every entry, so it is for what is counted in connections and not in keys.
pub struct IdMap<K, V>(HashMap<K, V, RandomState>);

impl<K, V> Default for IdMap<K, V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K, V> Deref for IdMap<K, V> {
    type Target = HashMap<K, V, RandomState>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Hash + Eq, V> IdMap<K, V> {
    pub fn insert(&mut self, id: K, value: V) {
        self.0.insert(id, value);
    }

    pub fn get_mut(&mut self, id: &K) -> Option<&mut V> {
        self.0.get_mut(id)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.0.iter_mut()
    }

    pub fn remove(&mut self, id: &K) -> Option<V> {
        let value = self.0.remove(id)?;
        if self.0.capacity() > 8 * (self.0.len() + 2) {
            self.0.shrink_to(2 * self.0.len());
        }
        Some(value)
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.0.into_values()
    }
}
