//! The places at one key.

use std::collections::VecDeque;

use hashbrown::HashTable;

/// A position in the one order that all queues share, which is why MACQUIREs cannot block each
/// other in a ring. A place is named by the arrival of its first wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Arrival(pub(super) u64);

#[derive(Default)]
pub(super) struct Line {
    /// Those that have a wait or are reserved, in order. They nearly always join at the back and leave at
    /// the front. A connection has one wait, and a reservation is brief, so a change in the middle moves little.
    queue: VecDeque<Arrival>,
    /// All of them, kept ones too, each with the hash of its owner.
    by_owner: HashTable<(u64, Arrival)>,
}

impl Line {
    pub fn queue(&self) -> &VecDeque<Arrival> {
        &self.queue
    }

    pub fn len(&self) -> usize {
        self.by_owner.len()
    }

    pub fn find(&self, owner_hash: u64, is_owners: impl Fn(Arrival) -> bool) -> Option<Arrival> {
        let matches = |&(hash, place): &_| hash == owner_hash && is_owners(place);
        self.by_owner.find(owner_hash, matches).map(|it| it.1)
    }

    /// Adds a new place, which is not in the queue yet.
    pub fn add(&mut self, place: Arrival, owner_hash: u64) {
        (self.by_owner).insert_unique(owner_hash, (owner_hash, place), |it| it.0);
    }

    pub fn remove(&mut self, place: Arrival, owner_hash: u64) {
        self.dequeue(place);
        if let Ok(entry) = self.by_owner.find_entry(owner_hash, |it| it.1 == place) {
            entry.remove();
        }
        if self.by_owner.capacity() > 64.max(8 * self.len()) {
            self.by_owner.shrink_to(2 * self.len(), |it| it.0);
            self.queue.shrink_to(2 * self.len());
        }
    }

    pub fn enqueue(&mut self, place: Arrival) {
        if self.queue.back() < Some(&place) {
            self.queue.push_back(place);
        } else if let Err(position) = self.queue.binary_search(&place) {
            self.queue.insert(position, place);
        }
    }

    pub fn dequeue(&mut self, place: Arrival) {
        if self.queue.front() == Some(&place) {
            self.queue.pop_front();
        } else if let Ok(position) = self.queue.binary_search(&place) {
            self.queue.remove(position);
        }
    }
}
