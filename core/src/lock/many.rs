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

/// Invariant: each index and each total covers exactly the entries of `holders`.
#[derive(Debug, Default)]
pub struct ManyHolders {
    holders: Slab<OwnedHolder>,
    /// Those that are not remainders.
    by_owner: HashTable<Index>,
    /// The others, by the hash of their owner, who can have any number.
    remainders: BTreeSet<(u64, Token)>,
    hasher: RandomState,
    /// Sorted, which costs nothing because tokens rise. A holder that leaves is skipped rather than
    /// searched for, until `prune_tokens` clears it away.
    by_token: VecDeque<(Token, Index)>,
    /// The lowest token that is not a remainder's.
    oldest_active: Option<Token>,
    by_deadline: BTreeSet<(UnixMs, Index)>,
    holders_by_limit: BTreeMap<Limit, usize>,
    weight: u64,
    owner_bytes: usize,
}

impl ManyHolders {
    pub(super) fn len(&self) -> usize {
        self.holders.len()
    }

    pub(super) fn capacity(&self) -> usize {
        self.holders.capacity()
    }

    pub(super) fn remainder_count(&self) -> usize {
        self.remainders.len()
    }

    pub(super) fn weight(&self) -> u64 {
        self.weight
    }

    pub(super) fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        self.holders_from(0)
    }

    /// Starts at the oldest of them, however many remainders are older.
    pub(super) fn active(&self) -> impl Iterator<Item = Holder<'_>> {
        let start = self.oldest_active.map_or(self.by_token.len(), |token| {
            self.token_position(token).unwrap_or_else(|next| next)
        });
        self.holders_from(start)
            .filter(|it| !it.grant.is_remainder())
    }

    fn holders_from(&self, position: usize) -> impl Iterator<Item = Holder<'_>> {
        let entries = self.by_token.range(position..);
        entries.filter_map(|&entry| holder_at(&self.holders, entry))
    }

    pub(super) fn remainders_of(&self, owner: &[u8]) -> impl Iterator<Item = Holder<'_>> {
        let hash = self.hasher.hash_one(owner);
        let same_hash = self.remainders.range((hash, Token(0))..=(hash, Token::MAX));
        let holders = same_hash.filter_map(|&(_, token)| self.holder_of(token));
        holders.filter(move |holder| holder.owner == owner)
    }

    pub(super) fn lapsed(&self, through: UnixMs) -> impl Iterator<Item = Holder<'_>> {
        let lapsed = self.by_deadline.range(..=(through, Index::MAX));
        lapsed.map(|&(_, index)| self.holders[index].view())
    }

    pub(super) fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        Some(self.holders[self.index_of_active(owner)?].view().grant)
    }

    pub(super) fn holder_of(&self, token: Token) -> Option<Holder<'_>> {
        self.index_of(token).map(|index| self.holders[index].view())
    }

    pub(super) fn first_deadline(&self) -> Option<UnixMs> {
        self.by_deadline.first().map(|&(deadline, _)| deadline)
    }

    pub(super) fn last_deadline(&self) -> Option<UnixMs> {
        self.by_deadline.last().map(|&(deadline, _)| deadline)
    }

    pub(super) fn strictest_limit(&self) -> Option<Limit> {
        self.holders_by_limit.keys().next().copied()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        // A B-tree that is filled in order stays about half full.
        let trees = 2 * (self.len() + self.remainders.len()) * size_of::<(UnixMs, Index)>();
        let tokens = self.by_token.capacity() * size_of::<(Token, Index)>();
        let holders = self.holders.capacity() * size_of::<OwnedHolder>();
        holders + self.by_owner.allocation_size() + tokens + trees + self.owner_bytes
    }

    pub(super) fn put(&mut self, Holder { owner, grant }: Holder<'_>) {
        let Some(index) = self.find(grant.token, Some(owner)) else {
            return self.add(Holder { owner, grant });
        };
        let old = self.holders[index].view().grant;
        self.holders[index].set_grant(grant);
        if old.deadline != grant.deadline {
            self.by_deadline.remove(&(old.deadline, index));
            self.by_deadline.insert((grant.deadline, index));
        }
        self.count(&grant);
        self.uncount(&old);
        if grant.is_remainder() && !old.is_remainder() {
            let hash = self.hasher.hash_one(owner);
            self.unindex_owner(index, hash);
            self.remainders.insert((hash, grant.token));
            self.find_oldest_active();
        }
    }

    pub(super) fn remove(&mut self, token: Token, owner: Option<&[u8]>) {
        if let Some(index) = self.find(token, owner) {
            let deadline = self.holders[index].view().grant.deadline;
            self.by_deadline.remove(&(deadline, index));
            self.take_out(index, true);
            self.prune_tokens();
        }
    }

    /// The holders that outlast `through`, oldest first, if they are only a small part of all.
    pub(super) fn live_if_few(&self, through: UnixMs) -> Option<Vec<Holder<'_>>> {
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

    pub(super) fn into_pieces(self) -> impl Iterator + Send {
        self.holders.into_iter().zip(self.by_deadline)
    }

    pub(super) fn drop_lapsed(&mut self, through: UnixMs) {
        let live = self.by_deadline.split_off(&(through, Index::MAX));
        let lapsed = mem::replace(&mut self.by_deadline, live);
        // When many lapse at once, one pass over the index beats a search for each holder.
        let one_pass = lapsed.len() > self.len() / 8;
        for (_, index) in lapsed {
            self.take_out(index, !one_pass);
        }
        if one_pass {
            self.by_owner.retain(|index| self.holders.contains(*index));
        }
        self.prune_tokens();
    }

    fn add(&mut self, Holder { owner, grant }: Holder<'_>) {
        let index = self.holders.insert(OwnedHolder::new(owner.into(), grant));
        let hash = |&index: &Index| self.hasher.hash_one(self.holders[index].view().owner);
        if grant.is_remainder() {
            self.remainders.insert((hash(&index), grant.token));
        } else {
            self.by_owner.insert_unique(hash(&index), index, hash);
            let oldest = self.oldest_active.get_or_insert(grant.token);
            *oldest = grant.token.min(*oldest);
        }
        match self.token_position(grant.token) {
            Ok(position) => self.by_token[position].1 = index,
            Err(position) => self.by_token.insert(position, (grant.token, index)),
        }
        self.by_deadline.insert((grant.deadline, index));
        self.count(&grant);
        self.owner_bytes += owner.len();
    }

    /// Leaves `by_deadline` and `by_token` to the caller, and `by_owner` too unless `unindex`.
    fn take_out(&mut self, index: Index, unindex: bool) {
        let holder = self.holders.remove(index);
        let Holder { owner, grant } = holder.view();
        if grant.is_remainder() {
            let hash = self.hasher.hash_one(owner);
            self.remainders.remove(&(hash, grant.token));
        } else if unindex {
            self.unindex_owner(index, self.hasher.hash_one(owner));
        }
        self.uncount(&grant);
        self.owner_bytes -= owner.len();
    }

    /// The owner is a short cut: among many holders, a search by token misses the cache at each step.
    fn find(&self, token: Token, owner: Option<&[u8]>) -> Option<Index> {
        let owners = owner.and_then(|owner| self.index_of_active(owner));
        let has_token = |&index: &Index| self.holders[index].view().grant.token == token;
        owners.filter(has_token).or_else(|| self.index_of(token))
    }

    fn index_of_active(&self, owner: &[u8]) -> Option<Index> {
        let is_owner = |&index: &Index| self.holders[index].view().owner == owner;
        let hash = self.hasher.hash_one(owner);
        self.by_owner.find(hash, is_owner).copied()
    }

    fn index_of(&self, token: Token) -> Option<Index> {
        let entry = self.by_token[self.token_position(token).ok()?];
        holder_at(&self.holders, entry).map(|_| entry.1)
    }

    fn token_position(&self, token: Token) -> Result<usize, usize> {
        match self.by_token.back() {
            Some(&(last, _)) if token <= last => {
                self.by_token.binary_search_by_key(&token, |entry| entry.0)
            }
            _ => Err(self.by_token.len()),
        }
    }

    /// Keeps the oldest holder at the front, and at most half of the entries stale.
    fn prune_tokens(&mut self) {
        let is_current = |entry: &(Token, Index)| holder_at(&self.holders, *entry).is_some();
        while self.by_token.front().is_some_and(|it| !is_current(it)) {
            self.by_token.pop_front();
        }
        if self.by_token.len() > 2 * self.holders.len() {
            self.by_token.retain(is_current);
        }
        self.find_oldest_active();
    }

    /// It only moves forward, so all the searches together pass each entry once.
    fn find_oldest_active(&mut self) {
        let oldest = self.active().next().map(|holder| holder.grant.token);
        self.oldest_active = oldest;
    }

    fn unindex_owner(&mut self, index: Index, hash: u64) {
        if let Ok(entry) = self.by_owner.find_entry(hash, |&other| other == index) {
            entry.remove();
        }
    }

    fn count(&mut self, grant: &Grant) {
        *self.holders_by_limit.entry(grant.limit).or_default() += 1;
        self.weight += u64::from(grant.weight);
    }

    fn uncount(&mut self, grant: &Grant) {
        match self.holders_by_limit.get_mut(&grant.limit) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.holders_by_limit.remove(&grant.limit)),
        }
        self.weight -= u64::from(grant.weight);
    }
}

/// The holder that an entry of `by_token` refers to, unless it has left.
fn holder_at(holders: &Slab<OwnedHolder>, (token, index): (Token, Index)) -> Option<Holder<'_>> {
    let holder = holders.get(index).map(OwnedHolder::view);
    holder.filter(|holder| holder.grant.token == token)
}
