//! The value stored at a lock's key: its holders, and nothing else.

mod crowd;
mod packed;
#[cfg(test)]
mod tests;

use crate::{ClientId, Limit, Millis, Token, UnixMs};
use crowd::Crowd;
use packed::Packed;

/// One holder's time in a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub token: Token,
    /// The grant lives while now < deadline.
    pub deadline: UnixMs,
    pub granted_at: UnixMs,
    pub holds: u32,
    pub limit: Limit,
    /// The connection that last acquired. It is neither saved nor replicated.
    pub client: Option<ClientId>,
}

impl Grant {
    /// Never moves the deadline back: the client was already promised the old one.
    #[inline]
    pub(crate) fn extend(&mut self, now: UnixMs, lease: Millis) {
        self.deadline = self.deadline.max(now + lease);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder<'a> {
    pub owner: &'a [u8],
    pub grant: Grant,
}

#[derive(Debug)]
struct OwnedHolder {
    owner: Box<[u8]>,
    grant: Grant,
}

impl OwnedHolder {
    fn new(holder: Holder<'_>) -> Self {
        Self {
            owner: holder.owner.into(),
            grant: holder.grant,
        }
    }

    fn view(&self) -> Holder<'_> {
        Holder {
            owner: &self.owner,
            grant: self.grant,
        }
    }
}

/// A lock has no clock: it keeps a lapsed holder until it is told to drop it.
#[derive(Debug, Default)]
pub struct Lock(Shape);

#[derive(Debug, Default)]
enum Shape {
    #[default]
    Empty,
    /// The usual case, which needs no second allocation.
    Packed(Packed),
    Single(Box<OwnedHolder>),
    Crowd(Box<Crowd>),
}

// One byte more would move every lock into the allocator's 80-byte class.
const _: () = assert!(size_of::<Lock>() <= 64);

impl Lock {
    #[inline(always)]
    pub fn new(holder: Holder<'_>) -> Self {
        Self(match Packed::new(holder) {
            Some(packed) => Shape::Packed(packed),
            None => Shape::Single(Box::new(OwnedHolder::new(holder))),
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Shape::Empty => 0,
            Shape::Packed(_) | Shape::Single(_) => 1,
            Shape::Crowd(crowd) => crowd.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Oldest first.
    pub fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        let crowd = self.crowd().into_iter().flat_map(Crowd::holders);
        self.sole().into_iter().chain(crowd)
    }

    /// The holders whose deadline is at or before `through`.
    pub fn lapsed(&self, through: UnixMs) -> impl Iterator<Item = Holder<'_>> {
        let sole = self
            .sole()
            .filter(|holder| holder.grant.deadline <= through);
        let crowd = self
            .crowd()
            .into_iter()
            .flat_map(move |crowd| crowd.lapsed(through));
        sole.into_iter().chain(crowd)
    }

    #[inline(always)]
    pub fn grant_of(&self, owner: &[u8]) -> Option<Grant> {
        match self.crowd() {
            Some(crowd) => crowd.grant_of(owner),
            None => self
                .sole()
                .filter(|holder| holder.owner == owner)
                .map(|holder| holder.grant),
        }
    }

    pub fn holder_of(&self, token: Token) -> Option<Holder<'_>> {
        match self.crowd() {
            Some(crowd) => crowd.holder_of(token),
            None => self.sole().filter(|holder| holder.grant.token == token),
        }
    }

    #[inline(always)]
    pub fn first_deadline(&self) -> Option<UnixMs> {
        match self.crowd() {
            Some(crowd) => crowd.first_deadline(),
            None => self.sole().map(|holder| holder.grant.deadline),
        }
    }

    #[inline(always)]
    pub fn last_deadline(&self) -> Option<UnixMs> {
        match self.crowd() {
            Some(crowd) => crowd.last_deadline(),
            None => self.first_deadline(),
        }
    }

    pub fn strictest_limit(&self) -> Limit {
        let strictest = match self.crowd() {
            Some(crowd) => crowd.strictest_limit(),
            None => self.sole().map(|holder| holder.grant.limit),
        };
        strictest.unwrap_or(Limit::SHARED)
    }

    /// The one admission rule, for mutexes, read-write locks and semaphores alike.
    pub fn admits(&self, limit: Limit) -> bool {
        limit.min(self.strictest_limit()).allows(self.len() + 1)
    }

    /// Whether storing this holder would keep tokens distinct and every limit respected.
    pub(crate) fn can_store(&self, Holder { owner, grant }: Holder<'_>) -> bool {
        let fits = match self.grant_of(owner) {
            Some(_) => grant.limit.allows(self.len()),
            None => self.admits(grant.limit),
        };
        fits && self
            .holder_of(grant.token)
            .is_none_or(|other| other.owner == owner)
    }

    /// An estimate, for MEMORY USAGE.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.0 {
                Shape::Empty | Shape::Packed(_) => 0,
                Shape::Single(holder) => size_of::<OwnedHolder>() + holder.owner.len(),
                Shape::Crowd(crowd) => crowd.memory_bytes(),
            }
    }

    /// Adds a holder, or replaces the grant of its owner.
    #[inline(always)]
    pub(crate) fn put(&mut self, holder: Holder<'_>) {
        if let Shape::Crowd(crowd) = &mut self.0 {
            crowd.put(holder);
        } else if let Some(first) = self.sole().filter(|first| first.owner != holder.owner) {
            self.0 = Shape::Crowd(Crowd::of_two(first, holder));
        } else {
            *self = Self::new(holder);
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, owner: &[u8]) {
        if let Shape::Crowd(crowd) = &mut self.0 {
            crowd.remove(owner);
        } else if self.grant_of(owner).is_some() {
            self.0 = Shape::Empty;
        }
    }

    pub(crate) fn drop_lapsed(&mut self, through: UnixMs) {
        if self.last_deadline() <= Some(through) {
            self.0 = Shape::Empty;
        } else if let Shape::Crowd(crowd) = &mut self.0 {
            crowd.drop_lapsed(through);
        }
    }

    #[inline(always)]
    fn sole(&self) -> Option<Holder<'_>> {
        match &self.0 {
            Shape::Packed(packed) => Some(packed.view()),
            Shape::Single(holder) => Some(holder.view()),
            Shape::Empty | Shape::Crowd(_) => None,
        }
    }

    #[inline(always)]
    fn crowd(&self) -> Option<&Crowd> {
        match &self.0 {
            Shape::Crowd(crowd) => Some(crowd),
            _ => None,
        }
    }
}
