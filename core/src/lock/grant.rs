//! A grant, and its owner.

use std::mem;
use std::num::NonZeroU64;

use crate::units::{ClientId, Limit, Millis, Share, Token, UnixMs, UnixUs};

/// One holder's time in a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub token: Token,
    /// The grant lives while now < deadline.
    pub deadline: UnixMs,
    pub granted_at: UnixMs,
    /// Zero in a remainder.
    pub holds: u32,
    pub limit: Limit,
    pub weight: u32,
    /// The connection that last acquired. It is neither saved nor replicated.
    pub client: Option<ClientId>,
}

impl Grant {
    /// Whether this is only what a release with `AFTER` left behind. A remainder takes up room in the
    /// lock like any holder, but its owner can do nothing with it, and can have several.
    #[inline]
    pub fn is_remainder(&self) -> bool {
        self.holds == 0
    }

    pub fn share(&self) -> Share {
        let Self { limit, weight, .. } = *self;
        Share { limit, weight }
    }

    /// A token is the microsecond of its grant, unless the floor was ahead of the clock. Then the age
    /// is known only in whole milliseconds.
    #[inline]
    pub(crate) fn age_micros(&self, now: UnixUs) -> u64 {
        if UnixUs(self.token.0).millis() == self.granted_at {
            now.0.saturating_sub(self.token.0)
        } else {
            now.millis().since(self.granted_at).0 * 1000
        }
    }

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

/// A [`Holder`] that owns its owner, in 64 bytes.
#[derive(Debug)]
pub(super) struct OwnedHolder {
    owner: Box<[u8]>,
    token: Token,
    deadline: UnixMs,
    granted_at: UnixMs,
    holds: u32,
    share: Share,
    /// The server's ids start at 1.
    client: Option<NonZeroU64>,
}

impl OwnedHolder {
    pub fn new(owner: Box<[u8]>, grant: Grant) -> Self {
        Self {
            owner,
            token: grant.token,
            deadline: grant.deadline,
            granted_at: grant.granted_at,
            holds: grant.holds,
            share: grant.share(),
            client: grant.client.and_then(|client| NonZeroU64::new(client.0)),
        }
    }

    pub fn set_grant(&mut self, grant: Grant) {
        *self = Self::new(mem::take(&mut self.owner), grant);
    }

    #[inline]
    pub fn view(&self) -> Holder<'_> {
        let grant = Grant {
            token: self.token,
            deadline: self.deadline,
            granted_at: self.granted_at,
            holds: self.holds,
            limit: self.share.limit,
            weight: self.share.weight,
            client: self.client.map(|id| ClientId(id.get())),
        };
        let owner = &self.owner;
        Holder { owner, grant }
    }
}
