//! Many holders, indexed so that an operation on one of them is logarithmic.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::mem;

use hashbrown::HashTable;
use slab::Slab;

use super::{Grant, Holder, OwnedHolder};
use crate::{Limit, Token, UnixMs};

/// A holder's position in the slab.
type Seat = usize;

#[derive(Debug, Default)]
pub(super) struct Crowd {
    seats: Slab<OwnedHolder>,
    by_owner: HashTable<Seat>,
    hasher: RandomState,
    /// Sorted, which costs nothing because tokens rise. A holder that leaves is skipped rather than
    /// searched for, until `prune_tokens` clears it away.
    by_token: VecDeque<(Token, Seat)>,
    by_deadline: BTreeSet<(UnixMs, Seat)>,
    holders_by_limit: BTreeMap<Limit, usize>,
    owner_bytes: usize,
}

impl Crowd {
    pub fn of_two(first: Holder<'_>, second: Holder<'_>) -> Box<Self> {
        let mut crowd = Box::<Self>::default();
        crowd.put(first);
        crowd.put(second);
        crowd
    }

    pub fn len(&self) -> usize {
        self.seats.len()
    }

    pub fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        self.by_token
            .iter()
            .filter_map(|&entry| seated(&self.seats, entry))
    }

    pub fn lapsed(&self, through: UnixMs) -> impl Iterator<Item = Holder<'_>> {
        let lapsed = self.by_deadline.range(..=(through, Seat::MAX));
        lapsed.map(|&(_, seat)| self.seats[seat].view())
    }

    pub fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        self.seat_of(owner).map(|seat| self.seats[seat].grant)
    }

    pub fn holder_of(&self, token: Token) -> Option<Holder<'_>> {
        seated(&self.seats, self.by_token[self.token_position(token).ok()?])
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
        let deadlines = 2 * self.len() * size_of::<(UnixMs, Seat)>();
        let tokens = self.by_token.capacity() * size_of::<(Token, Seat)>();
        let seats = self.seats.capacity() * size_of::<OwnedHolder>();
        size_of::<Self>()
            + seats
            + self.by_owner.allocation_size()
            + tokens
            + deadlines
            + self.owner_bytes
    }

    pub fn put(&mut self, Holder { owner, grant }: Holder<'_>) {
        let Some(seat) = self.seat_of(owner) else {
            return self.add(Holder { owner, grant });
        };
        let old = mem::replace(&mut self.seats[seat].grant, grant);
        if old.token != grant.token {
            self.index_token(grant.token, seat);
        }
        if old.deadline != grant.deadline {
            self.by_deadline.remove(&(old.deadline, seat));
            self.by_deadline.insert((grant.deadline, seat));
        }
        self.count_limit(grant.limit);
        self.uncount_limit(old.limit);
    }

    pub fn remove(&mut self, owner: &[u8]) {
        if let Some(seat) = self.seat_of(owner) {
            let holder = self.vacate(seat);
            self.by_deadline.remove(&(holder.grant.deadline, seat));
            self.unindex_owner(seat, &holder.owner);
            self.prune_tokens();
        }
    }

    pub fn drop_lapsed(&mut self, through: UnixMs) {
        let live = self.by_deadline.split_off(&(through, Seat::MAX));
        let lapsed = mem::replace(&mut self.by_deadline, live);
        // When many lapse at once, one pass over the index beats a search for each holder.
        let sweep = lapsed.len() > self.len() / 8;
        for (_, seat) in lapsed {
            let holder = self.vacate(seat);
            if !sweep {
                self.unindex_owner(seat, &holder.owner);
            }
        }
        if sweep {
            self.by_owner.retain(|seat| self.seats.contains(*seat));
        }
        self.prune_tokens();
    }

    fn seat_of(&self, owner: &[u8]) -> Option<Seat> {
        let is_owner = |&seat: &Seat| *self.seats[seat].owner == *owner;
        self.by_owner
            .find(self.hasher.hash_one(owner), is_owner)
            .copied()
    }

    fn add(&mut self, holder: Holder<'_>) {
        let seat = self.seats.insert(OwnedHolder::new(holder));
        let hash = |&seat: &Seat| self.hasher.hash_one(&*self.seats[seat].owner);
        self.by_owner.insert_unique(hash(&seat), seat, hash);
        self.index_token(holder.grant.token, seat);
        self.by_deadline.insert((holder.grant.deadline, seat));
        self.count_limit(holder.grant.limit);
        self.owner_bytes += holder.owner.len();
    }

    fn vacate(&mut self, seat: Seat) -> OwnedHolder {
        let holder = self.seats.remove(seat);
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

    fn index_token(&mut self, token: Token, seat: Seat) {
        match self.token_position(token) {
            Ok(position) => self.by_token[position].1 = seat,
            Err(position) => self.by_token.insert(position, (token, seat)),
        }
    }

    /// Keeps the oldest holder at the front, and at most half of the entries stale.
    fn prune_tokens(&mut self) {
        while self
            .by_token
            .front()
            .is_some_and(|&entry| seated(&self.seats, entry).is_none())
        {
            self.by_token.pop_front();
        }
        if self.by_token.len() > 2 * self.len() {
            self.by_token
                .retain(|&entry| seated(&self.seats, entry).is_some());
        }
    }

    fn unindex_owner(&mut self, seat: Seat, owner: &[u8]) {
        let hash = self.hasher.hash_one(owner);
        if let Ok(entry) = self.by_owner.find_entry(hash, |&other| other == seat) {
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
fn seated(seats: &Slab<OwnedHolder>, (token, seat): (Token, Seat)) -> Option<Holder<'_>> {
    seats
        .get(seat)
        .filter(|holder| holder.grant.token == token)
        .map(OwnedHolder::view)
}
