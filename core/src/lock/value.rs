//! A lock's holders, in the smallest form that has room for them.

use std::{fmt, mem};

use holdfast_thin::{BytesOr, Content, Thin};

use super::grant::{Grant, Holder};
use super::many::ManyHolders;
use super::packed;
use crate::units::{Limit, Share, Token, UnixMs, limits};

/// A lock has no clock: it keeps a lapsed holder until it is told to drop it.
///
/// Its holders include the [remainders](Grant::is_remainder), and the others are its *active* ones.
/// Invariant: tokens differ, and so do the active holders' owners.
pub struct Lock(BytesOr<ManyHolders>);

impl Thin for Lock {
    type Value = ManyHolders;

    #[inline]
    fn wrap(inner: BytesOr<ManyHolders>) -> Self {
        Self(inner)
    }

    #[inline]
    fn inner(&self) -> &BytesOr<ManyHolders> {
        &self.0
    }
}

impl Default for Lock {
    fn default() -> Self {
        Self(BytesOr::bytes(&[], &[]))
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.holders()).finish()
    }
}

impl Lock {
    #[inline]
    pub fn new(holder: Holder<'_>) -> Self {
        packed::with_packed(&holder.grant, |grant| {
            Self(BytesOr::bytes(grant, holder.owner))
        })
    }

    /// In no more room than they need.
    pub(crate) fn of<'h>(holders: impl IntoIterator<Item = Holder<'h>>) -> Self {
        let mut lock = Self::default();
        holders.into_iter().for_each(|holder| lock.put(holder));
        lock
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.many() {
            Some(many) => many.len(),
            None => self.sole().is_some().into(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Oldest first.
    pub fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        let many = self.many().into_iter().flat_map(ManyHolders::holders);
        self.sole().into_iter().chain(many)
    }

    pub fn oldest(&self) -> Option<Holder<'_>> {
        self.sole().or_else(|| self.many()?.holders().next())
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

    /// The holders that have not lapsed, remainders included.
    pub fn live_count(&self, now: UnixMs) -> usize {
        self.len() - self.lapsed(now).count()
    }

    /// Never a remainder.
    #[inline]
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

    #[inline]
    pub fn first_deadline(&self) -> Option<UnixMs> {
        match self.many() {
            Some(many) => many.first_deadline(),
            None => self.sole().map(|holder| holder.grant.deadline),
        }
    }

    #[inline]
    pub fn last_deadline(&self) -> Option<UnixMs> {
        match self.many() {
            Some(many) => many.last_deadline(),
            None => self.first_deadline(),
        }
    }

    /// Whether a key with this TTL would outlast the holders.
    pub(crate) fn is_outlived_by(&self, expiry: Option<UnixMs>) -> bool {
        expiry.is_none() || expiry > self.last_deadline()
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
        self.0.size() + self.many().map_or(0, ManyHolders::heap_bytes)
    }

    /// Adds a holder, or replaces the one with its token.
    #[inline]
    pub(crate) fn put(&mut self, holder: Holder<'_>) {
        if let Some(first) = self
            .sole()
            .filter(|it| it.grant.token != holder.grant.token)
        {
            let mut many = ManyHolders::default();
            many.put(first);
            many.put(holder);
            *self = Self(BytesOr::value(many));
            return;
        }
        let is_stored = match self.0.get_mut() {
            Content::Bytes(bytes) => packed::overwrite(bytes, holder),
            Content::Value(many) if many.len() == 0 => false,
            Content::Value(many) => return many.put(holder),
        };
        if !is_stored {
            *self = Self::new(holder);
        }
    }

    /// The owner, where it is known, only speeds the search.
    #[inline]
    pub(crate) fn remove(&mut self, token: Token, owner: Option<&[u8]>) {
        let is_sole = self.sole().is_some_and(|it| it.grant.token == token);
        match self.0.get_mut() {
            Content::Bytes(bytes) if is_sole => packed::vacate(bytes),
            Content::Bytes(_) => {}
            Content::Value(many) => {
                many.remove(token, owner);
                self.shrink();
            }
        }
    }

    /// Gives back the room of holders that have left. Their leaving has paid for the copying.
    fn shrink(&mut self) {
        let is_sparse = |many: &ManyHolders| many.len() <= (many.capacity() / 8).max(1);
        if self.many().is_some_and(is_sparse) {
            *self = Self::of(self.holders());
        }
    }

    pub(crate) fn clear(&mut self) -> Option<Removed> {
        match self.0.get_mut() {
            Content::Bytes(bytes) => packed::vacate(bytes),
            Content::Value(many) => return Some(Removed(Box::new(mem::take(many)))),
        }
        None
    }

    /// Where most holders have lapsed, it is cheaper to start afresh with the others.
    pub(crate) fn drop_lapsed(&mut self, through: UnixMs) -> Option<Removed> {
        if self.last_deadline() <= Some(through) {
            return self.clear();
        }
        let Content::Value(many) = self.0.get_mut() else {
            return None;
        };
        let Some(live) = many.live_if_few(through) else {
            many.drop_lapsed(through);
            self.shrink();
            return None;
        };
        let fresh = Self::of(live);
        mem::replace(self, fresh).clear()
    }

    #[inline]
    fn sole(&self) -> Option<Holder<'_>> {
        match self.0.get() {
            Content::Bytes(bytes) => packed::unpack(bytes),
            Content::Value(_) => None,
        }
    }

    #[inline]
    fn many(&self) -> Option<&ManyHolders> {
        match self.0.get() {
            Content::Bytes(_) => None,
            Content::Value(many) => Some(many),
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
    pub(crate) fn into_pieces(self) -> impl Iterator + Send {
        self.0.into_pieces()
    }
}
