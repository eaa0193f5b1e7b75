//! Many holders, indexed so that an operation on one of them is logarithmic.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::mem;

use hashbrown::HashTable;
use slab::Slab;

use super::grant::{Grant, Holder, OwnedHolder};
use crate::units::{Limit, Token, UnixMs};

/// A holder's position in the slab.
type Index = usize;

/// Invariant: each of the indexes covers exactly the entries of `holders`.
#[derive(Debug, Default)]
pub(super) struct ManyHolders {
    holders: Slab<OwnedHolder>,
    by_owner: HashTable<Index>,
    hasher: RandomState,
    /// Sorted, which costs nothing because tokens rise. A holder that leaves is skipped rather than
    /// searched for, until `prune_tokens` clears it away.
    by_token: VecDeque<(Token, Index)>,
    by_deadline: BTreeSet<(UnixMs, Index)>,
    holders_by_limit: BTreeMap<Limit, usize>,
    owner_bytes: usize,
}

impl ManyHolders {
    pub fn of_two(first: Holder<'_>, second: Holder<'_>) -> Box<Self> {
        let mut many = Box::<Self>::default();
        many.put(first);
        many.put(second);
        many
    }

    pub fn len(&self) -> usize {
        self.holders.len()
    }

    pub fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        self.by_token
            .iter()
            .filter_map(|&entry| holder_at(&self.holders, entry))
    }

    pub fn lapsed(&self, through: UnixMs) -> impl Iterator<Item = Holder<'_>> {
        let lapsed = self.by_deadline.range(..=(through, Index::MAX));
        lapsed.map(|&(_, index)| self.holders[index].view())
    }

    pub fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        self.index_of(owner).map(|index| self.holders[index].grant)
    }

    pub fn holder_of(&self, token: Token) -> Option<Holder<'_>> {
        holder_at(
            &self.holders,
            self.by_token[self.token_position(token).ok()?],
        )
    }

    pub fn first_deadline(&self) -> Option<UnixMs> {
        self.by_deadline.first().map(|&(deadline, _)| deadline)
    }

    pub fn last_deadline(&self) -> Option<UnixMs> {
        self.by_deadline.last().map(|&(deadline, _)| deadline)
    }

    pub fn strictest_limit(&self) -> Option<Limit> {
        self.holders_by_limit.keys().next().copied()
    }

    pub fn memory_bytes(&self) -> usize {
        // A B-tree that is filled in order stays about half full.
        let deadlines = 2 * self.len() * size_of::<(UnixMs, Index)>();
        let tokens = self.by_token.capacity() * size_of::<(Token, Index)>();
        let holders = self.holders.capacity() * size_of::<OwnedHolder>();
        size_of::<Self>()
            + holders
            + self.by_owner.allocation_size()
            + tokens
            + deadlines
            + self.owner_bytes
    }

    pub fn put(&mut self, Holder { owner, grant }: Holder<'_>) {
        let Some(index) = self.index_of(owner) else {
            return self.add(Holder { owner, grant });
        };
        let old = mem::replace(&mut self.holders[index].grant, grant);
        if old.token != grant.token {
            self.index_token(grant.token, index);
        }
        if old.deadline != grant.deadline {
            self.by_deadline.remove(&(old.deadline, index));
            self.by_deadline.insert((grant.deadline, index));
        }
        self.count_limit(grant.limit);
        self.uncount_limit(old.limit);
    }

    pub fn remove(&mut self, owner: &[u8]) {
        if let Some(index) = self.index_of(owner) {
            let holder = self.take_out(index);
            self.by_deadline.remove(&(holder.grant.deadline, index));
            self.unindex_owner(index, &holder.owner);
            self.prune_tokens();
        }
    }

    /// The holders that outlast `through`, oldest first, if they are only a small part of all.
    pub fn live_if_few(&self, through: UnixMs) -> Option<Vec<Holder<'_>>> {
        let few = self.len() / 8;
        let live = || self.by_deadline.range((through, Index::MAX)..);
        // Counting both kinds side by side costs only as much as there are of the rarer.
        let lapsed = self.by_deadline.range(..(through, Index::MAX));
        let rarer = lapsed.zip(live()).take(few + 1).count();
        if rarer > few || live().nth(rarer).is_some() {
            return None;
        }
        let mut live = Vec::from_iter(live().map(|&(_, index)| self.holders[index].view()));
        live.sort_by_key(|holder| holder.grant.token);
        Some(live)
    }

    pub fn into_pieces(self) -> impl Iterator {
        self.holders.into_iter().zip(self.by_deadline)
    }

    pub fn drop_lapsed(&mut self, through: UnixMs) {
        let live = self.by_deadline.split_off(&(through, Index::MAX));
        let lapsed = mem::replace(&mut self.by_deadline, live);
        // When many lapse at once, one pass over the index beats a search for each holder.
        let sweep = lapsed.len() > self.len() / 8;
        for (_, index) in lapsed {
            let holder = self.take_out(index);
            if !sweep {
                self.unindex_owner(index, &holder.owner);
            }
        }
        if sweep {
            self.by_owner.retain(|index| self.holders.contains(*index));
        }
        self.prune_tokens();
    }

    fn index_of(&self, owner: &[u8]) -> Option<Index> {
        let is_owner = |&index: &Index| *self.holders[index].owner == *owner;
        self.by_owner
            .find(self.hasher.hash_one(owner), is_owner)
            .copied()
    }

    fn add(&mut self, holder: Holder<'_>) {
        let index = self.holders.insert(OwnedHolder::new(holder));
        let hash = |&index: &Index| self.hasher.hash_one(&*self.holders[index].owner);
        self.by_owner.insert_unique(hash(&index), index, hash);
        self.index_token(holder.grant.token, index);
        self.by_deadline.insert((holder.grant.deadline, index));
        self.count_limit(holder.grant.limit);
        self.owner_bytes += holder.owner.len();
    }

    fn take_out(&mut self, index: Index) -> OwnedHolder {
        let holder = self.holders.remove(index);
        self.uncount_limit(holder.grant.limit);
        self.owner_bytes -= holder.owner.len();
        holder
    }

    fn token_position(&self, token: Token) -> Result<usize, usize> {
        match self.by_token.back() {
            Some(&(last, _)) if token <= last => {
                self.by_token.binary_search_by_key(&token, |entry| entry.0)
            }
            _ => Err(self.by_token.len()),
        }
    }

    fn index_token(&mut self, token: Token, index: Index) {
        match self.token_position(token) {
            Ok(position) => self.by_token[position].1 = index,
            Err(position) => self.by_token.insert(position, (token, index)),
        }
    }

    /// Keeps the oldest holder at the front, and at most half of the entries stale.
    fn prune_tokens(&mut self) {
        while self
            .by_token
            .front()
            .is_some_and(|&entry| holder_at(&self.holders, entry).is_none())
        {
            self.by_token.pop_front();
        }
        if self.by_token.len() > 2 * self.len() {
            self.by_token
                .retain(|&entry| holder_at(&self.holders, entry).is_some());
        }
    }

    fn unindex_owner(&mut self, index: Index, owner: &[u8]) {
        let hash = self.hasher.hash_one(owner);
        if let Ok(entry) = self.by_owner.find_entry(hash, |&other| other == index) {
            entry.remove();
        }
    }

    fn count_limit(&mut self, limit: Limit) {
        *self.holders_by_limit.entry(limit).or_default() += 1;
    }

    fn uncount_limit(&mut self, limit: Limit) {
        match self.holders_by_limit.get_mut(&limit) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.holders_by_limit.remove(&limit)),
        }
    }
}

/// The holder that an entry of `by_token` refers to, unless it has left.
fn holder_at(holders: &Slab<OwnedHolder>, (token, index): (Token, Index)) -> Option<Holder<'_>> {
    holders
        .get(index)
        .filter(|holder| holder.grant.token == token)
        .map(OwnedHolder::view)
}
