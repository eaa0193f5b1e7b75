//! A lock's holders, in the smallest form that has room for them.

use std::mem;

use super::grant::{Grant, Holder, OwnedHolder};
use super::many::ManyHolders;
use super::packed::Packed;
use crate::units::{Limit, Share, Token, UnixMs, limits};

/// A lock has no clock: it keeps a lapsed holder until it is told to drop it.
///
/// Its holders include the [remainders](Grant::is_remainder), and the others are its *active* ones.
/// Invariant: tokens differ, and so do the active holders' owners.
#[derive(Debug, Default)]
pub struct Lock(Shape);

#[derive(Debug, Default)]
enum Shape {
    #[default]
    Empty,
    /// The usual case, which needs no second allocation.
    Packed(Packed),
    Single(Box<OwnedHolder>),
    Many(Box<ManyHolders>),
}

// One byte more would move every lock into the allocator's 80-byte class.
const _: () = assert!(size_of::<Lock>() <= 64);

impl Lock {
    #[inline(always)]
    pub fn new(holder: Holder<'_>) -> Self {
        Self(match Packed::new(holder) {
            Some(packed) => Shape::Packed(packed),
            None => Shape::Single(Box::new(OwnedHolder::new(
                holder.owner.into(),
                holder.grant,
            ))),
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Shape::Empty => 0,
            Shape::Packed(_) | Shape::Single(_) => 1,
            Shape::Many(many) => many.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Oldest first.
    pub fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        let many = self.many().into_iter().flat_map(ManyHolders::holders);
        self.sole().into_iter().chain(many)
    }

    pub fn oldest(&self) -> Option<Holder<'_>> {
        self.holders().next()
    }

    /// Oldest first.
    pub fn active(&self) -> impl Iterator<Item = Holder<'_>> {
        let many = self.many().into_iter().flat_map(ManyHolders::active);
        self.sole()
            .filter(|it| !it.grant.is_remainder())
            .into_iter()
            .chain(many)
    }

    pub fn active_count(&self) -> usize {
        match self.many() {
            Some(many) => many.len() - many.remainder_count(),
            None => self.active().count(),
        }
    }

    /// Oldest first.
    pub fn remainders_of(&self, owner: &[u8]) -> impl Iterator<Item = Holder<'_>> {
        let many = self
            .many()
            .into_iter()
            .flat_map(|it| it.remainders_of(owner));
        let sole = self
            .sole()
            .filter(|it| it.grant.is_remainder() && it.owner == owner);
        sole.into_iter().chain(many)
    }

    /// The owner's remainders, oldest first, and then its grant.
    pub fn all_of<'l>(&'l self, owner: &'l [u8]) -> impl Iterator<Item = Holder<'l>> {
        let active = self.grant_of(owner).map(|grant| Holder { owner, grant });
        self.remainders_of(owner).chain(active)
    }

    /// Of all the holders together.
    pub fn weight(&self) -> u64 {
        match self.many() {
            Some(many) => many.weight(),
            None => self.sole().map_or(0, |holder| holder.grant.weight.into()),
        }
    }

    /// The holders whose deadline is at or before `through`.
    pub fn lapsed(&self, through: UnixMs) -> impl Iterator<Item = Holder<'_>> {
        let sole = self
            .sole()
            .filter(|holder| holder.grant.deadline <= through);
        let many = self
            .many()
            .into_iter()
            .flat_map(move |many| many.lapsed(through));
        sole.into_iter().chain(many)
    }

    /// Never a remainder.
    #[inline(always)]
    pub fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        match self.many() {
            Some(many) => many.grant_of(owner),
            None => self
                .sole()
                .filter(|holder| holder.owner == owner && !holder.grant.is_remainder())
                .map(|holder| holder.grant),
        }
    }

    pub fn holder_of(&self, token: Token) -> Option<Holder<'_>> {
        match self.many() {
            Some(many) => many.holder_of(token),
            None => self.sole().filter(|holder| holder.grant.token == token),
        }
    }

    #[inline(always)]
    pub fn first_deadline(&self) -> Option<UnixMs> {
        match self.many() {
            Some(many) => many.first_deadline(),
            None => self.sole().map(|holder| holder.grant.deadline),
        }
    }

    #[inline(always)]
    pub fn last_deadline(&self) -> Option<UnixMs> {
        match self.many() {
            Some(many) => many.last_deadline(),
            None => self.first_deadline(),
        }
    }

    pub fn strictest_limit(&self) -> Limit {
        let strictest = match self.many() {
            Some(many) => many.strictest_limit(),
            None => self.sole().map(|holder| holder.grant.limit),
        };
        strictest.unwrap_or(Limit::SHARED)
    }

    /// The one admission rule, for mutexes, read-write locks and semaphores alike.
    pub fn admits(&self, share: Share) -> bool {
        self.len() < limits::HOLDERS && self.has_room(share, 0)
    }

    /// Whether every limit would be kept, once `freed` of the present weight has gone.
    fn has_room(&self, share: Share, freed: u32) -> bool {
        let weight = self.weight() + u64::from(share.weight) - u64::from(freed);
        share.limit.min(self.strictest_limit()).allows(weight)
    }

    /// The token of a holder that must go before this one can be stored: it is another grant with the
    /// same token or owner, or the oldest in a lock that would be over a limit.
    pub(crate) fn in_the_way_of(&self, Holder { owner, grant }: Holder<'_>) -> Option<Token> {
        let owners_other = self.grant_of(owner).filter(|it| it.token != grant.token);
        if let Some(other) = owners_other.filter(|_| !grant.is_remainder()) {
            return Some(other.token);
        }
        let fits = match self.holder_of(grant.token) {
            None => self.admits(grant.share()),
            Some(old)
                if old.owner == owner && (grant.is_remainder() || !old.grant.is_remainder()) =>
            {
                self.has_room(grant.share(), old.grant.weight)
            }
            Some(_) => return Some(grant.token),
        };
        if fits {
            return None;
        }
        let mut tokens = self.holders().map(|holder| holder.grant.token);
        tokens.find(|&token| token != grant.token)
    }

    /// An estimate, for MEMORY USAGE.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.0 {
                Shape::Empty | Shape::Packed(_) => 0,
                Shape::Single(holder) => size_of::<OwnedHolder>() + holder.view().owner.len(),
                Shape::Many(many) => many.memory_bytes(),
            }
    }

    /// Adds a holder, or replaces the one with its token.
    #[inline(always)]
    pub(crate) fn put(&mut self, holder: Holder<'_>) {
        if let Shape::Many(many) = &mut self.0 {
            many.put(holder);
        } else if let Some(first) = self
            .sole()
            .filter(|first| first.grant.token != holder.grant.token)
        {
            self.0 = Shape::Many(ManyHolders::of_two(first, holder));
        } else {
            *self = Self::new(holder);
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, token: Token) {
        if let Shape::Many(many) = &mut self.0 {
            many.remove(token);
        } else if self.sole().is_some_and(|it| it.grant.token == token) {
            self.0 = Shape::Empty;
        }
    }

    pub(crate) fn clear(&mut self) -> Option<Removed> {
        match mem::take(&mut self.0) {
            Shape::Many(many) => Some(Removed(many)),
            _ => None,
        }
    }

    /// Where most holders have lapsed, it is cheaper to start afresh with the others.
    pub(crate) fn drop_lapsed(&mut self, through: UnixMs) -> Option<Removed> {
        if self.last_deadline() <= Some(through) {
            return self.clear();
        }
        let Shape::Many(many) = &mut self.0 else {
            return None;
        };
        let Some(live) = many.live_if_few(through) else {
            many.drop_lapsed(through);
            return None;
        };
        let mut fresh = Self::default();
        live.into_iter().for_each(|holder| fresh.put(holder));
        mem::replace(self, fresh).clear()
    }

    #[inline(always)]
    fn sole(&self) -> Option<Holder<'_>> {
        match &self.0 {
            Shape::Packed(packed) => Some(packed.view()),
            Shape::Single(holder) => Some(holder.view()),
            Shape::Empty | Shape::Many(_) => None,
        }
    }

    #[inline(always)]
    fn many(&self) -> Option<&ManyHolders> {
        match &self.0 {
            Shape::Many(many) => Some(many),
            _ => None,
        }
    }
}

/// What a lock of many holders has left behind, which can take long to free.
pub struct Removed(Box<ManyHolders>);

impl Removed {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Frees one holder at a time.
    pub(crate) fn into_pieces(self) -> impl Iterator {
        self.0.into_pieces()
    }
}
